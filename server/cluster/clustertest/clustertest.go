// Package clustertest runs the nodes of a cluster in one process, on loopback, for tests.
package clustertest

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

const (
	// Beat is the nodes' heartbeat.
	Beat = 100 * time.Millisecond
	// Patience bounds every wait. It is long because a busy machine is not a failure.
	Patience = time.Minute
)

// Options shape a cluster.
type Options struct {
	Nodes int
	// Buckets is 16 if left out.
	Buckets int
	// Store is given to each node's store, with the fields that concern the cluster filled in.
	Store series.Options
	// Configure runs before a member's node opens, and may change its Engine and Options.
	Configure func(*Member)
	// Prepare runs before a member's node starts, and may register services or wrap its Served.
	Prepare func(*Member)
}

// Cluster is some nodes on one engine in memory. It ends with its test.
type Cluster struct {
	// Members are those that run, oldest first.
	Members []*Member
	Server  bigtabletest.Server

	t    testing.TB
	opts Options
}

// Member is one node.
type Member struct {
	Engine  table.Engine
	Options cluster.Options
	Metrics *prometheus.Registry
	// Listener is the gRPC listener, which the node shares with a server that has no services.
	Listener net.Listener

	Node  *cluster.Node
	Store *series.Store
	// Served is Store, as the node sees it.
	Served cluster.Store

	server  *grpc.Server
	serving sync.WaitGroup
}

// New returns a cluster whose buckets are evenly spread.
func New(t testing.TB, opts Options) *Cluster {
	c := &Cluster{Server: bigtabletest.Salar(t), t: t, opts: opts}
	for range opts.Nodes {
		c.Add()
	}
	c.AwaitBalance()
	return c
}

// Add starts a node, and does not wait for it. Each change runs after Options.Configure.
func (c *Cluster) Add(changes ...func(*Member)) *Member {
	listener, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(c.t, err)
	address := listener.Addr().String()
	m := &Member{Engine: c.Server.Engine(c.t), Metrics: prometheus.NewRegistry(), Listener: listener}
	m.Options = cluster.Options{
		Address: address, Seat: address, Beat: Beat, Patience: Patience, Registerer: m.Metrics,
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("at", address),
	}
	for _, change := range append([]func(*Member){c.opts.Configure}, changes...) {
		if change != nil {
			change(m)
		}
	}
	c.open(m)
	if c.opts.Prepare != nil {
		c.opts.Prepare(m)
	}
	m.server = grpc.NewServer(grpc.Creds(m.Node.Credentials(insecure.NewCredentials())))
	m.serving.Go(func() { _ = m.server.Serve(m.Listener) })
	m.Node.Start(m.Served)
	c.Members = append(c.Members, m)
	c.t.Cleanup(func() { c.Kill(m) })
	return m
}

func (c *Cluster) open(m *Member) {
	var err error
	m.Node, err = cluster.Open(context.Background(), m.Engine, m.Options)
	require.NoError(c.t, err)
	opts := c.opts.Store
	opts.Buckets, opts.Cluster, opts.Secret = cmp.Or(c.opts.Buckets, 16), m.Node, m.Node.Secret()
	opts.Logger, opts.Registerer = m.Options.Logger, m.Metrics
	m.Store, err = series.Open(context.Background(), m.Engine, opts)
	require.NoError(c.t, err)
	m.Served = m.Store
}

// Stop shuts a node down as planned.
func (c *Cluster) Stop(m *Member) {
	m.Node.Leave()
	c.Kill(m)
}

// Kill ends a node without a word to the others.
func (c *Cluster) Kill(m *Member) {
	m.server.Stop()
	m.serving.Wait()
	m.Node.Close()
	require.NoError(c.t, m.Store.Close())
	c.Members = slices.DeleteFunc(slices.Clone(c.Members), func(other *Member) bool { return other == m })
}

// AwaitBalance returns once the members agree that they are the cluster, and each serves a fair share.
func (c *Cluster) AwaitBalance() {
	c.t.Helper()
	require.Eventually(c.t, c.balanced, Patience, 5*time.Millisecond, "the buckets are not evenly spread")
}

func (c *Cluster) balanced() bool {
	return !slices.ContainsFunc(c.Members, func(m *Member) bool {
		status := m.Node.Status()
		fair := status.Buckets / len(c.Members)
		return status.Version != c.Members[0].Node.Status().Version || len(status.Nodes) != len(c.Members) || len(status.Unassigned) > 0 ||
			!slices.ContainsFunc(status.Nodes, func(n cluster.NodeStatus) bool {
				return n.Self && n.State == cluster.Active && slices.Equal(n.Buckets, slices.Collect(m.Store.Held().All())) &&
					(len(n.Buckets) == fair || len(n.Buckets) == fair+1)
			})
	})
}

// At is a change for Add that makes a node listen where a stopped one did.
func At(t testing.TB, address string) func(*Member) {
	return func(m *Member) {
		require.NoError(t, m.Listener.Close())
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		require.NoError(t, err)
		m.Listener, m.Options.Address = listener, address
	}
}
