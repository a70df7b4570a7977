// Package api serves the HTTP endpoints that read and delete, as Prometheus's API does.
package api

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/salar/salar/query/api/jsonreply"
	"github.com/salar/salar/query/nrql"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
)

// Options are the parts that the API answers from. Store, Executor, PromQL and NRQL are required.
type Options struct {
	Store    scan.Store
	Executor *scan.Executor
	PromQL   *promql.Engine
	NRQL     *nrql.Engine
	Rules    RuleSource
	// Timeout is the limit on query time, which here bounds look-ups, remote-read and the sending
	// of a reply. Zero means 2 minutes.
	Timeout           time.Duration
	Version, Revision string
	Logger            *slog.Logger
	Registerer        prometheus.Registerer
}

// API holds the handlers. Each acts for the tenant of its request's context.
type API struct {
	opts     Options
	replies  jsonreply.Pool
	failures *prometheus.CounterVec
}

// New returns the API.
func New(opts Options) *API {
	opts.Timeout = promql.Limits{Timeout: opts.Timeout}.WithDefaults().Timeout
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &API{opts: opts, failures: promauto.With(opts.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "salar_api_errors_total",
		Help: "Requests to the query API that failed, by error type and by the limit that they met, if any.",
	}, []string{"type", "limit"})}
}

// Route is an endpoint, for a server to mount behind its access checks.
type Route struct {
	Method string
	// Pattern is a path as http.ServeMux takes it.
	Pattern string
	// Admin says that the route needs the right to administer, and not the right to read.
	Admin   bool
	Handler http.Handler
}

// Routes lists the endpoints.
func (a *API) Routes() []Route {
	const prefix = "/api/v1/"
	var routes []Route
	add := func(path string, admin bool, handler http.Handler, methods ...string) {
		for _, method := range methods {
			routes = append(routes, Route{Method: method, Pattern: prefix + path, Admin: admin, Handler: handler})
		}
	}
	read := func(path string, answer endpoint, more ...string) {
		add(path, false, compressed(a.serve(answer)), append(more, http.MethodGet)...)
	}
	read("query", a.query, http.MethodPost)
	read("query_range", a.queryRange, http.MethodPost)
	read("nrql", a.nrql, http.MethodPost)
	read("explain", a.explain, http.MethodPost)
	read("format_query", a.formatQuery, http.MethodPost)
	read("parse_query", a.parseQuery, http.MethodPost)
	read("query_exemplars", a.timed(a.exemplars), http.MethodPost)
	read("series", a.timed(a.series), http.MethodPost)
	read("labels", a.timed(a.labelNames), http.MethodPost)
	read("label/{name}/values", a.timed(a.labelValues))
	read("metadata", a.metadata)
	read("rules", a.rules)
	read("alerts", a.alerts)
	read("status/buildinfo", a.buildInfo)
	read("status/tsdb", a.timed(a.cardinality))
	add("read", false, http.HandlerFunc(a.remoteRead), http.MethodPost)
	add("admin/tsdb/delete_series", true, a.serve(a.deleteSeries), http.MethodPost, http.MethodPut)
	return routes
}

// compressed compresses the replies that outgrow a packet or two, if the client asks. Over
// loopback, copying is quicker than any compressor.
func compressed(plain http.Handler) http.Handler {
	wrap, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.MinSize(2<<10))
	if err != nil {
		panic(err) // The options are constants.
	}
	compressing := wrap(plain)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && peer.Addr().IsLoopback() {
			plain.ServeHTTP(w, r)
		} else {
			compressing(w, r)
		}
	})
}
