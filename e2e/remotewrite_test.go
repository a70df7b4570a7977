package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// Prometheus scrapes itself too, since a node exporter has no histograms. With one shard, samples
// arrive in the order of their scrapes.
const remoteWriteConfig = `
global: {scrape_interval: 500ms, scrape_native_histograms: true, always_scrape_classic_histograms: true}
scrape_configs:
  - {job_name: node, static_configs: [{targets: [%q]}]}
  - {job_name: prometheus, static_configs: [{targets: [%q]}]}
remote_write:
  - url: %s/api/v1/write
    protobuf_message: prometheus.WriteRequest
    send_native_histograms: true
    metadata_config: {send_interval: 1s}
    queue_config: {max_shards: 1, batch_send_deadline: 100ms}
  - url: %s/api/v1/write
    protobuf_message: io.prometheus.write.v2.Request
    send_native_histograms: true
    queue_config: {max_shards: 1, batch_send_deadline: 100ms}
`

func TestRemoteWriteAnswersAsPrometheusDoes(t *testing.T) {
	node := harness.NodeExporter(t)
	salars := map[string]*harness.Server{"1.0": harness.Salar(t, ""), "2.0": harness.Salar(t, "")}
	prometheus := harness.Prometheus(t, "", "--enable-feature=metadata-wal-records", "--scrape.discovery-reload-interval=100ms")
	config := fmt.Sprintf(remoteWriteConfig, node.Addr, prometheus.Addr, salars["1.0"].URL, salars["2.0"].URL)
	require.NoError(t, os.WriteFile(prometheus.ConfigFile, []byte(config), 0o600))
	start := time.Now()
	require.NoError(t, prometheus.Signal(syscall.SIGHUP))

	prometheus.Await(`count_over_time(node_time_seconds[5m]) >= 6`)
	for _, salar := range salars {
		require.Eventually(t, func() bool {
			metadata, err := salar.API().Metadata(t.Context(), "node_cpu_seconds_total", "")
			return err == nil && len(metadata) > 0
		}, harness.Patience, 100*time.Millisecond)
	}
	alive := time.Now()
	// The exporter's death makes stale markers.
	node.Kill()
	prometheus.Await(`up{job="node"} == 0`)
	end := time.Now()

	for version, salar := range salars {
		salar.Await(fmt.Sprintf(`min(timestamp(up)) > %d`, end.Unix()+1))
		compare := func(state string) {
			t.Logf("remote-write %s, %s", version, state)
			compareWithPrometheus(t, prometheus, salar, start, alive, end)
		}
		compare("from the head")
		salar.Flush()
		salar.Restart()
		compare("after a flush and a restart")
	}
}

func compareWithPrometheus(t *testing.T, prometheus, salar *harness.Server, start, alive, end time.Time) {
	const everything = `{job=~".+"}[5m]`
	want := prometheus.Query(everything, end)
	require.Greater(t, len(rig.AsMatrix(want)), 500)
	require.NoError(t, rig.Compare(want, salar.Query(everything, end), 0), "the raw samples")
	require.Empty(t, rig.AsMatrix(salar.Query(`node_time_seconds`, end)), "it is stale")

	for _, query := range []string{
		`up`,
		`node_memory_MemTotal_bytes - node_memory_MemFree_bytes`,
		`sum by (mode) (rate(node_cpu_seconds_total[10s]))`,
		`count by (__name__) ({__name__=~"node_.+"})`,
		`max_over_time(irate(process_cpu_seconds_total[10s])[2s:500ms])`,
		`go_gc_duration_seconds{quantile="0.5"}`,
		`histogram_quantile(0.9, sum by (le) (rate(prometheus_http_request_duration_seconds_bucket[10s])))`,
		`histogram_quantile(0.9, sum(rate(prometheus_http_request_duration_seconds[10s])))`,
		`sum by (job) (increase(prometheus_http_request_duration_seconds[10s]))`,
	} {
		require.NoError(t, rig.Compare(prometheus.Query(query, alive), salar.Query(query, alive), rig.Tolerance), query)
		const step = 250 * time.Millisecond
		want := prometheus.QueryRange(query, start, end, step)
		require.NotEmpty(t, want, query)
		require.NoError(t, rig.Compare(want, salar.QueryRange(query, start, end, step), rig.Tolerance), query)
	}

	metadata, err := salar.API().Metadata(t.Context(), "node_cpu_seconds_total", "")
	require.NoError(t, err)
	require.Len(t, metadata["node_cpu_seconds_total"], 1)
	require.EqualValues(t, "counter", metadata["node_cpu_seconds_total"][0].Type)
	require.Contains(t, metadata["node_cpu_seconds_total"][0].Help, "each mode")
}
