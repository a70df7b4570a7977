package storecopy_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/storecopy"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
	"github.com/salar/salar/storage/tablet"
)

const (
	minute = int64(60_000)
	hour   = 60 * minute
	day    = 24 * hour
	today  = 20_000 * day
	// rawDays is the retention of samples; rollups stand for what is older.
	rawDays = 10
)

func tenants() []string { return []string{"default", "other"} }

func embedded(t testing.TB) table.Engine {
	engine, err := tablet.Open("store", tablet.Options{FS: vfs.NewMem(), Manual: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

// loneNode is a cluster of one.
type loneNode struct{}

func (loneNode) Confirm(context.Context) error { return nil }
func (loneNode) Admit(context.Context, string) (series.Census, func(), error) {
	return series.Census{}, func() {}, nil
}

// run opens the store, as a cluster's node where the engine is remote, and stops it without a flush.
func run(t *testing.T, engine table.Engine, opts series.Options, use func(*series.Store)) {
	t.Helper()
	if opts.Manual = true; opts.Now == nil {
		opts.Now = func() time.Time { return time.UnixMilli(today + 12*hour) }
	}
	if _, local := engine.(*tablet.Engine); !local {
		opts.Cluster = loneNode{}
	}
	store, err := series.Open(t.Context(), engine, opts)
	require.NoError(t, err)
	defer func() { require.NoError(t, store.Close()) }()
	if opts.Cluster != nil {
		require.NoError(t, store.Adopt(t.Context(), store.Layout().AllBuckets()))
	}
	use(store)
}

type described series.Description

func (d described) Describe(_ int, into *series.Description) error {
	into.Labels, into.Traits, into.Metadata = append(into.Labels, d.Labels...), d.Traits, d.Metadata
	return nil
}

// write adds series of every kind, each with a point at every step of a period.
func write(t *testing.T, store *series.Store, from, to, step int64, value float64) {
	kinds := map[string]func(*series.Batch, int64){
		"gauge":  func(b *series.Batch, at int64) { b.AddFloat(at, 0, value+float64(at%day/minute)) },
		"deltas": func(b *series.Batch, at int64) { b.AddFloat(at, at-step, value) },
		"native": func(b *series.Batch, at int64) {
			b.AddHistogram(at, 0, codec.Histogram{Int: tsdbutil.GenerateTestHistogram(at % day / hour)})
		},
		"traced": func(b *series.Batch, at int64) {
			b.AddFloat(at, 0, value)
			b.AddExemplar(exemplar.Exemplar{Labels: labels.FromStrings("trace", fmt.Sprint(at)), Value: value, Ts: at, HasTs: true})
		},
	}
	for _, tenant := range tenants() {
		for name, add := range kinds {
			for _, host := range []string{"a", "b", "c"} {
				b := store.NewBatch(tenant)
				b.AddSeries(b.Hash([]byte(name + host)))
				for at := from; at < to; at += step {
					add(b, at)
				}
				result, err := store.Append(t.Context(), b, described{
					Labels:   []labels.Label{{Name: "__name__", Value: name}, {Name: "host", Value: host}},
					Traits:   series.Traits{Delta: name == "deltas"},
					Metadata: series.Metadata{Family: name, Type: model.MetricTypeGauge, Help: "About " + name},
				})
				require.NoError(t, err)
				require.NoError(t, result.Err)
				store.Release(b)
			}
		}
	}
}

// richStore returns an engine in which every table has rows, and whose newest samples are only in the log.
func richStore(t *testing.T) table.Engine {
	engine := embedded(t)
	days := func(n int) time.Duration { return time.Duration(n) * 24 * time.Hour }
	now := time.UnixMilli(today - day)
	opts := series.Options{Buckets: 3, Promote: []string{"host"}, RollupRetention: days(100), Now: func() time.Time { return now }}
	run(t, engine, opts, func(store *series.Store) {
		write(t, store, today-(rawDays+4)*day, today-day, 6*hour, 1)
		require.NoError(t, store.FlushHead(t.Context()))
		store.SetPolicy(series.Policy{Retention: days(rawDays)})
		for range 3 {
			now = now.Add(12 * time.Hour)
			require.NoError(t, store.Maintain(t.Context(), 12*time.Hour))
		}
	})
	// A later epoch, with several versions of a cell.
	run(t, engine, series.Options{}, func(store *series.Store) {
		for _, value := range []float64{3, 4} {
			write(t, store, today, today+hour, 10*minute, value)
			require.NoError(t, store.FlushHead(t.Context()))
		}
		write(t, store, today+hour/2, today+2*hour, 10*minute, 5)
	})
	for _, schema := range series.Schemas() {
		require.NotEmpty(t, tabletest.Read(t, open(t, engine, schema.Name), tabletest.Everything()), schema.Name)
	}
	return engine
}

func open(t *testing.T, engine table.Engine, name string) table.Table {
	opened, err := engine.OpenTable(t.Context(), name)
	require.NoError(t, err)
	return opened
}

// answers returns all that can be read from a store, as sorted lines.
func answers(t *testing.T, engine table.Engine) (lines []string) {
	run(t, engine, series.Options{}, func(store *series.Store) {
		lines = append(lines, fmt.Sprint(store.Layout()))
		for _, tenant := range tenants() {
			metadata, err := store.Metadata(t.Context(), tenant)
			require.NoError(t, err)
			lines = append(lines, fmt.Sprint(tenant, metadata))
			for _, raw := range []bool{false, true} {
				lines = append(lines, read(t, store, series.Query{Tenant: tenant, Max: math.MaxInt64, RawDeltas: raw})...)
			}
		}
	})
	slices.Sort(lines)
	return lines
}

func read(t *testing.T, store *series.Store, q series.Query) (lines []string) {
	selection, err := store.Select(t.Context(), q)
	require.NoError(t, err)
	defer selection.Close()
	note := func(kind string) func(int, *codec.Samples) error {
		return func(i int, samples *codec.Samples) error {
			line := fmt.Sprint(q.Tenant, kind, selection.Labels(i))
			for j := range samples.Len() {
				s := samples.At(j)
				line += fmt.Sprint(" ", s.ST, s.T, s.V, s.H.Int, s.H.Float)
			}
			lines = append(lines, line)
			return nil
		}
	}
	history := selection.History()
	for part := range selection.Parts() {
		require.NoError(t, selection.Read(t.Context(), part, nil, note("samples")))
		require.NoError(t, history.Read(t.Context(), part, nil, note("history")))
	}
	require.Positive(t, history.Resolution(), "rollups stand for the oldest days")
	require.NoError(t, selection.ReadExemplars(t.Context(), func(i int, exemplars []exemplar.Exemplar) error {
		lines = append(lines, fmt.Sprint(q.Tenant, selection.Labels(i), exemplars))
		return nil
	}))
	return lines
}

func copyStore(ctx context.Context, from, to table.Engine, opts storecopy.Options) (storecopy.Tally, error) {
	source, err := storecopy.OpenSource(ctx, from)
	if err != nil {
		return storecopy.Tally{}, err
	}
	return source.CopyTo(ctx, to, opts)
}

func mustCopy(t *testing.T, from, to table.Engine) storecopy.Tally {
	t.Helper()
	tally, err := copyStore(t.Context(), from, to, storecopy.Options{})
	require.NoError(t, err)
	return tally
}

// copyUntil interrupts a copy once stop reports true.
func copyUntil(t *testing.T, from, to table.Engine, stop func(storecopy.Progress) bool) (storecopy.Tally, error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	return copyStore(ctx, from, to, storecopy.Options{BatchBytes: 16 << 10, Progress: func(p storecopy.Progress) {
		if stop(p) {
			cancel()
		}
	}})
}
