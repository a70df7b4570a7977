// Package server assembles Salar: it holds the data folder or joins a cluster, opens the store and
// what is built on it, and serves them behind one front door.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/grpc"

	"github.com/salar/salar/server/config"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/server/memory"
	"github.com/salar/salar/server/netguard"
)

// shutdownGrace is how long requests in progress may take to finish.
const shutdownGrace = 10 * time.Second

// Options are what a server needs besides its configuration.
type Options struct {
	// Load returns the configuration, at the start and for each reload.
	Load  func() (*config.Config, error)
	Log   io.Writer
	Build Build
	// Demo fills the store with made-up data. Load must then return what a demo.Sandbox has confined.
	Demo bool

	// Tests replace the machine's file system, clock and network.
	fs     vfs.FS
	now    func() time.Time
	listen func(*net.TCPAddr) (net.Listener, error)
}

// Build identifies the binary.
type Build struct{ Version, Revision string }

// Server is one running Salar. Call Listen, Open, any number of Reload, and Close, one at a time.
type Server struct {
	opts     Options
	logger   *slog.Logger
	logLevel slog.LevelVar
	metrics  *metrics
	// config is as it was at the start; settings has what a reload changes.
	config   *config.Config
	settings atomic.Pointer[settings]
	external *url.URL
	memory   int64
	shares   memory.Shares
	// space is nil on a node of a cluster.
	space *folder.Space

	httpAddr, grpcAddr         *net.TCPAddr
	httpListener, grpcListener *netguard.Listener
	http                       *http.Server
	grpc                       *grpc.Server
	mux                        atomic.Pointer[http.ServeMux]
	abortRequests              context.CancelFunc
	// serving is read-locked by each HTTP request, so that Close can wait for the last one.
	serving sync.RWMutex
	ready   atomic.Bool
	failed  chan error

	parts
	// closers release what the server holds, last first.
	closers []func() error
}

// Listen takes the data folder and the ports, and answers the probes. The result must be closed.
func Listen(opts Options) (*Server, error) {
	s := &Server{opts: opts.withDefaults(), failed: make(chan error, 2)}
	for _, step := range []func() error{s.configure, s.holdFolder, s.bind} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.release())
		}
	}
	s.metrics = newMetrics(s)
	s.serveHTTP()
	storage := slog.String("data", s.config.Data)
	if scheme, _, _ := strings.Cut(s.config.Engine, "://"); s.clustered() {
		storage = slog.String("engine", scheme) // The rest may hold a password.
	}
	s.logger.Info("listening", "http", s.HTTPAddr(), "grpc", s.GRPCAddr(), "tls", s.settings.Load().tls != nil,
		storage, "memory", config.Bytes(s.memory).String(), "version", s.opts.Build.Version)
	if s.config.NoAuth && len(s.config.Tokens) == 0 {
		s.logger.Warn("there are no tokens: everyone who can reach the server may write, read and delete")
	}
	return s, nil
}

func (o Options) withDefaults() Options {
	if o.fs == nil {
		o.fs = vfs.Default
	}
	if o.listen == nil {
		o.listen = func(addr *net.TCPAddr) (net.Listener, error) { return net.ListenTCP("tcp", addr) }
	}
	return o
}

func (s *Server) configure() (err error) {
	if s.config, err = s.load(); err != nil {
		return err
	}
	s.logLevel.Set(s.config.LogLevel)
	logOptions := &slog.HandlerOptions{Level: &s.logLevel}
	s.logger = slog.New(slog.NewTextHandler(s.opts.Log, logOptions))
	if s.config.LogFormat == "json" {
		s.logger = slog.New(slog.NewJSONHandler(s.opts.Log, logOptions))
	}
	if s.memory = int64(s.config.Memory); s.memory == 0 {
		if s.memory, err = memory.Limit(); err != nil {
			return err
		}
	}
	s.shares = memory.Divide(s.memory)
	if s.external, err = s.config.External(); err != nil {
		return err
	}
	if err := s.resolve(); err != nil {
		return err
	}
	current, err := s.newSettings(s.config)
	s.settings.Store(current)
	return err
}

func (s *Server) holdFolder() error {
	if s.clustered() {
		return nil
	}
	fs, dir := s.opts.fs, s.config.Data
	lock, err := folder.Lock(fs, dir)
	if err != nil {
		return err
	}
	s.onClose(lock.Close)
	s.space = folder.NewSpace(fs, dir, uint64(s.config.MinFreeDisk), s.logger)
	if unfinished, err := folder.Exists(fs, s.path(folder.Restoring)); err != nil {
		return err
	} else if unfinished {
		return fmt.Errorf("a restore into %s did not finish: run salar restore again", dir)
	}
	// A crash during a backup leaves links that would pin deleted files.
	return fs.RemoveAll(s.path(folder.Checkpoint))
}

func (s *Server) path(entry string) string { return s.opts.fs.PathJoin(s.config.Data, entry) }

// Open recovers the store, or joins the cluster, and makes the server ready.
func (s *Server) Open(ctx context.Context) error {
	start := time.Now()
	for _, step := range []func(context.Context) error{s.openStore, s.openQueries, s.openIngest, s.openDemo, s.openRules, s.openAPI} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	s.serveGRPC()
	if s.clustered() {
		if err := s.join(ctx); err != nil {
			return err
		}
	}
	s.mux.Store(s.newMux(s.routes()))
	s.ready.Store(true)
	layout := s.store.Layout()
	s.logger.Info("ready", "buckets", layout.Buckets, "promoted", strings.Join(layout.Promoted, ","), "took", time.Since(start).Round(time.Millisecond))
	return nil
}

// HTTPAddr returns the address that HTTP is served on.
func (s *Server) HTTPAddr() string { return s.httpListener.Addr().String() }

// GRPCAddr returns the address that gRPC is served on.
func (s *Server) GRPCAddr() string { return s.grpcListener.Addr().String() }

// Memory returns the limit that the server keeps within, in bytes.
func (s *Server) Memory() int64 { return s.memory }

// Failed delivers the error of a listener that stopped by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// Close lets the requests in progress finish, for a while, and releases everything.
func (s *Server) Close() error {
	s.ready.Store(false)
	s.logger.Info("stopping")
	var stopping sync.WaitGroup
	stopping.Go(s.stopHTTP)
	if s.node != nil {
		// The other nodes must be able to connect until this one's buckets have moved.
		stopping.Wait()
		s.node.Leave()
	}
	stopping.Go(s.stopGRPC)
	stopping.Wait()
	if err := s.release(); err != nil {
		return err
	}
	s.logger.Info("stopped")
	return nil
}

func (s *Server) onClose(f func() error) { s.closers = append(s.closers, f) }

func (s *Server) release() (err error) {
	for _, f := range slices.Backward(s.closers) {
		err = errors.Join(err, f())
	}
	s.closers = nil
	return err
}
