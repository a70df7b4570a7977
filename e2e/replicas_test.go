package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/e2e/harness"
)

// clockExporter serves a counter that rises by one each second.
func clockExporter() http.Handler {
	began, registry := time.Now(), prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "elapsed_seconds_total"}, func() float64 {
		return 1000 + time.Since(began).Seconds() // The head start turns a false reset into a huge spike.
	}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func TestAReplicaCanDieWithoutShowingInRate(t *testing.T) {
	salar := harness.Salar(t, "")
	exporter := httptest.NewServer(clockExporter())
	defer exporter.Close()
	replica := func(name string) *harness.Server {
		// Each replica also has a job of its own, whose `up` shows how far it has written.
		return harness.Prometheus(t, fmt.Sprintf(`
global: {scrape_interval: 500ms, external_labels: {prometheus_replica: %[1]s}}
scrape_configs:
- {job_name: clock, static_configs: [{targets: [%[2]q]}]}
- {job_name: %[1]s, static_configs: [{targets: [%[2]q]}], metric_relabel_configs: [{action: drop}]}
remote_write:
- {url: %[3]s/api/v1/write, queue_config: {batch_send_deadline: 100ms}}
`, name, exporter.Listener.Addr(), salar.URL), "--scrape.discovery-reload-interval=100ms")
	}
	// The first replica is the one in use, and so the one to kill.
	first := replica("first")
	salar.Await("elapsed_seconds_total")
	replica("second")
	salar.Await(`up{job="second"}`)
	const window = 4 * time.Second
	start := time.Now().Add(window)
	salar.Await(fmt.Sprintf(`timestamp(up{job="first"}) > %d`, start.Unix()+1))
	first.Kill()
	end := time.Now().Add(window + time.Second)
	salar.Await(fmt.Sprintf(`timestamp(up{job="second"}) > %d`, end.Unix()+1))

	for range 2 {
		const step = 250 * time.Millisecond
		start, end := start.Truncate(step), end.Truncate(step)
		lines := salar.QueryRange("rate(elapsed_seconds_total[4s])", start, end, step)
		require.Len(t, lines, 1, "the replicas must read as one series")
		require.NotContains(t, lines[0].Metric, model.LabelName("prometheus_replica"))
		require.Len(t, lines[0].Values, int(end.Sub(start)/step)+1, "a gap")
		for _, point := range lines[0].Values {
			require.InDelta(t, 1, float64(point.Value), 0.4, "at %s", point.Timestamp)
		}
		// Two samples a second: fewer is a gap that rate has bridged, and more is both replicas' copies.
		for _, point := range salar.QueryRange("count_over_time(elapsed_seconds_total[4s])", start, end, step)[0].Values {
			require.InDelta(t, 8, float64(point.Value), 3, "at %s", point.Timestamp)
		}
		salar.Flush()
	}
}
