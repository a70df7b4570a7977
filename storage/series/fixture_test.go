package series_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

const (
	second = int64(1000)
	minute = 60 * second
	hour   = 60 * minute
	day    = int64(rowkey.DayMillis)
	// today is the midnight before the tests' clock.
	today = 20_000 * day
)

// fixture is a store with a clock of its own that can be closed and opened again.
type fixture struct {
	*series.Store
	t      testing.TB
	fs     vfs.FS
	opts   series.Options
	shut   func()
	now    *atomic.Int64
	tenant string
}

func newFixture(t testing.TB, opts series.Options) *fixture {
	return openFixture(t, vfs.NewMem(), opts)
}

func openFixture(t testing.TB, fs vfs.FS, opts series.Options) *fixture {
	f := &fixture{t: t, fs: fs, opts: opts, now: new(atomic.Int64), tenant: "default"}
	f.now.Store(today + 12*hour)
	f.opts.Manual, f.opts.Now = true, func() time.Time { return time.UnixMilli(f.now.Load()) }
	f.Store, f.shut = seriestest.Open(t, fs, f.opts)
	return f
}

func (f *fixture) restart() {
	f.shut()
	f.Store, f.shut = seriestest.Open(f.t, f.fs, f.opts)
}

func (f *fixture) as(tenant string) *fixture {
	other := *f
	other.tenant = tenant
	return &other
}

// inEveryState checks the store as it is, after replaying its log, flushed, merged, and reopened.
func (f *fixture) inEveryState(check func()) {
	f.t.Helper()
	check()
	f.restart()
	check()
	require.NoError(f.t, f.FlushHead(context.Background()))
	check()
	require.NoError(f.t, f.Flush(context.Background()))
	check()
	f.restart()
	check()
}

func (f *fixture) flushHead() {
	f.t.Helper()
	require.NoError(f.t, f.FlushHead(context.Background()))
}

// input is one series in a write.
type input struct {
	series.Description
	samples   []codec.Sample
	exemplars []exemplar.Exemplar
}

type inputs []input

func (in inputs) Describe(entry int, d *series.Description) error {
	d.Labels = append(d.Labels, in[entry].Labels...)
	d.Traits, d.Metadata = in[entry].Traits, in[entry].Metadata
	return nil
}

// named takes a metric's name and then pairs of label names and values, which stay as given.
func named(metric string, pairs ...string) input {
	var in input
	in.Labels = []labels.Label{{Name: "__name__", Value: metric}}
	for pair := range slices.Chunk(pairs, 2) {
		in.Labels = append(in.Labels, labels.Label{Name: pair[0], Value: pair[1]})
	}
	return in
}

func (in input) with(samples ...codec.Sample) input {
	in.samples = samples
	return in
}

func (in input) deltas(samples ...codec.Sample) input {
	in.Traits.Delta = true
	return in.with(samples...)
}

func at(t int64, v float64) codec.Sample       { return codec.Sample{T: t, V: v} }
func over(st, t int64, v float64) codec.Sample { return codec.Sample{ST: st, T: t, V: v} }

func tryWrite(store series.Appender, tenant string, in ...input) (series.Result, error) {
	b := store.NewBatch(tenant)
	defer store.Release(b)
	for _, entry := range in {
		b.AddSeries(b.Hash(fmt.Appendf(nil, "%q", fmt.Sprint(entry.Description))))
		for _, s := range entry.samples {
			if s.H.IsZero() {
				b.AddFloat(s.T, s.ST, s.V)
			} else {
				b.AddHistogram(s.T, s.ST, s.H)
			}
		}
		for _, e := range entry.exemplars {
			b.AddExemplar(e)
		}
	}
	return store.Append(context.Background(), b, inputs(in))
}

// offer writes what may be refused.
func (f *fixture) offer(in ...input) series.Result {
	f.t.Helper()
	result, err := tryWrite(f.Store, f.tenant, in...)
	require.NoError(f.t, err)
	return result
}

func (f *fixture) write(in ...input) {
	f.t.Helper()
	require.NoError(f.t, f.offer(in...).Err)
}

func (f *fixture) query(mint, maxt int64, selectors ...string) series.Query {
	q := series.Query{Tenant: f.tenant, Min: mint, Max: maxt}
	for _, selector := range selectors {
		matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(selector)
		require.NoError(f.t, err)
		q.Selectors = append(q.Selectors, matchers)
	}
	return q
}

func (f *fixture) ever(selectors ...string) series.Query {
	return f.query(math.MinInt64, math.MaxInt64, selectors...)
}

// answer holds samples by series, as text, so that NaNs compare by their bits.
type answer map[string]string

func text(samples ...codec.Sample) string {
	var b strings.Builder
	for _, s := range samples {
		switch fmt.Fprintf(&b, "%d..%d=", s.ST, s.T); {
		case s.H.Int != nil:
			fmt.Fprintf(&b, "int%v/%d ", s.H.Int, s.H.Int.CounterResetHint)
		case s.H.Float != nil:
			fmt.Fprintf(&b, "float%v/%d ", s.H.Float, s.H.Float.CounterResetHint)
		default:
			fmt.Fprintf(&b, "%v/%x ", s.V, math.Float64bits(s.V))
		}
	}
	return b.String()
}

func readSamples(store *series.Store, q series.Query) (map[string][]codec.Sample, error) {
	selection, err := store.Select(context.Background(), q)
	if err != nil {
		return nil, err
	}
	defer selection.Close()
	found := map[string][]codec.Sample{}
	for part := range selection.Parts() {
		err := selection.Read(context.Background(), part, nil, func(i int, samples *codec.Samples) error {
			name := selection.Labels(i).String()
			if found[name] != nil {
				return fmt.Errorf("%s came twice", name)
			}
			for j := range samples.Len() {
				found[name] = append(found[name], samples.At(j))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (f *fixture) read(q series.Query) answer {
	f.t.Helper()
	found, err := readSamples(f.Store, q)
	require.NoError(f.t, err)
	got := answer{}
	for name, samples := range found {
		got[name] = text(samples...)
	}
	return got
}

// expect checks that the query finds one series, with these samples.
func (f *fixture) expect(q series.Query, samples ...codec.Sample) {
	f.t.Helper()
	got := f.read(q)
	require.Len(f.t, got, min(1, len(samples)))
	for _, found := range got {
		require.Equal(f.t, text(samples...), found)
	}
}

func (f *fixture) values(q series.Query, label string) []string {
	f.t.Helper()
	values, err := f.LabelValues(context.Background(), q, label)
	require.NoError(f.t, err)
	return values
}

func (f *fixture) metadata() []series.Metadata {
	f.t.Helper()
	families, err := f.Metadata(context.Background(), f.tenant)
	require.NoError(f.t, err)
	return families
}

func (f *fixture) delete(q series.Query) {
	f.t.Helper()
	require.NoError(f.t, f.Delete(context.Background(), q))
}
