package cluster_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/storage/series"
)

// unhurried keeps a busy machine from costing a node its session, where a test counts on none being lost.
func unhurried(m *member) { m.Options.Beat = time.Second }

func TestWritesOutlastNodesComingAndGoing(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, clustertest.Options{Nodes: 1, Buckets: 256, Configure: unhurried})
	first := c.Members[0]
	finish := keepWriting(t, first)
	for range 3 {
		before := first.Node.Status().Version
		added := c.Add()
		c.AwaitBalance()
		require.EqualValues(t, 256/len(c.Members), counter(t, added, "salar_cluster_bucket_moves_total"))
		require.LessOrEqual(t, first.Node.Status().Version-before, int64(len(c.Members)+1+256/len(c.Members)/16),
			"two writes by the newcomer, and one for each step of another node")
	}
	c.Stop(c.Members[1])
	require.Len(t, first.Node.Status().Nodes, 3, "a node that stops need not be waited for")
	requireRounds(t, c, finish())
	require.Zero(t, counter(t, first, "salar_cluster_revocations_total"))
}

func TestOthersTakeOverFromAKilledNode(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, clustertest.Options{Nodes: 3})
	finish := keepWriting(t, c.Members[0])
	for range 2 {
		victim := c.Members[1]
		eventually(t, "the node has series", func() bool { return victim.Store.Census(tenant).Series > 0 })
		c.Kill(victim)
		c.AwaitBalance()
	}
	requireRounds(t, c, finish())
}

func TestAPausedNodeHoldsUpNoOneAndJoinsAfresh(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, clustertest.Options{Nodes: 2})
	var engine outage
	var network freezer
	paused := c.Add(engine.install, network.install)
	c.AwaitBalance()
	session := self(paused).Session
	_, err := span(0, fleet).write(t.Context(), c.Members[0].Node, 0)
	require.NoError(t, err)

	thaw := network.freeze()
	defer thaw()
	engine.down.Store(true)
	_, err = span(0, fleet).write(t.Context(), c.Members[0].Node, 1)
	require.NoError(t, err)
	require.False(t, paused.Store.Held().IsEmpty(), "it does not know yet")
	require.Error(t, paused.Node.Confirm(t.Context()))

	thaw()
	engine.down.Store(false)
	eventually(t, "it joins again", func() bool { return self(paused).Session != session && self(paused).State == cluster.Active })
	requireRounds(t, c, 2)
}

func TestAnOutageOfTheEngineMovesNothing(t *testing.T) {
	t.Parallel()
	var engine outage
	c := clustertest.New(t, clustertest.Options{Nodes: 3, Configure: engine.install})
	first := c.Members[0]
	before := first.Node.Status().Version
	engine.down.Store(true)
	eventually(t, "the outage outlasts every lease", func() bool { return counter(t, first, "salar_cluster_heartbeat_failures_total") > 20 })
	require.ErrorContains(t, first.Node.Health(), "cannot reach the engine")
	engine.down.Store(false)
	eventually(t, "the node is well", func() bool { return first.Node.Health() == nil })
	require.Never(t, func() bool { return first.Node.Status().Version != before }, 15*clustertest.Beat, clustertest.Beat)
}

func TestNoBucketHasTwoHoldersThoughWritesEndUnknown(t *testing.T) {
	t.Parallel()
	var engine outage
	var all sync.Map
	c := clustertest.New(t, clustertest.Options{Nodes: 1, Configure: engine.install, Prepare: func(m *member) {
		all.Store(m, nil)
		m.Served = hookedStore{Store: m.Store, adopt: func(ctx context.Context, buckets rowkey.BucketSet) error {
			for key := range all.Range {
				// Checking one's own session last shows that both sessions lasted at once.
				other := key.(*member)
				if shared := other.Store.Held().Within(buckets); !shared.IsEmpty() && other.Store.Check(ctx, shared) == nil {
					assert.Error(t, m.Node.Confirm(ctx), "buckets %v have two holders", shared)
				}
			}
			return nil
		}}
	}})
	finish := keepWriting(t, c.Members[0])
	engine.lossy.Store(true)
	for range 3 {
		c.Add()
		c.Add()
		c.AwaitBalance()
		c.Stop(c.Members[1])
	}
	engine.lossy.Store(false)
	requireRounds(t, c, finish())
}

