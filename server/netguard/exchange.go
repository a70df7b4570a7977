package netguard

import (
	"cmp"
	"io"
	"net/http"
	"time"
)

// Exchange is the ResponseWriter of a guarded HTTP request.
type Exchange struct {
	http.ResponseWriter
	status int
	body   body
}

// Guard makes r's body fail once the client sends less than minProgress in a timeout. Only time
// spent waiting for the client counts, so an upload may take any length. r must be the caller's copy.
func Guard(w http.ResponseWriter, r *http.Request, timeout time.Duration) *Exchange {
	e := &Exchange{ResponseWriter: w}
	e.body = body{ReadCloser: r.Body, apply: http.NewResponseController(w).SetReadDeadline, timeout: timeout}
	if r.Body != http.NoBody {
		r.Body = &e.body
		// net/http drains a body that the handler leaves unread; this deadline bounds that too.
		e.body.arm(time.Now())
	}
	return e
}

// Status returns the status that the handler answered with.
func (e *Exchange) Status() int { return cmp.Or(e.status, http.StatusOK) }

// WriteHeader notes the status and sends it.
func (e *Exchange) WriteHeader(status int) {
	e.status = status
	e.ResponseWriter.WriteHeader(status)
}

// SetReadDeadline lets a handler end the upload sooner, through http.ResponseController.
func (e *Exchange) SetReadDeadline(t time.Time) error { return e.body.reads.set(t, e.body.apply) }

// Flush sends what is buffered, for handlers that ask for an http.Flusher.
func (e *Exchange) Flush() { _ = http.NewResponseController(e.ResponseWriter).Flush() }

// Unwrap serves http.ResponseController.
func (e *Exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

type body struct {
	io.ReadCloser
	reads   deadline
	apply   func(time.Time) error
	timeout time.Duration

	waited   time.Duration
	progress int
	ended    bool
}

// arm ignores errors: on a broken connection, the read that follows reports them.
func (b *body) arm(now time.Time) { _ = b.reads.arm(now.Add(b.timeout-b.waited), b.apply) }

func (b *body) Read(p []byte) (int, error) {
	if b.ended {
		// net/http now watches the connection, and would take a deadline for a hang-up.
		return b.ReadCloser.Read(p)
	}
	start := time.Now()
	b.arm(start)
	n, err := b.ReadCloser.Read(p)
	b.waited += time.Since(start)
	b.ended = err != nil
	if b.progress += n; b.progress >= minProgress {
		b.waited, b.progress = 0, 0
	}
	return n, err
}
