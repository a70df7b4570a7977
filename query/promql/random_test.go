package promql

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/salar/salar/query/scan"
)

// Random data lies in the hour on each side of a midnight.
const (
	midnight  = 19_000 * 24 * 3_600_000
	dataStart = midnight - 3_600_000
	dataEnd   = midnight + 3_600_000
)

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 1))} }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }
func (g generator) oneIn(n int) bool              { return g.IntN(n) == 0 }

// data returns a small fleet with gaps, resets, stale markers, NaN and mixed types.
func (g generator) data() map[string][]sample {
	data := map[string][]sample{}
	for host := range 6 {
		times := g.times()
		add := func(name, more string, next func() sample) {
			samples := make([]sample, len(times))
			for i, t := range times {
				if samples[i] = next(); g.oneIn(80) {
					samples[i] = sample{v: scan.Gap()}
				}
				samples[i].t = t
			}
			data[fmt.Sprintf(`%s{job="j%d",instance="i%d"%s}`, name, host%2, host, more)] = samples
		}
		for _, mode := range []string{`,mode="a"`, `,mode="b"`} {
			add("requests_total", mode, g.counter(1))
			add("seconds", mode, g.counter(0.01))
			add("level", mode, g.gauge())
		}
		for i, bound := range []string{"0.1", "1", "10", "+Inf"} {
			add("latency_bucket", `,le="`+bound+`"`, g.counter(float64(1+4*i)))
		}
		add("native", "", g.histograms(false))
		add("mixed", "", g.mixed())
		add("up", "", func() sample { return sample{v: 1} })
	}
	// Series that take turns, so that they can share labels without ever meeting.
	for t := int64(dataStart); t < dataEnd; t += 60_000 {
		if turn := (t - dataStart) / 1_200_000; (t-dataStart)%1_200_000 < 600_000 {
			for _, name := range []string{fmt.Sprintf(`turn%d{job="j0"}`, turn%2), fmt.Sprintf(`owner{job="j1",pod="p%d"}`, turn)} {
				data[name] = append(data[name], sample{t: t, v: float64(g.IntN(9))})
			}
		}
	}
	return data
}

func (g generator) times() (times []int64) {
	interval, jitter := int64(30_000), g.Int64N(2)*500
	for t := dataStart + g.Int64N(3)*g.Int64N(600_000); t < dataEnd; t += interval {
		if times = append(times, t+g.Int64N(jitter+1)); g.oneIn(60) {
			t += interval * g.Int64N(30)
		}
	}
	return times
}

func (g generator) counter(unit float64) func() sample {
	var count int
	return func() sample {
		if count += 50 + g.IntN(50); g.oneIn(70) {
			count = g.IntN(3)
		}
		return sample{v: float64(count) * unit}
	}
}

func (g generator) gauge() func() sample {
	return func() sample {
		if g.oneIn(100) {
			return sample{v: []float64{math.NaN(), math.NaN(), math.Inf(1), math.Inf(-1), 0}[g.IntN(5)]}
		}
		return sample{v: math.Round(1000*g.NormFloat64()) / 100}
	}
}

func (g generator) histograms(odd bool) func() sample {
	var buckets [3]float64
	custom := odd && g.oneIn(3)
	return func() sample {
		h := &histogram.FloatHistogram{PositiveSpans: []histogram.Span{{Length: 3}}}
		reset := g.oneIn(60)
		for i := range buckets {
			if buckets[i] += float64(g.IntN(5)); reset {
				buckets[i] = 0
			}
			h.PositiveBuckets, h.Count, h.Sum = append(h.PositiveBuckets, buckets[i]), h.Count+buckets[i], h.Sum+buckets[i]*float64(i)
		}
		if custom {
			h.Schema, h.CustomValues = histogram.CustomBucketsSchema, []float64{1, 2}
		}
		if odd && g.oneIn(50) {
			h.CounterResetHint = histogram.GaugeType
		}
		return sample{h: h}
	}
}

func (g generator) mixed() func() sample {
	kinds, kind := []func() sample{g.counter(1), g.histograms(true)}, 0
	return func() sample {
		if g.oneIn(40) {
			kind = 1 - kind
		}
		return kinds[kind]()
	}
}

func (g generator) request() request {
	r := request{query: g.query(), start: time.UnixMilli(dataStart + g.Int64N(360)*15_000 + g.Int64N(2)*g.Int64N(1000))}
	if r.end = r.start; !g.oneIn(4) {
		r.step = []time.Duration{15 * time.Second, time.Minute, 97 * time.Second, 10 * time.Minute}[g.IntN(4)]
		r.end = r.start.Add(time.Duration(g.Int64N(60*r.step.Milliseconds())) * time.Millisecond)
	}
	return r
}

// query returns a query whose answer does not hang on a tie or on a last bit. Those depend on the
// order of series, which Prometheus does not fix either.
func (g generator) query() string {
	depth := g.IntN(4)
	switch g.IntN(12) {
	case 0:
		return fmt.Sprintf("%s %s (%s)", g.pick("stddev", "stdvar"), g.grouping(), g.vector(depth))
	case 1:
		return fmt.Sprintf("avg %s (%s)", g.grouping(), g.vector(depth))
	case 2:
		return g.scalar(depth + 1)
	default:
		return g.vector(depth)
	}
}

