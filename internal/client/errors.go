package client

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"unicode"
)

const maxErrorBytes = 64 << 10

// UnreachableError means that no reply came.
type UnreachableError struct {
	Server string
	Err    error
}

func (e *UnreachableError) Error() string {
	advice := "check that --server has the scheme and the port of Salar's HTTP listener, and any --tls-cert that it requires"
	if _, ok := errors.AsType[*tls.CertificateVerificationError](e.Err); ok {
		advice = "use a name that its certificate has, and name its authority with --tls-ca"
	} else if failure, ok := errors.AsType[*net.OpError](e.Err); ok && failure.Op == "dial" {
		advice = "start it with `salar serve`, or name another with --server"
	}
	return fmt.Sprintf("cannot reach %s: %v; %s", e.Server, e.Err, advice)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// StatusError is a reply other than 2xx.
type StatusError struct {
	Code int
	// Type is the reply's errorType, such as "bad_data", if it had one.
	Type string
	// Message is the server's explanation, fit for a terminal.
	Message string
	// Body is the start of the reply as it came.
	Body []byte

	sentToken  bool
	retryAfter error
}

func readStatusError(resp *http.Response, sentToken bool) *StatusError {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // the status is the news; its text is a help
	var envelope struct{ ErrorType, Error string }
	if json.Unmarshal(body, &envelope) != nil || envelope.Error == "" {
		envelope.Error = string(body)
	}
	if location := resp.Header.Get("Location"); location != "" {
		envelope.Error = "it redirects to " + location
	}
	lines := strings.Split(strings.TrimSpace(envelope.Error), "\n")
	for i := range lines {
		lines[i] = Printable(lines[i])
	}
	return &StatusError{Code: resp.StatusCode, Type: envelope.ErrorType, Message: strings.Join(lines, "\n"), Body: body, sentToken: sentToken}
}

func (e *StatusError) Error() string {
	status := fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
	if e.Message != "" {
		status += ": " + e.Message
	}
	switch {
	case e.Code == http.StatusUnauthorized && !e.sentToken:
		return status + "; pass a token with --token or SALAR_TOKEN"
	case e.Code == http.StatusUnauthorized:
		return status + "; check --token or SALAR_TOKEN against the server's configuration"
	case e.Code == http.StatusForbidden && e.sentToken:
		return status + "; use a token that has this right and this tenant"
	case e.Code == http.StatusNotFound || e.Code/100 == 3:
		return status + "; check that --server is Salar's own address"
	case e.Type != "":
		return e.Message
	}
	return status
}

// Unwrap tells the retry loop how long the server asked it to wait.
func (e *StatusError) Unwrap() error { return e.retryAfter }

// transient reports whether the same request may succeed later. A query that ran out of time
// also answers 503, but would only do so again.
func (e *StatusError) transient() bool {
	switch e.Code {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable:
		return e.Type != "timeout"
	}
	return false
}

// IsControl reports whether a terminal would obey a character rather than show it.
func IsControl(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable escapes control characters, and replaces bytes that are not UTF-8.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
