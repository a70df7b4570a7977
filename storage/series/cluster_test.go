package series_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

var errRevoked = errors.New("revoked")

// nodes are stores on one engine. The test hands out their buckets itself.
type nodes struct {
	t      *testing.T
	engine table.Engine
	opts   series.Options
	all    []*node
	turn   sync.Mutex
}

type node struct {
	*fixture
	cluster *nodes
	revoked atomic.Bool
	// sent counts the parcels that it has dispatched, and their bytes.
	sent, sentBytes int
}

func newNodes(t *testing.T, opts series.Options) *nodes {
	opts.Manual, opts.Secret, opts.Now = true, 7, func() time.Time { return time.UnixMilli(today + 12*hour) }
	return &nodes{t: t, engine: bigtabletest.Salar(t).Engine(t), opts: opts}
}

func (c *nodes) start() *node { return c.startOn(c.engine) }

func (c *nodes) startOn(engine table.Engine) *node {
	n, opts := &node{cluster: c}, c.opts
	opts.Cluster = n
	store, err := series.Open(c.t.Context(), engine, opts)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { require.NoError(c.t, store.Close()) })
	n.fixture, c.all = &fixture{Store: store, t: c.t, tenant: "default"}, append(c.all, n)
	return n
}

func (n *node) Confirm(context.Context) error {
	if n.revoked.Load() {
		return errRevoked
	}
	return nil
}

func (n *node) Admit(_ context.Context, tenant string) (series.Census, func(), error) {
	n.cluster.turn.Lock()
	others := series.Census{ByMetric: map[string]int{}}
	for _, other := range n.cluster.all {
		if census := other.Census(tenant); other != n {
			others.Series += census.Series
			for metric, count := range census.ByMetric {
				others.ByMetric[metric] += count
			}
		}
	}
	return others, n.cluster.turn.Unlock, nil
}

func (n *node) adopt(buckets rowkey.BucketSet) *node {
	require.NoError(n.t, n.Adopt(context.Background(), buckets))
	return n
}

// takeOver adopts the buckets of a node that knows nothing of it.
func (n *node) takeOver(from *node) *node {
	from.revoked.Store(true)
	return n.adopt(from.Held())
}

// Append forwards a batch to the nodes that hold its buckets.
func (n *node) Append(ctx context.Context, b *series.Batch, d series.Describer) (series.Result, error) {
	x, err := n.Dispatch(ctx, b, d)
	for _, holder := range n.cluster.all {
		if err == nil && !holder.revoked.Load() {
			err = x.Deliver(ctx, holder.Held(), func(ctx context.Context, parcel []byte) ([]byte, error) {
				n.sent, n.sentBytes = n.sent+1, n.sentBytes+len(parcel)
				return holder.Receive(ctx, parcel)
			})
		}
	}
	if err != nil {
		return series.Result{}, err
	}
	require.True(n.t, x.Pending().IsEmpty())
	return x.Result(), nil
}

func (n *node) forward(in ...input) series.Result {
	result, err := tryWrite(n, "default", in...)
	require.NoError(n.t, err)
	return result
}

// each calls f with every live node, and the query narrowed to its buckets.
func (c *nodes) each(q series.Query, f func(*node, series.Query)) {
	for _, n := range c.all {
		if q.Buckets = new(n.Held()); !n.revoked.Load() {
			f(n, q)
		}
	}
}

func (c *nodes) read(q series.Query) answer {
	all := answer{}
	c.each(q, func(n *node, q series.Query) {
		for name, samples := range n.read(q) {
			require.NotContains(c.t, all, name)
			all[name] = samples
		}
	})
	return all
}

func (c *nodes) logCells() []string {
	log, err := c.engine.OpenTable(c.t.Context(), series.LogTable)
	require.NoError(c.t, err)
	return tabletest.Read(c.t, log, tabletest.Everything())
}

func bucketSet(buckets ...int) (set rowkey.BucketSet) {
	for _, bucket := range buckets {
		set.Add(bucket)
	}
	return set
}

