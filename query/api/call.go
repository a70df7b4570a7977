package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/api/jsonreply"
)

// maxFormBytes leaves room for the longest query with every byte escaped, many times over.
const maxFormBytes = 8 << 20

// An endpoint either replies to the call or returns an error.
type endpoint func(ctx context.Context, c *call) error

// call is one request to a JSON endpoint.
type call struct {
	params

	api             *API
	w               http.ResponseWriter
	r               *http.Request
	warnings, infos []string
}

func (a *API) serve(answer endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := readForm(w, r)
		if err == nil {
			err = answer(r.Context(), &call{params: params{form: r.Form}, api: a, w: w, r: r})
		}
		if err != nil {
			a.report(r, err).writeJSON(w)
		}
	})
}

func readForm(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(maxFormBytes)
	}
	if err == nil || errors.Is(err, http.ErrNotMultipart) {
		return nil
	}
	return badRequest("error parsing form values: %w", err)
}

// timed puts the limit on query time on an endpoint that does not go through a query engine.
func (a *API) timed(answer endpoint) endpoint {
	return func(ctx context.Context, c *call) error {
		ctx, cancel := context.WithTimeout(ctx, a.opts.Timeout)
		defer cancel()
		return storageError(answer(ctx, c))
	}
}

// reply sends a successful reply, whose data write appends.
func (c *call) reply(write func(*jsonreply.Reply)) error {
	reply := c.api.replies.Start(c.w, c.api.opts.Timeout)
	defer reply.Release()
	write(reply)
	err := reply.Finish(c.warnings, c.infos)
	if err != nil && reply.Started() {
		c.api.abort(c.r, err)
	}
	return err
}

func (c *call) replyValue(data any) error {
	return c.reply(func(r *jsonreply.Reply) { r.Value(data) })
}

func (c *call) replyNothing() error {
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *call) annotate(notes annotations.Annotations, query string) {
	const most = 10 // of each kind, as in Prometheus
	if len(notes) > 0 {
		c.warnings, c.infos = notes.AsStrings(query, most, most)
	}
}

// allow returns how many of n results a limit lets through, and warns if that is not all.
func (c *call) allow(n, limit int) int {
	if limit == 0 || n <= limit {
		return n
	}
	c.warnings = append(c.warnings, "results truncated due to limit")
	return limit
}
