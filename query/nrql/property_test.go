package nrql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	promvalue "github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// TestAgainstNaiveEvaluator makes random queries, each together with its plain meaning over a flat
// list of events. The data straddles a midnight, and lies partly in tables and partly in the head.
func TestAgainstNaiveEvaluator(t *testing.T) {
	for seed := range uint64(3) {
		store := seriestest.New(t)
		checkAgainstNaiveEvaluator(t, seed, store, newEngine(store))
	}
}

func TestClusterAgainstNaiveEvaluator(t *testing.T) {
	e, node := newClusterEngine(t)
	checkAgainstNaiveEvaluator(t, 3, node, e)
	require.Positive(t, node.Traffic(t, "Task"))
	require.Zero(t, node.Traffic(t, "Select", "Read"), "some query fetched samples")
}

type flushable interface {
	series.Appender
	FlushHead(ctx context.Context) error
}

func checkAgainstNaiveEvaluator(t *testing.T, seed uint64, store flushable, e *Engine) {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	all := g.series()
	for half := range 2 {
		for _, s := range all {
			s.samples = slices.Clone(s.samples[half*len(s.samples)/2 : (half+1)*len(s.samples)/2])
			write(t, store, tenant.Default, s)
		}
		if half == 0 {
			require.NoError(t, store.FlushHead(t.Context()))
		}
	}
	events := eventsOf(all)
	for i := range 300 {
		q := g.query()
		e.maxUnranked = []int{0, maxUnranked}[i%2]
		got, err := ask(t.Context(), t, e, q.text)
		require.NoError(t, err, q.text)
		want := q.answer(events)
		require.Len(t, got.Results, len(want), q.text)
		for i, row := range want {
			require.Len(t, got.Results[i], len(row), q.text)
			for name, v := range row {
				if number, ok := v.(float64); ok && name[0] == 'c' && got.Results[i][name] != nil {
					require.InDelta(t, number, got.Results[i][name], 1e-6*(1+math.Abs(number)), "%s: %s in row %d", q.text, name, i)
				} else {
					require.Equal(t, v, got.Results[i][name], "%s: %s in row %d", q.text, name, i)
				}
			}
		}
	}
}

var midnight = noon.UnixMilli() - 12*hour

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// series returns gauges (g), cumulative counters (c_total) and deltas (d_total) with gaps, resets and stale markers.
func (g generator) series() (all []given) {
	for i := range 36 {
		name := []string{"g", "c_total", "d_total"}[i%3]
		s := given{labels: labels.FromStrings(
			"__name__", name, "instance", strconv.Itoa(i/3),
			"zone", pick(g, "", "eu", "EU-2", "us"), "code", pick(g, "", "200", "404", "1000", "n/a"),
		)}
		if name == "d_total" {
			s.traits = series.Traits{Type: series.Counter, Delta: true}
		}
		var total float64
		for t := midnight - hour + g.Int64N(60)*minute; t < midnight+hour; t += pick(g, minute, minute, minute, 61_001, 9*minute) {
			sample := codec.Sample{T: t, V: float64(g.IntN(40))}
			switch {
			case name == "d_total":
				sample.ST = t - pick(g, 0, minute, 20*minute)
			case i%2 == 0 && g.IntN(15) == 0:
				sample.V = pick(g, math.NaN(), math.Float64frombits(promvalue.StaleNaN))
			case name == "c_total":
				if i%2 == 0 && g.IntN(15) == 0 {
					total = 0
				}
				total += sample.V
				sample.V = total
			}
			s.samples = append(s.samples, sample)
		}
		all = append(all, s)
	}
	return all
}

type event struct {
	labels labels.Labels
	// seen is the time of the sample that makes a counter's increase known.
	time, seen int64
	value      float64
}

func eventsOf(all []given) (events []event) {
	for _, s := range all {
		samples := slices.DeleteFunc(slices.Clone(s.samples), func(s codec.Sample) bool { return math.IsNaN(s.V) })
		for i, sample := range samples {
			e := event{labels: s.labels, time: cmp.Or(sample.ST, sample.T), value: sample.V}
			if s.labels.Get("__name__") == "c_total" {
				if i == 0 {
					continue
				}
				if e.time, e.seen = samples[i-1].T, sample.T; sample.V >= samples[i-1].V {
					e.value -= samples[i-1].V
				}
			}
			events = append(events, e)
		}
	}
	return events
}

type predicate struct {
	text  string
	holds func(event) bool
}

