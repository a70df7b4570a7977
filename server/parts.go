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
	"github.com/salar/salar/server/config"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/tablet"
)

// parts are the subsystems. Each has a step in Server.Open that builds it and registers its closer.
type parts struct {
	engine   *tablet.Engine
	store    *series.Store
	executor *scan.Executor
	promql   *promql.Engine
	nrql     *nrql.Engine
	receiver *ingest.Receiver
	rules    *rules.Manager
	api      *api.API
}

func (s *Server) openStore(ctx context.Context) (err error) {
	s.engine, err = tablet.Open(s.path(folder.Store), tablet.Options{
		FS: s.opts.fs, Memory: s.shares.Engine, Now: s.opts.now, Logger: s.logger, Registerer: s.metrics.registry,
	})
	if err != nil {
		return fmt.Errorf("opening the tables in %s: %w", s.config.Data, err)
	}
	s.onClose(s.engine.Close)
	s.store, err = series.Open(ctx, s.engine, series.Options{
		Buckets: s.config.Buckets, Promote: s.config.Promote, Memory: s.shares.Store, Policy: s.settings.Load().store,
		RollupRetention: time.Duration(s.config.RollupRetention),
		Now:             s.opts.now, Logger: s.logger, Registerer: s.metrics.registry,
	})
	if err != nil {
		return fmt.Errorf("opening the store in %s: %w", s.config.Data, err)
	}
	s.onClose(s.store.Close)
	return nil
}

func (s *Server) openQueries(context.Context) error {
	limits := s.queryLimits()
	s.executor = scan.NewExecutor(scan.Options{Memory: s.shares.Queries, QueryMemory: int64(s.config.Limits.QueryMemory)})
	s.promql = promql.NewEngine(scan.Local(s.store), s.executor, promql.Options{
		Limits: limits, CacheBytes: int(s.shares.ResultCache), Logger: s.logger, Registerer: s.metrics.registry,
	})
	s.onClose(func() error { s.promql.Close(); return nil })
	s.nrql = nrql.NewEngine(scan.Local(s.store), s.executor, nrql.Options{Limits: limits})
	return nil
}

func (s *Server) queryLimits() promql.Limits {
	l := s.config.Limits
	return promql.Limits{QueryBytes: int(l.QueryText), Nesting: l.QueryNesting, Steps: l.QuerySteps, Timeout: time.Duration(l.QueryTime)}
}

func (s *Server) openAPI(context.Context) error {
	s.api = api.New(api.Options{
		Store: scan.Local(s.store), Executor: s.executor, PromQL: s.promql, NRQL: s.nrql, Rules: s.rules, Timeout: s.queryLimits().Timeout,
		Version: s.opts.Build.Version, Revision: s.opts.Build.Revision, Logger: s.logger, Registerer: s.metrics.registry,
	})
	return nil
}

func (s *Server) openIngest(context.Context) error {
	s.receiver = ingest.NewReceiver(s.store, s.ingestOptions(s.config), s.metrics.registry)
	return nil
}

func (s *Server) ingestOptions(cfg *config.Config) ingest.Options {
	return ingest.Options{
		MaxBodyBytes:           cmp.Or(int64(cfg.Limits.RequestBody), ingest.DefaultMaxBodyBytes),
		InFlightBytes:          s.shares.Ingest,
		DropResourceAttributes: cfg.OTLP.DropResourceAttributes,
		Admit:                  s.space.Admit,
	}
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
	s.rules = rules.New(rules.Options{PromQL: s.promql, ExternalURL: s.publicURL(), Logger: s.logger, Registerer: s.metrics.registry})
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
