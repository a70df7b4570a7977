// Package fanouttest runs a cluster in one process, for tests of queries.
package fanouttest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout"
)

// Cluster is nodes that can each answer for all.
type Cluster struct {
	*clustertest.Cluster
	nodes map[*clustertest.Member]*Node
}

// Node is a member's read side. It is a scan.Cluster.
type Node struct {
	*fanout.Store
	Member   *clustertest.Member
	Executor *scan.Executor

	cluster *Cluster
}

// New starts a cluster, of three nodes unless the options say otherwise. Prepare runs before each
// node starts, and is the place to build its engines. It checks that the test leaves no memory charged.
func New(t testing.TB, opts clustertest.Options, executor scan.Options, prepare func(*Node)) *Cluster {
	c := &Cluster{nodes: map[*clustertest.Member]*Node{}}
	if opts.Nodes == 0 {
		opts.Nodes = 3
	}
	opts.Store.Manual = true
	opts.Prepare = func(m *clustertest.Member) {
		n := &Node{Member: m, Executor: scan.NewExecutor(executor), cluster: c}
		n.Store = fanout.New(m.Node, m.Store, n.Executor, m.Options.Logger)
		c.nodes[m] = n
		prepare(n)
	}
	c.Cluster = clustertest.New(t, opts)
	t.Cleanup(func() { c.AwaitIdle(t) })
	return c
}

// Node returns one of the running members, counting from the oldest.
func (c *Cluster) Node(i int) *Node { return c.nodes[c.Members[i]] }

// AwaitIdle returns once no running node has memory charged to a query. A holder learns only a
// moment later that its caller has left.
func (c *Cluster) AwaitIdle(t testing.TB) {
	t.Helper()
	for i := range c.Members {
		idle := func() bool { return c.Node(i).Executor.Reserved() == 0 }
		if !idle() {
			require.Eventually(t, idle, clustertest.Patience, time.Millisecond, "node %d still holds memory for a query", i)
		}
	}
}

// Flush flushes, merges and rolls up on every node.
func (n *Node) Flush(ctx context.Context) (err error) {
	for _, m := range n.cluster.Members {
		err = errors.Join(err, m.Store.Flush(ctx))
	}
	return err
}

// FlushHead writes every node's head to the tables.
func (n *Node) FlushHead(ctx context.Context) (err error) {
	for _, m := range n.cluster.Members {
		err = errors.Join(err, m.Store.FlushHead(ctx))
	}
	return err
}

// Traffic returns the bytes that the node has sent and received in its calls of some gRPC methods.
func (n *Node) Traffic(t testing.TB, methods ...string) (bytes int) {
	families, err := n.Member.Metrics.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if name := family.GetName(); name != "salar_cluster_sent_bytes_total" && name != "salar_cluster_received_bytes_total" {
			continue
		}
		for _, m := range family.GetMetric() {
			if slices.Contains(methods, m.GetLabel()[0].GetValue()) {
				bytes += int(m.GetCounter().GetValue())
			}
		}
	}
	return bytes
}

// WithoutPushdown returns the node as a store that can only select, so that all samples travel.
func (n *Node) WithoutPushdown() scan.Store { return struct{ scan.Store }{n} }
