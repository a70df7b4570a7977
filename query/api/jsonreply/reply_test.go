package jsonreply_test

import (
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/salar/salar/query/api/jsonreply"
)

// requireAsPrometheus compares a reply with what Prometheus's own encoder makes of the data.
func requireAsPrometheus(t require.TestingT, pool *jsonreply.Pool, data any, write func(*jsonreply.Reply)) *httptest.ResponseRecorder {
	warnings, infos := []string{`a "<b>"`}, []string{"c", "d"}
	want := `{"status":"success","data":` + prometheusText(data) + `,"warnings":` + prometheusText(warnings) + `,"infos":["c","d"]}`
	w := httptest.NewRecorder()
	reply := pool.Start(w, time.Minute)
	defer reply.Release()
	write(reply)
	require.NoError(t, reply.Finish(warnings, infos))
	got := w.Body.String()
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	from := max(same-200, 0)
	require.Equal(t, want[from:min(same+200, len(want))], got[from:min(same+200, len(got))])
	return w
}

func requireResult(t require.TestingT, pool *jsonreply.Pool, value parser.Value, grid jsonreply.Grid) *httptest.ResponseRecorder {
	return requireAsPrometheus(t, pool, value, func(r *jsonreply.Reply) { r.Result(value, grid) })
}

func TestAnEscapeIsFoundWhereverItLies(t *testing.T) {
	var pool jsonreply.Pool
	for length := range 26 {
		for at := range length + 1 {
			for _, odd := range []string{`"`, `\`, "\x00", "\x1f", "\x7f", "é"} {
				text := strings.Repeat("a", at) + odd + strings.Repeat(" ", length-at)
				requireResult(t, &pool, promql.Vector{{Metric: labels.FromStrings("a", text)}}, jsonreply.Grid{})
			}
		}
	}
}

func TestEveryValueIsWrittenAsPrometheusWritesIt(t *testing.T) {
	var pool jsonreply.Pool // shared, so that what one reply remembers meets the next
	floats := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{
		0, math.Copysign(0, -1), 1, 0.25, -1.2345678901234567e-6, math.NaN(), math.Inf(1), math.Inf(-1), 1e21, 1 << 64,
	}))
	times := rapid.OneOf(rapid.Int64Range(-3000, 3000), rapid.Int64Range(-math.MaxInt64, math.MaxInt64-1<<30))
	sets := rapid.Map(rapid.MapOfN(rapid.StringN(1, 5, -1), rapid.String(), 0, 3), labels.FromMap)
	histograms := rapid.SampledFrom([]*histogram.FloatHistogram{
		{}, tsdbutil.GenerateTestFloatHistogram(3), tsdbutil.GenerateTestCustomBucketsFloatHistogram(2),
		{Count: 1, PositiveSpans: []histogram.Span{{Length: 2}}, PositiveBuckets: []float64{0, 1}},
	})
	rapid.Check(t, func(t *rapid.T) {
		start, step := times.Draw(t, "start"), rapid.SampledFrom([]int64{1, 50, 15_000}).Draw(t, "step")
		matrix, vector := promql.Matrix{}, promql.Vector{}
		for _, set := range rapid.SliceOfN(sets, 0, 4).Draw(t, "series") {
			s, at := promql.Series{Metric: set}, start
			for _, gap := range rapid.SliceOf(rapid.Int64Range(1, 3)).Draw(t, "gaps") {
				sample := promql.Sample{Metric: set, T: at}
				if gap == 3 {
					sample.H = histograms.Draw(t, "h")
					s.Histograms = append(s.Histograms, promql.HPoint{T: at, H: sample.H})
				} else {
					sample.F = floats.Draw(t, "f")
					s.Floats = append(s.Floats, promql.FPoint{T: at, F: sample.F})
				}
				vector, at = append(vector, sample), at+gap*step
			}
			matrix = append(matrix, s)
		}
		for _, grid := range []jsonreply.Grid{{Start: start, Step: step}, {}, {Start: start + 100, Step: 7}} {
			requireResult(t, &pool, matrix, grid)
		}
		for _, value := range []parser.Value{vector, promql.Scalar{T: start, V: floats.Draw(t, "scalar")}, promql.String{T: start, V: "<\n"}} {
			requireResult(t, &pool, value, jsonreply.Grid{})
		}
		found := exemplar.QueryResult{SeriesLabels: sets.Draw(t, "owner"), Exemplars: []exemplar.Exemplar{
			{Labels: sets.Draw(t, "trace"), Value: floats.Draw(t, "value"), Ts: start}, {Ts: 5},
		}}
		requireAsPrometheus(t, &pool, found, func(r *jsonreply.Reply) { r.Exemplars(found.SeriesLabels, found.Exemplars) })
	})
}

func dashboardGrid() jsonreply.Grid { return jsonreply.Grid{Start: 1_700_000_000_123, Step: 15_000} }

func lines(count, points int, value func(r *rand.Rand, line int) float64) promql.Matrix {
	r, grid := rand.New(rand.NewPCG(3, 4)), dashboardGrid()
	matrix := make(promql.Matrix, count)
	for i := range matrix {
		matrix[i].Metric = labels.FromStrings("instance", "host-"+strconv.Itoa(i)+":9100", "job", "node", "mode", "user", "region", "eu-west-1")
		for step := range int64(points) {
			matrix[i].Floats = append(matrix[i].Floats, promql.FPoint{T: grid.Start + step*grid.Step, F: value(r, i)})
		}
	}
	return matrix
}

func rates(r *rand.Rand, _ int) float64 { return r.ExpFloat64() }

func TestLargeRepliesArriveInOrderAndInSmallWrites(t *testing.T) {
	var pool jsonreply.Pool
	matrix := append(lines(100, 500, rates), lines(2, 70_000, rates)...)
	matrix = append(matrix, lines(100, 500, func(_ *rand.Rand, line int) float64 { return float64(line) / 3 })...)
	for _, cores := range []int{1, 4} {
		previous := runtime.GOMAXPROCS(cores)
		w := requireResult(t, &pool, matrix, dashboardGrid())
		require.Empty(t, w.Header().Get("Content-Length"))

		counter := &sink{}
		require.NoError(t, encode(&pool, counter, matrix))
		require.Less(t, counter.largest, 400<<10)
		runtime.GOMAXPROCS(previous)
	}
	small := requireResult(t, &pool, matrix[:1], dashboardGrid())
	require.Equal(t, strconv.Itoa(small.Body.Len()), small.Header().Get("Content-Length"))
}

func TestAClientThatLeavesStopsTheEncoding(t *testing.T) {
	for _, cores := range []int{1, 4} {
		previous := runtime.GOMAXPROCS(cores)
		reply := new(jsonreply.Pool).Start(&sink{failAt: 3}, time.Minute)
		seen := make([]bool, 1_000_000)
		reply.List(len(seen), func(int) int { return 1 }, func(e *jsonreply.Encoder, i int) {
			seen[i] = true
			e.String("thirty-two bytes of some element")
		})
		require.ErrorIs(t, reply.Finish(nil, nil), io.ErrClosedPipe)
		require.False(t, seen[len(seen)/10])
		runtime.GOMAXPROCS(previous)
	}
}

func TestAPanicOnAnotherCoreFailsOnlyTheReply(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	reply := new(jsonreply.Pool).Start(&sink{}, time.Minute)
	reply.List(100, func(int) int { return 1 << 20 }, func(*jsonreply.Encoder, int) { panic("broken") })
	require.ErrorContains(t, reply.Finish(nil, nil), "broken")
}

type sink struct{ writes, failAt, largest int }

func (*sink) Header() http.Header { return http.Header{} }
func (*sink) WriteHeader(int)     {}
func (s *sink) Write(p []byte) (int, error) {
	s.writes, s.largest = s.writes+1, max(s.largest, len(p))
	if s.writes == s.failAt {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

func encode(pool *jsonreply.Pool, w http.ResponseWriter, matrix promql.Matrix) error {
	reply := pool.Start(w, time.Minute)
	defer reply.Release()
	reply.Result(matrix, dashboardGrid())
	return reply.Finish(nil, nil)
}

func BenchmarkMatrix(b *testing.B) {
	for name, value := range map[string]func(*rand.Rand, int) float64{
		"rates":     rates,
		"decimals":  func(r *rand.Rand, _ int) float64 { return float64(r.IntN(10_000)) / 100 },
		"integers":  func(r *rand.Rand, _ int) float64 { return float64(r.Int64N(1 << 34)) },
		"constants": func(_ *rand.Rand, line int) float64 { return float64(line) / 3 },
	} {
		matrix := lines(2000, 500, value)
		b.Run(name, func(b *testing.B) {
			var pool jsonreply.Pool
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, encode(&pool, &sink{}, matrix))
			}
		})
		b.Run(name+"/prometheus", func(b *testing.B) {
			for b.Loop() {
				prometheusText(matrix)
			}
		})
	}
}
