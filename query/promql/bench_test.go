package promql

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
)

const (
	benchHosts   = 100
	benchScrapes = 720
	benchSpacing = 30 * time.Second
)

func writeHost(b *testing.B, e *Engine, host int) {
	g, data := newGenerator(uint64(host)), map[string][]sample{}
	add := func(name, more string, next func(previous float64) float64) {
		samples, v := make([]sample, benchScrapes), 1e5
		for i := range samples {
			v = next(v)
			samples[i] = sample{t: int64(i)*benchSpacing.Milliseconds() + int64(host)*100, v: v}
		}
		data[fmt.Sprintf(`%s{job="j%d",instance="i%d",%s}`, name, host%10, host, more)] = samples
	}
	for i := range 32 {
		add("cpu_total", fmt.Sprintf(`cpu="%d",mode="m%d"`, i/8, i%8), func(v float64) float64 { return v + float64(g.IntN(300)) })
	}
	for i, bound := range []string{"0.01", "0.05", "0.1", "0.25", "0.5", "1", "2.5", "5", "10", "+Inf"} {
		add("latency_bucket", `le="`+bound+`"`, func(v float64) float64 { return v + float64(10*i+g.IntN(10)) })
		add("free", fmt.Sprintf(`disk="%d"`, i), func(float64) float64 { return float64(1000+g.IntN(100_000)) / 100 })
		add("size", fmt.Sprintf(`disk="%d"`, i), func(v float64) float64 { return v })
	}
	write(b.Context(), b, e, data)
}

func BenchmarkQueries(b *testing.B) {
	e := newTestEngine(b, scan.Options{}, Options{CacheBytes: -1})
	for host := range benchHosts {
		writeHost(b, e, host)
	}
	end := minute(0).Add(benchScrapes * benchSpacing)
	for _, state := range []string{"head", "flushed"} {
		for _, c := range []struct {
			name, query string
			step        time.Duration
		}{
			{"one series", `size{job="j1",instance="i1",disk="0"}`, benchSpacing},
			{"one host", `sum by (mode) (rate(cpu_total{instance="i1"}[5m]))`, benchSpacing},
			{"fleet", `sum by (mode) (rate(cpu_total[5m]))`, benchSpacing},
			{"many lines", `rate(cpu_total[5m])`, benchSpacing},
			{"quantile", `histogram_quantile(0.9, sum by (le, instance) (rate(latency_bucket[5m])))`, benchSpacing},
			{"join", `max(free / size)`, benchSpacing},
			{"topk", `topk(5, rate(cpu_total[5m]))`, benchSpacing},
			{"over time", `avg(avg_over_time(free[1h]))`, benchSpacing},
			{"subquery", `max(max_over_time(rate(cpu_total[5m])[30m:1m]))`, benchSpacing},
			{"instant", `sum without (cpu) (rate(cpu_total[5m]))`, 0},
			{"instant join", `free / size < 0.001`, 0},
		} {
			r := request{query: c.query, start: minute(0), end: end, step: c.step}
			if c.step == 0 {
				r.start = end
			}
			b.Run(state+"/"+c.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					result, err := e.run(b.Context(), r)
					require.NoError(b, err)
					result.Close()
				}
			})
		}
		require.NoError(b, e.store.(flusher).Flush(b.Context()))
	}
}
