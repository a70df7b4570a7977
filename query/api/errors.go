package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/common/model"
	prom "github.com/prometheus/prometheus/promql"

	"github.com/salar/salar/query/nrql"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// The values of errorType.
const (
	typeBadData     = "bad_data"
	typeExecution   = "execution"
	typeCanceled    = "canceled"
	typeTimeout     = "timeout"
	typeUnavailable = "unavailable"
	typeInternal    = "internal"
)

const (
	statusClientClosedRequest = 499

	limitBody scan.Limit = "request body"
)

// failure is an error as the client sees it.
type failure struct {
	status    int
	errorType string
	err       error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

func badRequest(format string, args ...any) error {
	return &failure{http.StatusBadRequest, typeBadData, fmt.Errorf(format, args...)}
}

func invalidParameter(name string, err error) error {
	return badRequest("invalid parameter %q: %w", name, err)
}

// storageError is for calls in which any error that is not of a known kind is the store's fault.
// In PromQL such an error is the query's.
func storageError(err error) error {
	if err == nil {
		return nil
	}
	return fault{err}
}

type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

func (a *API) classify(err error) *failure {
	if body, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = scan.BytesExceeded(limitBody, body.Limit)
	}
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	if limit, ok := errors.AsType[*scan.LimitError](err); ok {
		return limitFailure(limit)
	}
	switch {
	case is[*promql.InvalidError](err):
		return a.classify(invalidParameter("query", err))
	case is[*nrql.SyntaxError](err), is[*nrql.InvalidError](err):
		return &failure{http.StatusBadRequest, typeBadData, err}
	case errors.Is(err, context.Canceled), is[prom.ErrQueryCanceled](err):
		return &failure{statusClientClosedRequest, typeCanceled, err}
	case errors.Is(err, context.DeadlineExceeded), is[prom.ErrQueryTimeout](err):
		return limitFailure(&scan.LimitError{Limit: scan.LimitTime, Max: model.Duration(a.opts.Timeout).String()})
	case errors.Is(err, series.ErrOverloaded), errors.Is(err, table.ErrUnavailable):
		return &failure{http.StatusServiceUnavailable, typeUnavailable, err}
	case is[fault](err), is[prom.ErrStorage](err), is[*scan.PanicError](err):
		return &failure{http.StatusInternalServerError, typeInternal, err}
	}
	return &failure{http.StatusUnprocessableEntity, typeExecution, err}
}

func limitFailure(err *scan.LimitError) *failure {
	switch err.Limit {
	case scan.LimitTime:
		return &failure{http.StatusServiceUnavailable, typeTimeout, err}
	case scan.LimitServerMemory:
		return &failure{http.StatusServiceUnavailable, typeUnavailable, err}
	case scan.LimitMemory:
		return &failure{http.StatusUnprocessableEntity, typeExecution, err}
	case limitBody:
		return &failure{http.StatusRequestEntityTooLarge, typeBadData, err}
	default:
		return &failure{http.StatusBadRequest, typeBadData, err}
	}
}

// report classifies and counts an error, and logs it if the server is at fault.
func (a *API) report(r *http.Request, err error) *failure {
	f := a.classify(err)
	var limit scan.Limit
	if met, ok := errors.AsType[*scan.LimitError](f); ok {
		limit = met.Limit
	}
	a.failures.WithLabelValues(f.errorType, string(limit)).Inc()
	if f.errorType == typeInternal {
		details := []any{"route", r.Pattern, "err", err}
		if panicked, ok := errors.AsType[*scan.PanicError](err); ok {
			details = append(details, "stack", string(panicked.Stack))
		}
		a.opts.Logger.ErrorContext(r.Context(), "a request failed", details...)
	}
	return f
}

// abort breaks the connection, so that half a reply does not pass for a whole one.
func (a *API) abort(r *http.Request, err error) {
	if r.Context().Err() != nil {
		err = r.Context().Err() // A write failed because the client left.
	}
	_ = a.report(r, storageError(err))
	panic(http.ErrAbortHandler)
}

func (f *failure) writeHeader(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if f.errorType == typeUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(f.status)
}

func (f *failure) writeJSON(w http.ResponseWriter) {
	body, _ := json.Marshal(struct { // strings always marshal
		Status    string `json:"status"`
		ErrorType string `json:"errorType"`
		Error     string `json:"error"`
	}{"error", f.errorType, f.Error()})
	f.writeHeader(w, "application/json")
	_, _ = w.Write(body)
}

func (f *failure) writeText(w http.ResponseWriter) {
	f.writeHeader(w, "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, f)
}