func (g generator) predicate(depth int) predicate {
	if depth > 0 && g.IntN(3) > 0 {
		a, b := g.predicate(depth-1), g.predicate(depth-1)
		return pick(g,
			predicate{"(" + a.text + " AND " + b.text + ")", func(e event) bool { return a.holds(e) && b.holds(e) }},
			predicate{"(" + a.text + " OR " + b.text + ")", func(e event) bool { return a.holds(e) || b.holds(e) }},
			predicate{"NOT " + a.text, func(e event) bool { return !a.holds(e) }},
		)
	}
	zone, number := pick(g, "eu", "us", "x"), float64(pick(g, 5, 20, 404))
	zoneOf := func(e event) string { return e.labels.Get("zone") }
	code := func(e event) float64 {
		if v, err := strconv.ParseFloat(e.labels.Get("code"), 64); err == nil {
			return v
		}
		return math.NaN()
	}
	return pick(g,
		predicate{"zone = '" + zone + "'", func(e event) bool { return zoneOf(e) == zone }},
		predicate{"zone != '" + zone + "'", func(e event) bool { return zoneOf(e) != zone }},
		predicate{"zone NOT IN ('EU-2', '" + zone + "')", func(e event) bool { return zoneOf(e) != zone && zoneOf(e) != "EU-2" }},
		predicate{"zone LIKE '" + zone + "%'", func(e event) bool { return strings.HasPrefix(strings.ToLower(zoneOf(e)), zone) }},
		predicate{"zone RLIKE '..|'", func(e event) bool { return len(zoneOf(e)) == 2 }},
		predicate{"zone IS NULL", func(e event) bool { return zoneOf(e) == "" }},
		predicate{"instance IN ('1', 4, 7)", func(e event) bool { return slices.Contains([]string{"1", "4", "7"}, e.labels.Get("instance")) }},
		predicate{fmt.Sprint("code > ", number), func(e event) bool { return code(e) > number }},
		predicate{fmt.Sprint("code != ", number), func(e event) bool { return code(e) != number }},
		predicate{"metricName = 'g'", func(e event) bool { return e.labels.Get("__name__") == "g" }},
		predicate{fmt.Sprint("g <= ", number), func(e event) bool { return e.labels.Get("__name__") == "g" && e.value <= number }},
		predicate{fmt.Sprint("c_total > ", number), func(e event) bool { return e.labels.Get("__name__") == "c_total" && e.value > number }},
	)
}

// measure is a column; NaN is null.
type measure struct {
	text    string
	metrics []string
	of      func(events []event, length int64) float64
}

func keep(events []event, holds func(event) bool) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !holds(e) })
}

func sumOf(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// simple applies a function to a metric's values, which are sorted by time and then by value.
func simple(format, metric string, ifNone float64, f func(values, times []float64) float64) measure {
	return measure{fmt.Sprintf(format, metric), []string{metric}, func(events []event, _ int64) float64 {
		events = keep(events, func(e event) bool { return e.labels.Get("__name__") == metric })
		slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.value, b.value)) })
		var values, times []float64
		for _, e := range events {
			values, times = append(values, e.value), append(times, float64(e.time-midnight))
		}
		if len(values) == 0 {
			return ifNone
		}
		return f(values, times)
	}}
}

// exact returns a column in which equal facets tie exactly, so that it can rank them.
func (g generator) exact() measure {
	null := math.NaN()
	return pick(g,
		simple("sum(%s)", pick(g, "g", "c_total", "d_total"), 0, func(v, _ []float64) float64 { return sumOf(v) }),
		simple("sum(%s * 2 - 1)", pick(g, "g", "c_total", "d_total"), 0, func(v, _ []float64) float64 { return 2*sumOf(v) - float64(len(v)) }),
		simple("count(%s)", "g", 0, func(v, _ []float64) float64 { return float64(len(v)) }),
		simple("average(%s)", "g", null, func(v, _ []float64) float64 { return sumOf(v) / float64(len(v)) }),
		simple("min(%s)", "g", null, func(v, _ []float64) float64 { return slices.Min(v) }),
		simple("max(%s)", "g", null, func(v, _ []float64) float64 { return slices.Max(v) }),
		simple("latest(%s)", "g", null, func(v, _ []float64) float64 { return v[len(v)-1] }),
		simple("uniqueCount(%s)", "g", 0, func(v, _ []float64) float64 { return float64(len(slices.Compact(slices.Sorted(slices.Values(v))))) }),
		simple("percentile(%s, 75)", "g", null, func(v, _ []float64) float64 {
			slices.Sort(v)
			rank := 0.75 * float64(len(v)-1)
			lower, upper := v[int(math.Floor(rank))], v[int(math.Ceil(rank))]
			return lower + (upper-lower)*(rank-math.Floor(rank))
		}),
	)
}

func (g generator) measure() measure {
	a, b, where := g.exact(), g.exact(), g.predicate(1)
	return pick(g,
		a,
		measure{a.text + " / " + b.text, slices.Concat(a.metrics, b.metrics), func(e []event, n int64) float64 { return a.of(e, n) / b.of(e, n) }},
		measure{"rate(" + a.text + ", 1 minute)", a.metrics, func(e []event, n int64) float64 { return a.of(e, n) * 60_000 / float64(n) }},
		measure{"filter(" + a.text + ", WHERE " + where.text + ")", a.metrics, func(e []event, n int64) float64 { return a.of(keep(e, where.holds), n) }},
		measure{"percentage(" + a.text + ", WHERE " + where.text + ")", a.metrics, func(e []event, n int64) float64 {
			return 100 * a.of(keep(e, where.holds), n) / a.of(e, n)
		}},
		simple("derivative(%s, 1 minute)", "g", math.NaN(), func(values, times []float64) float64 {
			var tv, tt float64
			meanT, meanV := sumOf(times)/float64(len(times)), sumOf(values)/float64(len(values))
			for i, v := range values {
				tv, tt = tv+(times[i]-meanT)*(v-meanV), tt+(times[i]-meanT)*(times[i]-meanT)
			}
			return 60_000 * tv / tt
		}),
	)
}

