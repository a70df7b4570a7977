package cluster_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

const (
	tenant = "team"
	// fleet is enough series to reach most buckets.
	fleet = 64
)

type member = clustertest.Member

// instances are series of one metric.
type instances []int

func span(first, count int) (numbers instances) {
	for i := range count {
		numbers = append(numbers, first+i)
	}
	return numbers
}

func (s instances) Describe(entry int, d *series.Description) error {
	d.Labels = append(d.Labels, labels.Label{Name: "__name__", Value: "load"}, labels.Label{Name: "instance", Value: fmt.Sprint(s[entry])})
	return nil
}

// write gives each series the sample that belongs to a round.
func (s instances) write(ctx context.Context, via series.Appender, round int) (series.Result, error) {
	b := via.NewBatch(tenant)
	defer via.Release(b)
	for _, number := range s {
		b.AddSeries(b.Hash(fmt.Append(nil, number)))
		b.AddFloat(int64(round+1)*1000, 0, float64(round))
	}
	return via.Append(ctx, b, s)
}

// keepWriting writes round after round through a node, and fails the test if any write does.
func keepWriting(t *testing.T, via *member) (finish func() (rounds int)) {
	var stop atomic.Bool
	done := make(chan int)
	go func() {
		round := 0
		for ; round == 0 || !stop.Load(); round++ {
			result, err := span(0, fleet).write(context.Background(), via.Node, round)
			assert.NoError(t, err)
			assert.Equal(t, series.Result{Written: series.Counts{Samples: fleet}}, result)
			time.Sleep(10 * time.Millisecond)
		}
		done <- round
	}()
	finish = sync.OnceValue(func() int { stop.Store(true); return <-done })
	t.Cleanup(func() { finish() })
	return finish
}

// requireRounds requires that the holders together have every sample once.
func requireRounds(t *testing.T, c *clustertest.Cluster, rounds int) {
	t.Helper()
	c.AwaitBalance()
	want := make([]float64, rounds)
	for round := range want {
		want[round] = float64(round)
	}
	found := 0
	for _, m := range c.Members {
		selection, err := m.Store.Select(t.Context(), series.Query{Tenant: tenant, Max: math.MaxInt64, Buckets: new(m.Store.Held())})
		require.NoError(t, err)
		for part := range selection.Parts() {
			require.NoError(t, selection.Read(t.Context(), part, nil, func(_ int, samples *codec.Samples) error {
				found++
				assert.Equal(t, want, samples.V)
				return nil
			}))
		}
		selection.Close()
	}
	require.Equal(t, fleet, found)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, clustertest.Patience, 2*time.Millisecond, what)
}

func self(m *member) cluster.NodeStatus {
	for _, n := range m.Node.Status().Nodes {
		if n.Self {
			return n
		}
	}
	return cluster.NodeStatus{}
}

// counter sums a metric over its labels.
func counter(t *testing.T, m *member, name string) (sum float64) {
	families, err := m.Metrics.Gather()
	assert.NoError(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name {
				sum += metric.GetCounter().GetValue()
			}
		}
	}
	return sum
}

// outage stands between a node and the cluster's table.
type outage struct {
	down atomic.Bool
	// lossy makes a third of the conditional writes fail, half of them after taking effect.
	lossy atomic.Bool
}

func (o *outage) install(m *member) { m.Engine = outageEngine{m.Engine, o} }

type outageEngine struct {
	table.Engine
	*outage
}

func (e outageEngine) OpenTable(ctx context.Context, name string) (table.Table, error) {
	t, err := e.Engine.OpenTable(ctx, name)
	if err == nil && name == cluster.Table {
		t = outageTable{t, t.(table.Conditional), e.outage}
	}
	return t, err
}

func (e outageEngine) CreateTable(ctx context.Context, schema table.Schema) (table.Table, error) {
	if _, err := e.Engine.CreateTable(ctx, schema); err != nil {
		return nil, err
	}
	return e.OpenTable(ctx, schema.Name)
}

type outageTable struct {
	table.Table
	table.Conditional
	*outage
}

func (t outageTable) Scan(ctx context.Context, scan table.Scan, visit func([]byte, *table.Cell) error) error {
	if t.down.Load() {
		return table.ErrUnavailable
	}
	return t.Table.Scan(ctx, scan, visit)
}

func (t outageTable) CheckAndMutate(ctx context.Context, key []byte, predicate table.Filter, ifTrue, ifFalse []table.Mutation) (bool, error) {
	fate := rand.N(6)
	if t.down.Load() || t.lossy.Load() && fate == 0 {
		return false, table.ErrUnavailable
	}
	matched, err := t.Conditional.CheckAndMutate(ctx, key, predicate, ifTrue, ifFalse)
	if t.lossy.Load() && fate == 1 {
		return false, table.ErrUnavailable
	}
	return matched, err
}

// freezer stops a node's listener from reading, as if its process were paused.
type freezer struct{ sync.RWMutex }

func (f *freezer) install(m *member) { m.Listener = frozenListener{m.Listener, f} }

// freeze lasts until thaw, which the test must call before the node ends.
func (f *freezer) freeze() (thaw func()) {
	f.Lock()
	return sync.OnceFunc(f.Unlock)
}

type frozenListener struct {
	net.Listener
	freezer *freezer
}

func (l frozenListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return frozenConn{conn, l.freezer}, err
}

type frozenConn struct {
	net.Conn
	freezer *freezer
}

func (c frozenConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.freezer.RLock()
	defer c.freezer.RUnlock()
	return n, err
}

// hookedStore lets a test watch or fail what a node asks of its store.
type hookedStore struct {
	cluster.Store
	adopt, handOver func(context.Context, rowkey.BucketSet) error
	receive         func(parcel []byte)
}

func (s hookedStore) Adopt(ctx context.Context, buckets rowkey.BucketSet) error {
	if s.adopt != nil {
		if err := s.adopt(ctx, buckets); err != nil {
			return err
		}
	}
	return s.Store.Adopt(ctx, buckets)
}

func (s hookedStore) HandOver(ctx context.Context, buckets rowkey.BucketSet) error {
	if s.handOver != nil {
		if err := s.handOver(ctx, buckets); err != nil {
			return err
		}
	}
	return s.Store.HandOver(ctx, buckets)
}

func (s hookedStore) Receive(ctx context.Context, parcel []byte) ([]byte, error) {
	if s.receive != nil {
		s.receive(parcel)
	}
	return s.Store.Receive(ctx, parcel)
}