func TestMovingBucketsAgreeWithModel(t *testing.T) {
	ctx := context.Background()
	for seed := range 4 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g, want, c := newGenerator(seed), model{}, newNodes(t, series.Options{Buckets: 5})
			c.start().adopt(bucketSet(0, 1, 2))
			c.start().adopt(bucketSet(3, 4))
			c.start()
			for range 100 {
				order := g.Perm(len(c.all))
				n, other, third := c.all[order[0]], c.all[order[1]], c.all[order[2]]
				some := n.Held().Within(bucketSet(g.IntN(5), g.IntN(5)))
				switch g.IntN(16) {
				case 0:
					n.flushHead()
				case 1:
					require.NoError(t, n.Flush(ctx))
				case 2, 3:
					require.NoError(t, n.HandOver(ctx, some))
					other.adopt(some)
				case 4, 5, 6:
					n.revoked.Store(true)
					other.adopt(some)
					third.adopt(n.Held().Without(some))
					n.Abandon()
					n.revoked.Store(false)
					require.Zero(t, n.Census("default").Series)
				case 7:
					q := g.query(n.fixture)
					c.each(q, (*node).delete)
					want.delete(q)
				default:
					in := g.inputs()
					require.NoError(t, n.forward(in...).Err)
					want.write("default", in...)
				}
				q := g.query(n.fixture)
				require.Equal(t, want.read(q), c.read(q), "%v", q)
			}
			all := c.all[0].ever(`{__name__=~".+"}`)
			c.each(all, func(n *node, _ series.Query) { n.flushHead() })
			require.Equal(t, want.read(all), c.read(all))
			require.Empty(t, c.logCells())
		})
	}
}

// pausingEngine holds one change back, as a process does that is paused just before it sends one.
type pausingEngine struct {
	table.Engine
	left           atomic.Int64
	paused, resume chan struct{}
}

type pausingTable struct {
	table.Table
	table.Conditional
	engine *pausingEngine
}

func (e *pausingEngine) OpenTable(ctx context.Context, name string) (table.Table, error) {
	t, err := e.Engine.OpenTable(ctx, name)
	conditional, _ := t.(table.Conditional)
	return pausingTable{t, conditional, e}, err
}

func (e *pausingEngine) pause() {
	if e.left.Add(-1) == 0 {
		close(e.paused)
		<-e.resume
	}
}

func (t pausingTable) AtEpoch(epoch uint32) table.Table {
	return pausingTable{t.Table.(table.Fenced).AtEpoch(epoch), nil, t.engine}
}

func (t pausingTable) Apply(ctx context.Context, rows []table.RowMutation) error {
	t.engine.pause()
	return t.Table.Apply(ctx, rows)
}

func (t pausingTable) DropPrefix(ctx context.Context, prefix []byte) error {
	t.engine.pause()
	return t.Table.DropPrefix(ctx, prefix)
}

// The paused node's change reaches the engine after its successor has done all the rest.
func TestPausedNodeUndoesNothing(t *testing.T) {
	steps, during := script(t, 3), map[string]int{}
	for pause, paused := int64(1), true; paused; pause += pauseStride {
		t.Run(fmt.Sprint(pause), func(t *testing.T) {
			paused = false
			c, m := newNodes(t, series.Options{Buckets: 1}), model{}
			successor := c.start()
			engine := &pausingEngine{Engine: c.engine, paused: make(chan struct{}), resume: make(chan struct{})}
			first := c.startOn(engine).adopt(bucketSet(0))
			engine.left.Store(pause)

			holder, ended := first, make(chan error)
			for _, s := range steps {
				if holder == first {
					go func() { ended <- s.do(first.Store) }()
					select {
					case err := <-ended:
						require.NoError(t, err)
					case <-engine.paused:
						holder, paused = successor.takeOver(first), true
						during[s.name]++
					}
				}
				if s.model(m); holder != first {
					require.NoError(t, s.do(holder.Store))
				}
			}
			if close(engine.resume); paused {
				t.Log("the paused step ended with", <-ended)
				_, err := readSamples(first.Store, first.ever("a"))
				require.ErrorIs(t, err, errRevoked)
				_, err = tryWrite(first.Store, "default", named("a").with(at(today, 1)))
				require.ErrorIs(t, err, errRevoked)
			}
			for _, n := range []func() *node{func() *node { return holder }, func() *node { return c.start().takeOver(holder) }} {
				f := n()
				for _, q := range []series.Query{f.ever(`{__name__=~".+"}`), f.query(today-day, today, "d")} {
					require.Equal(t, m.read(q), f.read(q))
				}
			}
		})
	}
	require.Len(t, during, 4)
}

