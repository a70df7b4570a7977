package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"

	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/server/internal/reply"
	"github.com/salar/salar/storage/engines"
	"github.com/salar/salar/storage/series"
)

// What a node says of the features that belong to the embedded engine.
const (
	noBackup  = "this node keeps no data: back up Cassandra or Bigtable with their own tools, or stop the nodes and run salar copy"
	noTablets = "only the embedded engine shows its tablets: /api/v1/status/cluster lists this cluster's nodes and buckets"
	noTables  = "only the embedded engine serves the table API: connect to Bigtable or Cassandra directly"
	noCluster = "this server runs alone, on the embedded engine: start it with --engine to make it a node of a cluster"
)

// clustered reports whether the server is a node on a shared engine, with no data folder.
func (s *Server) clustered() bool { return s.config.Engine != "" }

func (s *Server) openSharedStore(ctx context.Context) error {
	opts, err := s.nodeOptions()
	if err != nil {
		return err
	}
	s.logger.Info("connecting to the engine; creating a new store's tables can take a minute")
	engine, err := engines.Open(ctx, s.config.Engine, engines.Options{Logger: s.logger, Registerer: s.metrics.registry})
	if err != nil {
		return fmt.Errorf("opening the engine: %w", err)
	}
	s.onClose(engine.Close)
	if s.node, err = cluster.Open(ctx, engine, opts); err != nil {
		return err
	}
	storeOptions := s.storeOptions()
	storeOptions.Cluster, storeOptions.Secret = s.node, s.node.Secret()
	if s.store, err = series.Open(ctx, engine, storeOptions); err != nil {
		return fmt.Errorf("opening the store: %w", err)
	}
	s.onClose(s.store.Close)
	s.appender = s.node
	return nil
}

func (s *Server) nodeOptions() (cluster.Options, error) {
	host, err := os.Hostname()
	if err != nil {
		return cluster.Options{}, err
	}
	opts := cluster.Options{
		Address: s.config.Advertise, Seat: host + " " + s.GRPCAddr(), Memory: s.shares.Ingest,
		Logger: s.logger, Registerer: s.metrics.registry,
	}
	if opts.Address == "" {
		opts.Address, err = cluster.OwnAddress(netip.MustParseAddrPort(s.GRPCAddr()), net.InterfaceAddrs)
	}
	return opts, err
}

// join needs gRPC to be served, since a node takes buckets only once the others reach it.
func (s *Server) join(ctx context.Context) error {
	s.node.Start(s.store)
	s.onClose(func() error { s.node.Close(); return nil })
	return s.node.AwaitReady(ctx)
}

// embeddedOnly answers with a message instead on a node.
func (s *Server) embeddedOnly(handler http.Handler, message string) http.Handler {
	if !s.clustered() {
		return handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply.Error(w, http.StatusNotImplemented, message) })
}

func (s *Server) answerCluster(w http.ResponseWriter, _ *http.Request) {
	if !s.clustered() {
		reply.Error(w, http.StatusNotImplemented, noCluster)
		return
	}
	reply.Data(w, s.node.Status())
}