func (g generator) selector() string {
	name := g.pick("requests_total", "requests_total", "seconds", "level", "level", "latency_bucket", "native", "mixed", "up", "owner", "missing")
	if g.oneIn(12) {
		return g.pick(`{__name__=~"turn."}`, `{__name__=~"level|up"}`, `{__name__=~"level|seconds"}`, `{instance="i1"}`)
	}
	return name + g.pick("", "", "", `{job="j0"}`, `{instance=~"i[0-2]"}`, `{mode!="a"}`)
}

func (g generator) modifiers() string {
	if !g.oneIn(5) {
		return ""
	}
	return g.pick(" offset 7m", " offset -90s", " offset 1h", " @ end()", " @ start() offset 1m", fmt.Sprintf(" @ %d", midnight/1000))
}

func (g generator) grouping() string {
	return g.pick("", "by (job)", "by (mode, job)", "by (le)", "by (__name__)", "without (instance)", "without ()")
}

func (g generator) window(depth int) string {
	width := g.pick("20s", "1m", "5m", "5m", "17m", "1h")
	if depth <= 0 {
		return g.selector() + "[" + width + "]" + g.modifiers()
	}
	return fmt.Sprintf("(%s)[%s:%s]%s", g.vector(depth-1), width, g.pick("", "30s", "47s", "5m"), g.modifiers())
}

func (g generator) rangeCall(depth int) string {
	call := g.pick("rate(#)", "rate(#)", "rate(#)", "increase(#)", "delta(#)", "irate(#)", "idelta(#)", "changes(#)", "resets(#)",
		"sum_over_time(#)", "avg_over_time(#)", "min_over_time(#)", "max_over_time(#)", "count_over_time(#)", "last_over_time(#)",
		"first_over_time(#)", "present_over_time(#)", "absent_over_time(#)", "stddev_over_time(#)", "stdvar_over_time(#)",
		"quantile_over_time(0.7, #)", "quantile_over_time(2, #)", "deriv(#)", "predict_linear(#, 10 * 60)")
	return strings.Replace(call, "#", g.window(depth), 1)
}

func (g generator) scalar(depth int) string {
	if depth <= 0 || g.oneIn(2) {
		return g.pick("0", "1", "2", "-3.5", "100", "NaN", "(time() % 7)")
	}
	return strings.Replace(g.pick("scalar(#)", "1 + scalar(#)", "scalar(#) > bool 2", "-scalar(#)"), "#", g.vector(depth-1), 1)
}

func (g generator) operator() string {
	return g.pick("+", "-", "*", "/", "/", "%", "^", "atan2", ">", "<=", "==", "!=", ">= bool", "< bool")
}

func (g generator) vector(depth int) string {
	if depth <= 0 {
		if g.oneIn(3) {
			return g.selector() + g.modifiers()
		}
		return g.rangeCall(0)
	}
	inner := func() string { return g.vector(depth - 1 - g.IntN(2)) }
	switch g.IntN(13) {
	case 0, 1, 2:
		return fmt.Sprintf("%s %s (%s)", g.pick("sum", "sum", "min", "max", "count", "group"), g.grouping(), inner())
	case 3:
		grouping := g.grouping()
		return fmt.Sprintf("quantile %s (%s, %s %s (%d, %s))", grouping, g.pick("0", "0.4", "1"), g.pick("topk", "bottomk"), grouping, g.IntN(6), inner())
	case 4:
		return g.rangeCall(depth)
	case 5:
		return fmt.Sprintf("(%s) %s (%s)", inner(), g.operator(), g.scalar(depth-1))
	case 6:
		return fmt.Sprintf("(%s) %s (%s)", g.scalar(depth-1), g.operator(), inner())
	case 10:
		return strings.Replace(g.pick("(#) * on (job) group_left (pod) owner", "owner > on (job) group_right (pod) (#)", `{__name__=~"turn."} - on (job) sum by (job) (#)`), "#", inner(), 1)
	case 7:
		matching := g.pick("", "", "on (job, instance, mode)", "ignoring (mode)", "on (instance) group_left ()", "ignoring (mode) group_right ()", "on () group_left (pod)")
		return fmt.Sprintf("(%s) %s %s (%s)", inner(), g.operator(), matching, inner())
	case 8:
		return fmt.Sprintf("(%s) %s %s (%s)", inner(), g.pick("and", "or", "unless"), g.pick("", "on (job)", "ignoring (mode)", "on ()"), inner())
	case 9:
		input := g.pick("rate(latency_bucket[5m])", "sum by (le, job) (rate(latency_bucket[10m]))", "latency_bucket", "sum(rate(native[5m]))", "native", inner())
		return fmt.Sprintf("histogram_quantile(%s, %s)", g.pick("0.5", "0.99", "0.9", "1.5"), input)
	default:
		call := g.pick("abs(#)", "-(#)", "ceil(#)", "ln(#)", "sgn(#)", "round(#, 5)", "clamp(#, -1, 50)", "clamp_min(#, 1 - 2 ^ 2)", "clamp(#, 2, 1)",
			"hour(#)", "timestamp(#)", "absent(#)", "sort_desc(#)", "vector(scalar(#))", "histogram_count(#)", "histogram_avg(#)",
			"histogram_fraction(0, 2, #)", `count_values("v", #)`, `count_values without (mode) ("instance", round(#, 1e3))`, `count_values by (job) ("mode", sgn(#))`,
			`label_replace(#, "host", "h$1", "instance", "i(.*)")`,
			`label_replace(#, "pod", "", "pod", ".*")`, `label_join(#, "mode", "-", "job", "mode")`)
		return strings.Replace(call, "#", inner(), 1)
	}
}