func TestRequestsForOtherBucketsFail(t *testing.T) {
	c, ctx := newNodes(t, series.Options{Buckets: 1}), context.Background()
	holder, other := c.start().adopt(bucketSet(0)), c.start()
	other.forward(named("m").with(at(today, 1)))
	q := holder.ever("m")
	selection, err := holder.Select(ctx, q)
	require.NoError(t, err)
	defer selection.Close()
	holder.Abandon()

	require.ErrorIs(t, selection.Read(ctx, 0, nil, func(int, *codec.Samples) error { return nil }), series.ErrMoved)
	_, err = holder.Select(ctx, q)
	require.ErrorIs(t, err, series.ErrMoved)
	_, err = holder.LabelValues(ctx, holder.ever(), "__name__")
	require.ErrorIs(t, err, series.ErrMoved)
	_, err = holder.MetricNames(ctx, q)
	require.ErrorIs(t, err, series.ErrMoved)
	require.ErrorIs(t, holder.Delete(ctx, q), series.ErrMoved)
	_, err = tryWrite(holder.Store, "default", named("m").with(at(today, 2)))
	require.ErrorIs(t, err, series.ErrMoved)
	other.adopt(bucketSet(0)).expect(q, at(today, 1))
}

func TestForwardedWritesAreRefusedAsLocalOnes(t *testing.T) {
	opts := series.Options{Buckets: 4, Policy: series.Policy{Limits: series.Limits{SeriesPerMetric: 5, SeriesPerTenant: 8}}}
	c, alone := newNodes(t, opts), newFixture(t, opts)
	entry := c.start().adopt(bucketSet(0, 1))
	c.start().adopt(bucketSet(2, 3))
	described := named("described")
	described.Metadata = series.Metadata{Family: "described", Help: "Help."}
	batches := [][]input{{described, named("m").with(at(-1, 1), at(today, 1)), named("").with(at(today, 1))}}
	for i := range 14 {
		batches = append(batches, []input{named([]string{"m", "n"}[i/7], "instance", fmt.Sprint(i)).with(at(today, 1), at(today+9*day, 1))})
	}
	for _, in := range append(batches, batches...) {
		want, got := alone.offer(in...), entry.forward(in...)
		require.Equal(t, want.Written, got.Written)
		require.Equal(t, want.Err == nil, got.Err == nil)
		require.Equal(t, refusedPoints(want), refusedPoints(got))
	}
	all := alone.ever(`{__name__=~".+"}`)
	require.Len(t, c.read(all), 8)
	require.Equal(t, alone.read(all), c.read(all))
	require.Equal(t, alone.metadata(), c.all[1].metadata())
	require.ErrorContains(t, entry.forward(named("m", "instance", "new").with(at(today, 1))).Err, `m{instance="new"}: its metric is at the limit of 5`)
}

func refusedPoints(result series.Result) map[int]int {
	points := map[int]int{}
	for _, r := range result.Refusals {
		points[r.Entry] += r.Points.Samples
	}
	return points
}

func TestParcelsCarryLabelsOnlyWhenNeeded(t *testing.T) {
	c := newNodes(t, series.Options{Buckets: 1})
	holder, entry := c.start().adopt(bucketSet(0)), c.start()
	in := named("m", "long", fmt.Sprintf("%x", newGenerator(1).Perm(200)))
	send := func(t int64) (parcels, bytes int) {
		entry.sent, entry.sentBytes = 0, 0
		entry.forward(in.with(at(t, 1)))
		return entry.sent, entry.sentBytes
	}
	parcels, bytes := send(today)
	require.True(t, parcels == 1 && bytes > 400, "%d parcels of %d bytes", parcels, bytes)
	parcels, bytes = send(today + 1)
	require.True(t, parcels == 1 && bytes < 50, "%d parcels of %d bytes", parcels, bytes)
	successor := c.start().takeOver(holder)
	parcels, _ = send(today + 2)
	require.Equal(t, 2, parcels)
	successor.expect(entry.ever("m"), at(today, 1), at(today+1, 1), at(today+2, 1))

	// A batch that outgrows a parcel is cut, within a series too.
	long := named("long", "padding", strings.Repeat("x", 100))
	for i := range int64(500_000) {
		long.samples = append(long.samples, at(today+i*3, float64(i)/3))
	}
	entry.sent = 0
	require.Equal(t, len(long.samples), entry.forward(long).Written.Samples)
	require.Equal(t, 2, entry.sent)
	found, err := readSamples(successor.Store, entry.ever("long"))
	require.NoError(t, err)
	for _, samples := range found {
		require.True(t, len(samples) == len(long.samples) && samples[len(samples)-1] == long.samples[len(samples)-1])
	}
	require.Len(t, found, 1)
}
