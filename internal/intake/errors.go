package intake

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// RetryAfter is the pause asked of a sender that was turned away for now.
const RetryAfter = 2 * time.Second

// Error is the failure of a request as a whole.
type Error struct {
	// Status is the HTTP status of the reply.
	Status int
	// Reason is the kind of failure, in a form fit for a metric's label.
	Reason string
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// AsError returns err's Error. Any other error is the fault of the body's contents.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{http.StatusBadRequest, "malformed", err}
}

// Unsupported is the failure of a request with an unknown content type or encoding.
func Unsupported(format string, args ...any) error {
	return &Error{http.StatusUnsupportedMediaType, "unsupported", fmt.Errorf(format, args...)}
}

// TooLarge is the failure of a request that is past a limit, which the message must name.
func TooLarge(format string, args ...any) error {
	return &Error{http.StatusRequestEntityTooLarge, "too_large", fmt.Errorf(format, args...)}
}

func bodyTooLarge(limit int64) error {
	return TooLarge("the request body, decompressed, is over the limit of %s", sizeText(limit))
}

// Unavailable is the failure of a request that should be sent again later.
func Unavailable(reason string, err error) error {
	return &Error{http.StatusServiceUnavailable, reason, err}
}

func errSlowSender() *Error {
	return &Error{http.StatusServiceUnavailable, "slow_sender", errors.New("the request body came too slowly while others waited for memory")}
}

func sizeText(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// WriteHeader sends the failure's status, with Retry-After if the sender should try again.
func (e *Error) WriteHeader(w http.ResponseWriter, contentType string) {
	if e.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", strconv.Itoa(int(RetryAfter.Seconds())))
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(e.Status)
}

// WriteError answers with the failure as plain text.
func WriteError(w http.ResponseWriter, err error) {
	AsError(err).WriteHeader(w, "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, err) // A sender that has left needs no answer.
}
