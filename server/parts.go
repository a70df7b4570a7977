package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"time"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/query/api"
	"github.com/salar/salar/query/nrql"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/rules"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/backup"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/server/cluster/fanout"
	"github.com/salar/salar/server/config"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tablet"
)

// parts are the subsystems. Each has a step in Server.Open that builds it and registers its closer.
type parts struct {
	// A server has either the embedded engine or a node of a cluster.
	engine *tablet.Engine
	node   *cluster.Node

	store *series.Store
	// appender and queries reach every bucket, whichever node holds it.
	appender series.Appender
	queries  scan.Store

	executor *scan.Executor
	promql   *promql.Engine
	nrql     *nrql.Engine
	receiver *ingest.Receiver
	rules    *rules.Manager
	api      *api.API
}

func (s *Server) openStore(ctx context.Context) (err error) {
	if s.clustered() {
		return s.openSharedStore(ctx)
	}
	s.engine, err = tablet.Open(s.path(folder.Store), tablet.Options{
		FS: s.opts.fs, Memory: s.shares.Engine, Now: s.opts.now, Logger: s.logger, Registerer: s.metrics.registry,
		Accept: func(found table.Engine) error { return series.CheckFormat(ctx, found) },
	})
	if err != nil {
		return fmt.Errorf("opening the tables in %s: %w", s.config.Data, err)
	}
	s.onClose(s.engine.Close)
	s.store, err = series.Open(ctx, s.engine, s.storeOptions())
	if err != nil {
		return fmt.Errorf("opening the store in %s: %w", s.config.Data, err)
	}
	s.onClose(s.store.Close)
	s.appender = s.store
	return nil
}

func (s *Server) storeOptions() series.Options {
	return series.Options{
		Buckets: s.config.Buckets, Promote: s.config.Promote, Memory: s.shares.Store, Policy: s.settings.Load().store,
		RollupRetention: time.Duration(s.config.RollupRetention),
		Now:             s.opts.now, Logger: s.logger, Registerer: s.metrics.registry,
	}
}

func (s *Server) openQueries(context.Context) error {
	limits := s.queryLimits()
	s.executor = scan.NewExecutor(scan.Options{Memory: s.shares.Queries, QueryMemory: int64(s.config.Limits.QueryMemory), RemoteEngine: s.clustered()})
	s.queries = scan.Local(s.store)
	if s.clustered() {
		s.queries = fanout.New(s.node, s.store, s.executor, s.logger)
	}
	s.promql = promql.NewEngine(s.queries, s.executor, promql.Options{
		Limits: limits, CacheBytes: int(s.shares.ResultCache), Logger: s.logger, Registerer: s.metrics.registry,
	})
	s.onClose(func() error { s.promql.Close(); return nil })
	s.nrql = nrql.NewEngine(s.queries, s.executor, nrql.Options{Limits: limits})
	return nil
}

func (s *Server) queryLimits() promql.Limits {
	l := s.config.Limits
	return promql.Limits{QueryBytes: int(l.QueryText), Nesting: l.QueryNesting, Steps: l.QuerySteps, Timeout: time.Duration(l.QueryTime)}
}

func (s *Server) openAPI(context.Context) error {
	s.api = api.New(api.Options{
		Store: s.queries, Executor: s.executor, PromQL: s.promql, NRQL: s.nrql, Rules: s.rules, Timeout: s.queryLimits().Timeout,
		Version: s.opts.Build.Version, Revision: s.opts.Build.Revision, Logger: s.logger, Registerer: s.metrics.registry,
	})
	return nil
}

func (s *Server) openIngest(context.Context) error {
	s.receiver = ingest.NewReceiver(s.appender, s.ingestOptions(s.config), s.metrics.registry)
	return nil
}

func (s *Server) ingestOptions(cfg *config.Config) ingest.Options {
	opts := ingest.Options{
		MaxBodyBytes:           cmp.Or(int64(cfg.Limits.RequestBody), ingest.DefaultMaxBodyBytes),
		InFlightBytes:          s.shares.Ingest,
		DropResourceAttributes: cfg.OTLP.DropResourceAttributes,
		KeepCommandLines:       cfg.OTLP.KeepCommandLines,
	}
	if !s.clustered() {
		opts.Admit = s.space.Admit
	}
	return opts
}

// publicURL is the address at which users reach the server.
func (s *Server) publicURL() *url.URL {
	own := &url.URL{Scheme: "http", Host: s.HTTPAddr()}
	if s.settings.Load().tls != nil {
		own.Scheme = "https"
	}
	return cmp.Or(s.external, own)
}

func (s *Server) openRules(context.Context) error {
	opts := rules.Options{PromQL: s.promql, ExternalURL: s.publicURL(), Logger: s.logger, Registerer: s.metrics.registry}
	if s.clustered() {
		opts.Cluster = s.node
	}
	s.rules = rules.New(opts)
	s.onClose(func() error { s.rules.Close(); return nil })
	return s.rules.Apply(s.config.Rules)
}

func (s *Server) backupSource() *backup.Source {
	return &backup.Source{
		FS: s.opts.fs, Dir: s.path(folder.Checkpoint), StoreID: s.storeID, Logger: s.logger,
		Checkpoint: func(dir string) error {
			return s.store.Freeze(func() error { return s.engine.Checkpoint(dir) })
		},
	}
}

// storeID names the store at its first backup. A restored store keeps the name.
func (s *Server) storeID(ctx context.Context) (string, error) {
	const key = "server/store-id"
	id, err := s.store.State(ctx, key)
	if err == nil && id == nil {
		id = []byte(rand.Text())
		err = s.store.SetState(ctx, key, id)
	}
	return string(id), err
}
