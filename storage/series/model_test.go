package series_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// model is the store as a map. Series of the metric "d" hold deltas.
type model map[string]*modelSeries

type modelSeries struct {
	tenant  string
	labels  labels.Labels
	samples []codec.Sample
}

func (m model) write(tenant string, in ...input) {
	for _, entry := range in {
		set := labels.New(entry.Labels...).WithoutEmpty()
		key := tenant + set.String()
		if m[key] == nil {
			m[key] = &modelSeries{tenant: tenant, labels: set}
		}
		for _, s := range entry.samples {
			m[key].samples = append(slices.DeleteFunc(m[key].samples, func(old codec.Sample) bool {
				return old.T == s.T && (!entry.Traits.Delta || old == s)
			}), s)
		}
		slices.SortFunc(m[key].samples, func(a, b codec.Sample) int {
			if a.T != b.T {
				return int(a.T - b.T)
			}
			return int(a.ST - b.ST)
		})
	}
}

func (m model) matching(q series.Query) (found []*modelSeries) {
	for _, s := range m {
		if s.tenant == q.Tenant && slices.ContainsFunc(q.Selectors, func(selector []*labels.Matcher) bool {
			return !slices.ContainsFunc(selector, func(m *labels.Matcher) bool { return !m.Matches(s.labels.Get(m.Name)) })
		}) {
			found = append(found, s)
		}
	}
	return found
}

func (m model) delete(q series.Query) {
	for _, s := range m.matching(q) {
		s.samples = slices.DeleteFunc(s.samples, func(s codec.Sample) bool { return q.Min <= s.T && s.T <= q.Max })
	}
}

func (s *modelSeries) readable() []codec.Sample {
	if s.labels.Get("__name__") != "d" {
		return s.samples
	}
	var totals []codec.Sample
	sum, lastEnd := 0.0, int64(-1)
	for _, delta := range s.samples {
		if start := max(delta.ST, delta.T-day); start > lastEnd {
			totals = append(totals, at(start, sum))
		}
		if sum += delta.V; delta.T == lastEnd {
			totals = totals[:len(totals)-1]
		}
		totals, lastEnd = append(totals, at(delta.T, sum)), delta.T
	}
	return totals
}

func (m model) read(q series.Query) answer {
	want := answer{}
	for _, s := range m.matching(q) {
		samples := slices.DeleteFunc(slices.Clone(s.readable()), func(s codec.Sample) bool { return s.T < q.Min || s.T > q.Max })
		if len(samples) > 0 {
			want[s.labels.String()] = text(samples...)
		}
	}
	return want
}

// values is exact to the day.
func (m model) values(q series.Query, label string) []string {
	found := map[string]bool{}
	for _, s := range m.matching(q) {
		if value := s.labels.Get(label); value != "" && slices.ContainsFunc(s.samples, func(s codec.Sample) bool {
			return q.Min/day <= s.T/day && s.T/day <= q.Max/day
		}) {
			found[value] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

type generator struct{ *rand.Rand }

func newGenerator(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 1))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

// time is on a coarse grid, so that writes collide, and often at midnight.
func (g generator) time() int64 {
	return today - int64(g.IntN(40))*3*hour - pick(g, 0, 0, 30*day) - pick(g, 0, 0, 0, 1, -1, minute)
}

func (g generator) sample() codec.Sample {
	s := codec.Sample{T: g.time(), ST: pick(g, 0, 0, 0, g.time())}
	switch g.IntN(8) {
	case 0:
		s.H.Int = tsdbutil.GenerateTestGaugeHistogram(int64(g.IntN(5)))
	case 1:
		s.H.Float = tsdbutil.GenerateTestCustomBucketsFloatHistogram(int64(g.IntN(5)))
		s.H.Float.CounterResetHint = 0
	case 2:
		s.V = math.Float64frombits(g.Uint64())
	default:
		s.V = pick(g, 0, 1, 1, 0.25, float64(g.IntN(1000))/100, math.NaN(), math.Copysign(0, -1), 1<<64)
	}
	return s
}

func (g generator) inputs() (in []input) {
	for range 1 + g.IntN(6) {
		entry := named(pick(g, "a", "b", "d"), "job", pick(g, "x", "y", ""), "instance", pick(g, "1", "2\x00", "3"), "Zone", pick(g, "", "", "z"))
		entry.Traits.Delta, entry.Traits.Type = entry.Labels[0].Value == "d", pick(g, series.Unknown, series.Gauge)
		g.Shuffle(len(entry.Labels), func(i, j int) { entry.Labels[i], entry.Labels[j] = entry.Labels[j], entry.Labels[i] })
		for range 1 + g.IntN(6) {
			if end := g.time(); entry.Traits.Delta {
				entry.samples = append(entry.samples, over(end-pick(g, minute, 3*hour, 30*hour), end, float64(g.IntN(3))))
			} else {
				entry.samples = append(entry.samples, g.sample())
			}
		}
		in = append(in, entry)
	}
	return in
}

func (g generator) query(f *fixture) series.Query {
	selector := func() string {
		return pick(g, `a`, `d`, `{instance="1"}`, `b{job="x",instance=~"1|3"}`, `{__name__=~".+"}`, `{__name__=~"a|d",job!="y"}`, `{job=~"x|",Zone!=""}`, `d{job="",instance="3"}`)
	}
	from, to := g.time(), g.time()
	return f.query(min(from, to), max(from, to), []string{selector(), selector()}[:1+g.IntN(2)]...)
}

func TestStoreAgreesWithModel(t *testing.T) {
	ctx := context.Background()
	for seed := range 12 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g, want := newGenerator(seed), model{}
			store := newFixture(t, series.Options{Buckets: pick(g, 1, 3), Promote: pick(g, nil, []string{}, []string{"Zone"})})
			for range 120 {
				f := store.as(pick(g, "one", "one", "two"))
				switch g.IntN(24) {
				case 0, 1, 2:
					f.flushHead()
				case 3:
					require.NoError(t, f.Flush(ctx))
				case 4:
					store.restart()
				case 5:
					q := g.query(f)
					f.delete(q)
					want.delete(q)
				case 6:
					f.now.Add(2 * hour)
					require.NoError(t, f.Maintain(ctx, 2*time.Hour))
				default:
					in := g.inputs()
					f.write(in...)
					want.write(f.tenant, in...)
				}
				f = store.as(f.tenant)
				for range 3 {
					q := g.query(f)
					require.Equal(t, want.read(q), f.read(q), "%v", q)
					q.Selectors = f.query(0, 0, pick(g, `a`, `{__name__=~"a|b",job="x"}`, `{__name__!="d",instance!=""}`)).Selectors
					if g.IntN(3) == 0 {
						// Few ranges, so that the label index is used again after it has gone out of date.
						q = f.query(pick(g, 0, today-day), today)
						all := f.query(q.Min, q.Max, `{Zone!=""}`)
						require.Equal(t, f.values(all, "Zone"), f.values(q, "Zone"))
						all = f.query(q.Min, q.Max, `{instance!=""}`)
						require.Equal(t, f.values(all, "instance"), f.values(q, "instance"))
						continue
					}
					label := pick(g, "instance", "Zone", "__name__")
					require.Equal(t, want.values(q, label), f.values(q, label), "%s of %v", label, q)
				}
			}
		})
	}
}
