package server

import (
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/salar/salar/ingest/importapi"
	"github.com/salar/salar/ingest/metricapi"
	"github.com/salar/salar/ingest/otlp"
	"github.com/salar/salar/ingest/remotewrite"
	"github.com/salar/salar/query/export"
	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/backup"
	"github.com/salar/salar/server/internal/reply"
	"github.com/salar/salar/server/ui"
	"github.com/salar/salar/storage/tableserver"
)

// route is an HTTP endpoint. There is no other way to register one, so none escapes the front door.
type route struct {
	method, path string
	need         access.Need
	handler      http.Handler
}

func public() access.Need                      { return access.Need{Public: true} }
func inTenant(r access.Right) access.Need      { return access.Need{Right: r} }
func onWholeServer(r access.Right) access.Need { return access.Need{Right: r, WholeServer: true} }

// earlyRoutes need no store, and answer while it recovers.
func (s *Server) earlyRoutes() []route {
	return []route{
		{http.MethodGet, "/{$}", public(), ui.Page(s.opts.Demo)},
		{http.MethodGet, "/assets/{name}", public(), ui.Assets()},
		{http.MethodGet, "/-/healthy", public(), http.HandlerFunc(s.answerHealthy)},
		{http.MethodGet, "/-/ready", public(), http.HandlerFunc(s.answerReady)},
		{http.MethodGet, "/metrics", onWholeServer(access.Read), promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{})},
		// pprof.Cmdline is left out, as a command line may hold a secret.
		{http.MethodGet, "/debug/pprof/", onWholeServer(access.Admin), http.HandlerFunc(pprof.Index)},
		{http.MethodGet, "/debug/pprof/profile", onWholeServer(access.Admin), http.HandlerFunc(pprof.Profile)},
		{http.MethodGet, "/debug/pprof/trace", onWholeServer(access.Admin), http.HandlerFunc(pprof.Trace)},
	}
}

// routes are all the HTTP endpoints of a ready server.
func (s *Server) routes() []route {
	exporter := export.NewHandler(s.queries, s.promql)
	routes := append(s.earlyRoutes(), []route{
		{http.MethodPost, "/api/v1/write", inTenant(access.Write), remotewrite.NewHandler(s.receiver)},
		{http.MethodPost, "/v1/metrics", inTenant(access.Write), otlp.NewHandler(s.receiver)},
		{http.MethodPost, "/api/v1/otlp/v1/metrics", inTenant(access.Write), otlp.NewHandler(s.receiver)},
		{http.MethodPost, "/metric/v1", inTenant(access.Write), metricapi.NewHandler(s.receiver)},
		{http.MethodPost, importapi.Path, inTenant(access.Write), importapi.NewHandler(s.receiver)},
		{http.MethodGet, export.Path, inTenant(access.Read), exporter},
		{http.MethodPost, export.Path, inTenant(access.Read), exporter},
		{http.MethodGet, "/api/v1/status/tablets", inTenant(access.Read), s.embeddedOnly(http.HandlerFunc(s.answerTablets), noTablets)},
		{http.MethodGet, "/api/v1/status/tablets/history", inTenant(access.Read), s.embeddedOnly(http.HandlerFunc(s.answerTabletHistory), noTablets)},
		{http.MethodGet, "/api/v1/status/cluster", onWholeServer(access.Read), http.HandlerFunc(s.answerCluster)},
		{http.MethodPost, "/api/v1/admin/flush", inTenant(access.Admin), http.HandlerFunc(s.answerFlush)},
		{http.MethodPost, backup.Path, onWholeServer(access.Admin), s.embeddedOnly(s.backupSource(), noBackup)},
	}...)
	for _, r := range s.api.Routes() {
		need := inTenant(access.Read)
		if r.Admin {
			need = inTenant(access.Admin)
		}
		routes = append(routes, route{r.Method, r.Pattern, need, r.Handler})
	}
	return routes
}

func (s *Server) registerServices() {
	otlp.RegisterGRPC(s.grpc, s.receiver)
	if !s.clustered() {
		tableserver.Register(s.charged(s.shares.Tables, "tables"), s.engine, tableserver.Options{Visible: ownsRow, Now: s.opts.now})
	}
}

// grpcNeeds lists the gRPC methods that can be called; the front door refuses any other.
func grpcNeeds() map[string]access.Need {
	const data, admin = "/google.bigtable.v2.Bigtable/", "/google.bigtable.admin.v2.BigtableTableAdmin/"
	needs := map[string]access.Need{otlp.ExportMethod: inTenant(access.Write)}
	add := func(need access.Need, service string, methods ...string) {
		for _, method := range methods {
			needs[service+method] = need
		}
	}
	add(inTenant(access.Read), data, "ReadRows", "SampleRowKeys", "PingAndWarm")
	add(inTenant(access.Write), data, "MutateRow", "MutateRows")
	add(access.Need{Right: access.Write, AndRead: true}, data, "CheckAndMutateRow", "ReadModifyWriteRow")
	add(inTenant(access.Read), admin, "ListTables", "GetTable", "GenerateConsistencyToken", "CheckConsistency")
	add(inTenant(access.Admin), admin, "CreateTable", "DeleteTable", "UpdateTable", "ModifyColumnFamilies", "DropRowRange")
	return needs
}

func (s *Server) answerFlush(w http.ResponseWriter, r *http.Request) {
	flush := s.store.Flush
	if s.clustered() {
		flush = s.node.Flush
	}
	if err := flush(r.Context()); err != nil {
		reply.Error(w, http.StatusServiceUnavailable, "flushing: "+err.Error())
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