func TestARestartedNodeKeepsItsBuckets(t *testing.T) {
	t.Parallel()
	sameSeat := func(m *member) { m.Options.Seat = "one machine" }
	c := clustertest.New(t, clustertest.Options{Nodes: 1, Configure: unhurried})
	former := c.Add(sameSeat)
	c.AwaitBalance()
	_, err := span(0, fleet).write(t.Context(), former.Node, 0)
	require.NoError(t, err)
	// InUse returns at a heartbeat, and two of each node's cover the one that says that it serves.
	for range 4 {
		inUse, err := cluster.InUse(t.Context(), former.Engine)
		require.NoError(t, err)
		require.True(t, inUse)
	}
	buckets := former.Store.Held()
	c.Kill(former)
	restarted := c.Add(sameSeat, clustertest.At(t, former.Options.Address))
	requireRounds(t, c, 1)
	require.Equal(t, buckets, restarted.Store.Held())
	require.Zero(t, counter(t, c.Members[0], "salar_cluster_revocations_total"))

	for len(c.Members) > 0 {
		c.Stop(c.Members[0])
	}
	inUse, err := cluster.InUse(t.Context(), former.Engine)
	require.NoError(t, err)
	require.False(t, inUse)
	c.Add()
	requireRounds(t, c, 1)
}

func TestANodeOutOfReachHoldsNoBuckets(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, clustertest.Options{Nodes: 1})
	first := c.Members[0]
	var network freezer
	second := c.Add(network.install)
	c.AwaitBalance()
	finish := keepWriting(t, first)

	thaw := network.freeze()
	defer thaw()
	eventually(t, "it stands down", func() bool { return first.Store.Held().Len() == 16 && self(second).State == cluster.Standby })
	// This one advertises the address of another.
	astray := c.Add(func(m *member) { m.Options.Address = first.Options.Address })
	eventually(t, "it is listed", func() bool { return self(astray).State == cluster.Standby })
	require.Never(t, func() bool { return !astray.Store.Held().IsEmpty() }, 10*clustertest.Beat, clustertest.Beat)

	c.Stop(astray)
	thaw()
	requireRounds(t, c, finish())
}

func TestANodeThatCannotAdoptGivesWay(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(context.Context) error{
		"fails": func(context.Context) error { return errors.New("out of luck") },
		"hangs": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var broken, tried atomic.Bool
			c := clustertest.New(t, clustertest.Options{
				Nodes: 1, Configure: func(m *member) { m.Options.Beat = clustertest.Beat / 3 },
				Prepare: func(m *member) {
					if broken.Load() {
						m.Served = hookedStore{Store: m.Store, adopt: func(ctx context.Context, _ rowkey.BucketSet) error {
							tried.Store(true)
							return fault(ctx)
						}}
					}
				},
			})
			broken.Store(true)
			c.Add()
			eventually(t, "it is given buckets", tried.Load)
			result, err := span(0, fleet).write(t.Context(), c.Members[0].Node, 0)
			require.NoError(t, err)
			require.Equal(t, series.Counts{Samples: fleet}, result.Written)
		})
	}
}

func TestALostNodesBucketsDoNotWaitForAHandover(t *testing.T) {
	t.Parallel()
	var slow atomic.Bool
	var begun atomic.Int64
	c := clustertest.New(t, clustertest.Options{Nodes: 2, Prepare: func(m *member) {
		m.Served = hookedStore{Store: m.Store, handOver: func(ctx context.Context, _ rowkey.BucketSet) error {
			if slow.Load() {
				begun.Add(1)
				<-ctx.Done()
			}
			return ctx.Err()
		}}
	}})
	survivor := c.Members[0]
	session := self(survivor).Session
	slow.Store(true)
	c.Add()
	eventually(t, "both are handing over", func() bool { return begun.Load() == 2 })
	slow.Store(false)
	c.Kill(c.Members[1])
	c.Stop(c.Members[1])
	c.AwaitBalance()
	require.Equal(t, session, self(survivor).Session)
}
