package e2e

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// importHistory returns a remote-write message of counters and gauges, and of native histograms in
// every form, with resets and stale markers, a minute apart.
func importHistory(t *testing.T, start time.Time, minutes int64) []byte {
	var request prompb.WriteRequest
	add := func(name, job string, fill func(s *prompb.TimeSeries, at, sinceReset int64)) {
		s := prompb.TimeSeries{Labels: prompb.FromLabels(labels.FromStrings("__name__", name, "job", job), nil)}
		for i := range minutes {
			fill(&s, start.UnixMilli()+i*60_000+i%3, i%17)
		}
		request.Timeseries = append(request.Timeseries, s)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for _, job := range []string{"api", "db", "deleted"} {
		add("requests_total", job, func(s *prompb.TimeSeries, at, n int64) {
			s.Samples = append(s.Samples, prompb.Sample{Timestamp: at, Value: float64(n*10) + r.Float64()})
		})
	}
	add("temperature", "api", func(s *prompb.TimeSeries, at, n int64) {
		v := r.NormFloat64()
		if n == 9 {
			v = math.Float64frombits(value.StaleNaN)
		}
		s.Samples = append(s.Samples, prompb.Sample{Timestamp: at, Value: v})
	})
	for name, generate := range map[string]func(int64) *histogram.Histogram{
		"latency": tsdbutil.GenerateTestHistogram, "custom": tsdbutil.GenerateTestCustomBucketsHistogram, "queue": tsdbutil.GenerateTestGaugeHistogram,
	} {
		add(name, "int", func(s *prompb.TimeSeries, at, n int64) {
			h := generate(n)
			if n == 12 {
				h = &histogram.Histogram{Sum: math.Float64frombits(value.StaleNaN)}
			}
			s.Histograms = append(s.Histograms, prompb.FromIntHistogram(at, h))
		})
		add(name, "float", func(s *prompb.TimeSeries, at, n int64) {
			s.Histograms = append(s.Histograms, prompb.FromFloatHistogram(at, generate(n).ToFloat(nil).Mul(0.5)))
		})
	}
	message, err := request.Marshal()
	require.NoError(t, err)
	return message
}

func importCleanly(t *testing.T, s *harness.Server, args ...string) {
	t.Helper()
	outcome := harness.Run(t, append([]string{"import", "--server", s.URL}, args...)...)
	require.Zero(t, outcome.Code, outcome.Stderr)
}

func exportSorted(t *testing.T, s *harness.Server) string {
	t.Helper()
	outcome := harness.Run(t, "export", "--server", s.URL, `{__name__!=""}`)
	require.Zero(t, outcome.Code, outcome.Stderr)
	return strings.Join(slices.Sorted(strings.Lines(outcome.Stdout)), "")
}

func TestImportedBlocksAnswerAsPrometheusDoes(t *testing.T) {
	const minutes = 50
	start := time.Date(2024, 3, 1, 23, 30, 0, 0, time.UTC)
	end := start.Add(minutes * time.Minute)
	prometheus := harness.Prometheus(t, "")
	require.NoError(t, prometheus.Send(t.Context(), rig.RemoteWrite1, importHistory(t, start, minutes)))
	prometheus.Post(`/api/v1/admin/tsdb/delete_series?match[]={job="deleted"}`)
	var snapshot struct{ Data struct{ Name string } }
	require.NoError(t, json.Unmarshal(prometheus.Post("/api/v1/admin/tsdb/snapshot"), &snapshot))

	sameAnswers := func(s *harness.Server) {
		for _, query := range []string{
			`{__name__!=""}`, `rate(requests_total[5m])`, `count_over_time(temperature[10m])`, `rate(latency[5m])`, `resets(latency[20m])`,
			`histogram_quantile(0.9, sum(rate(latency[10m])))`, `increase(custom[10m])`, `delta(queue[5m])`,
		} {
			want := prometheus.QueryRange(query, start, end, 45*time.Second)
			require.NotEmpty(t, want, query)
			require.NoError(t, rig.Compare(want, s.QueryRange(query, start, end, 45*time.Second), rig.Tolerance), query)
		}
		const raw = `{__name__!=""}[2h]`
		require.NoError(t, rig.Compare(prometheus.Query(raw, end), s.Query(raw, end), 0))
	}
	salar := harness.Salar(t, "")
	for range 2 {
		importCleanly(t, salar, filepath.Join(prometheus.DataDir, "snapshots", snapshot.Data.Name))
		sameAnswers(salar)
		salar.Flush()
	}

	exported, path := exportSorted(t, salar), filepath.Join(t.TempDir(), "export.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(exported), 0o600))
	second := harness.Salar(t, "")
	importCleanly(t, second, path)
	sameAnswers(second)
	require.Equal(t, exported, exportSorted(t, second))
}

func TestImportNamesWhatItLeavesOut(t *testing.T) {
	dir, salar := t.TempDir(), harness.Salar(t, "")
	for name, text := range map[string]string{
		"a.csv": "Date,Value\n03/04/2024,1\n",
		"b.csv": "\ufeffReadings\r\n\r\nTime;Room;Value\r\n14.03.2024 10:00;hall;20,5\r\n14.03.2024 10:01;hall;warm\r\n14.03.2124 10:02;hall;1\r\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	outcome := harness.Run(t, "import", "--server", salar.URL, "--metric", "celsius", "--label", "site=a,b", "--timezone", "Europe/Berlin", dir)
	require.Equal(t, 1, outcome.Code)
	require.Equal(t, "imported 1 sample\n", outcome.Stdout)
	require.Regexp(t, `(?s)a.csv: line 2: .*--date-order.*b.csv: line 5: .*"warm".*b.csv: line 6: .*2 bad records; could not read 1 file`, outcome.Stderr)
	require.Equal(t, `{"metric":{"__name__":"celsius","room":"hall","site":"a,b"},"values":[20.5],"timestamps":[1710406800000]}`+"\n", exportSorted(t, salar))
}
