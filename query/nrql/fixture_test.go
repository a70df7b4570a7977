package nrql

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// noon is the present in every test: a Wednesday.
var noon = time.Date(2024, time.May, 15, 12, 0, 0, 0, time.UTC)

// given is a series to store.
type given struct {
	labels  labels.Labels
	traits  series.Traits
	samples []codec.Sample
}

type describer []given

func (d describer) Describe(entry int, description *series.Description) error {
	d[entry].labels.Range(func(l labels.Label) { description.Labels = append(description.Labels, l) })
	description.Traits = d[entry].traits
	return nil
}

func write(t testing.TB, store series.Appender, owner string, all ...given) {
	t.Helper()
	batch := store.NewBatch(owner)
	defer store.Release(batch)
	for _, s := range all {
		batch.AddSeries(batch.Hash([]byte(s.labels.String())))
		for _, sample := range s.samples {
			if sample.H.IsZero() {
				batch.AddFloat(sample.T, sample.ST, sample.V)
			} else {
				batch.AddHistogram(sample.T, sample.ST, sample.H)
			}
		}
	}
	result, err := store.Append(context.Background(), batch, describer(all))
	require.NoError(t, err)
	require.NoError(t, result.Err)
}

// answer is a result as a client decodes it.
type answer struct {
	Results  []map[string]any
	Metadata struct {
		Columns, Facets, Messages      []string
		BeginTimeMillis, EndTimeMillis int64
	}
}

func ask(ctx context.Context, t require.TestingT, e *Engine, query string) (*answer, error) {
	result, err := e.Query(ctx, query, QueryOptions{Now: noon})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var text bytes.Buffer
	written, err := result.WriteTo(&text)
	require.NoError(t, err)
	require.EqualValues(t, text.Len(), written)
	a := &answer{}
	require.NoError(t, json.Unmarshal(text.Bytes(), a), text.String())
	return a, nil
}

// newEngine has more workers than a small test needs, so that their partial answers must be mixed.
func newEngine(store *series.Store) *Engine {
	return NewEngine(scan.Local(store), scan.NewExecutor(scan.Options{Workers: 3}), Options{})
}

// newClusterEngine returns the engine of one of three nodes, and that node.
func newClusterEngine(t testing.TB) (e *Engine, node *fanouttest.Node) {
	fanouttest.New(t, clustertest.Options{Buckets: 6}, scan.Options{Workers: 2}, func(n *fanouttest.Node) {
		e, node = NewEngine(n, n.Executor, Options{}), n
	})
	return e, node
}

// fleet stores a gauge, load, and a counter, requests_total, for each of 4 modes of each host. They
// have a sample every 15 seconds up to noon.
func fleet(t testing.TB, store *series.Store, hosts, samples int) {
	t.Helper()
	for host := range hosts {
		var all []given
		for i := range 8 {
			s := given{labels: labels.FromStrings(
				"__name__", []string{"load", "requests_total"}[i%2], "job", "node",
				"instance", fmt.Sprintf("host-%d", host), "mode", fmt.Sprint(i/2),
			)}
			for k := range samples {
				v := float64((k*7 + host*13 + i) % 101)
				if i%2 == 1 {
					v += float64(k * 101)
				}
				s.samples = append(s.samples, codec.Sample{T: noon.UnixMilli() - int64(samples-k)*15*second + int64(host%15)*second, V: v})
			}
			all = append(all, s)
		}
		write(t, store, tenant.Default, all...)
	}
}