type naiveQuery struct {
	text                             string
	columns                          []measure
	where                            predicate
	facet                            func(event) string
	limit                            int
	since, until, width, slide, back int64
}

func (g generator) query() *naiveQuery {
	q := &naiveQuery{columns: []measure{g.exact(), g.measure(), g.measure()}, where: g.predicate(2), limit: 1 + g.IntN(4)}
	q.since = midnight - g.Int64N(50)*minute - pick[int64](g, 0, 0, 1)
	q.until = q.since + (20+g.Int64N(70))*minute
	q.text = fmt.Sprintf("SELECT %s AS c0, %s AS c1, %s AS c2 FROM Metric WHERE %s SINCE %d UNTIL %d LIMIT %d",
		q.columns[0].text, q.columns[1].text, q.columns[2].text, q.where.text, q.since, q.until, q.limit)
	switch label, first, second := pick(g, "zone", "code", "instance"), g.predicate(1), g.predicate(0); g.IntN(3) {
	case 0:
		q.text, q.facet = q.text+" FACET "+label, func(e event) string { return e.labels.Get(label) }
	case 1:
		q.text += fmt.Sprintf(" FACET CASES (WHERE %s AS 'first', WHERE %s AS 'second') OR %s", first.text, second.text, label)
		q.facet = func(e event) string {
			if first.holds(e) {
				return "first"
			} else if second.holds(e) {
				return "second"
			}
			return e.labels.Get(label)
		}
	}
	if g.IntN(3) > 0 {
		q.slide = pick[int64](g, 2, 5) * minute
		q.width = q.slide * pick[int64](g, 1, 1, 3)
		q.text += fmt.Sprintf(" TIMESERIES %d milliseconds SLIDE BY %d milliseconds", q.width, q.slide)
		q.since += (q.until - q.since) % q.slide
	}
	if g.IntN(4) == 0 {
		q.text, q.back = q.text+" COMPARE WITH 13 minutes ago", 13*minute
	}
	return q
}

// grouped returns, by facet, the events that the query reads in its range moved back.
func (q *naiveQuery) grouped(events []event, back int64) map[string][]event {
	groups := map[string][]event{}
	for _, e := range events {
		read := slices.ContainsFunc(q.columns, func(m measure) bool { return slices.Contains(m.metrics, e.labels.Get("__name__")) })
		if !read || e.time < q.since-back || e.time >= q.until-back || e.seen > q.until-back+5*minute || !q.where.holds(e) {
			continue
		}
		if q.facet == nil {
			groups[""] = append(groups[""], e)
		} else if facet := q.facet(e); facet != "" {
			groups[facet] = append(groups[facet], e)
		}
	}
	return groups
}

func (q *naiveQuery) answer(events []event) (rows []map[string]any) {
	current, facets := q.grouped(events, 0), []string{""}
	if q.facet != nil {
		facets = slices.Sorted(maps.Keys(current))
		slices.SortStableFunc(facets, func(a, b string) int {
			return cmp.Compare(q.columns[0].of(current[b], 1), q.columns[0].of(current[a], 1))
		})
		facets = facets[:min(len(facets), q.limit)]
	}
	width := cmp.Or(q.width, q.until-q.since)
	for i, back := range slices.Compact([]int64{0, q.back}) {
		groups := q.grouped(events, back)
		for _, facet := range facets {
			for begin := q.since - back; begin+width <= q.until-back; begin += cmp.Or(q.slide, width) {
				row := q.row(keep(groups[facet], func(e event) bool { return e.time >= begin && e.time < begin+width }), begin, width)
				if q.facet != nil {
					row["facet"] = facet
				}
				if q.back > 0 {
					row["comparison"] = []string{"current", "previous"}[i]
				}
				rows = append(rows, row)
			}
		}
	}
	return rows
}

func (q *naiveQuery) row(events []event, begin, width int64) map[string]any {
	row := map[string]any{}
	if q.width > 0 || q.back > 0 {
		row["beginTimeSeconds"], row["endTimeSeconds"] = float64(begin)/1000, float64(begin+width)/1000
	}
	for i, column := range q.columns {
		name := fmt.Sprint("c", i)
		if v := column.of(events, width); math.IsNaN(v) || math.IsInf(v, 0) {
			row[name] = nil
		} else {
			row[name] = v
		}
	}
	return row
}
