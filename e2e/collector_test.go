//go:build collector

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// collectorConfig sends every batch through two exporters of one type: to the server under test,
// and to a witness that is never disturbed.
const collectorConfig = `
receivers:
  host_metrics:
    collection_interval: 200ms
    initial_delay: 0s
    scrapers: {cpu: {}, memory: {}, load: {}}
  otlp:
    protocols: {http: {endpoint: %[1]q}}
exporters:
  %[2]s/tested: {%[3]s, retry_on_failure: {initial_interval: 100ms, max_interval: 500ms}}
  %[2]s/witness: {%[4]s}
service:
  telemetry: {metrics: {level: none}}
  pipelines:
    metrics:
      receivers: [host_metrics, otlp]
      exporters: [%[2]s/tested, %[2]s/witness]
`

// exporterKind is one way from a Collector to Salar.
type exporterKind struct {
	// settings has a place for the server's address.
	name, settings string
	grpc           bool
	// cumulative is set if the protocol has no deltas.
	cumulative bool
}

func (k exporterKind) addressOf(s *harness.Server) string {
	if k.grpc {
		return s.GRPCAddr
	}
	return s.Addr
}

func TestCollectorLosesAndDoublesNothing(t *testing.T) {
	for _, kind := range []exporterKind{
		{name: "salar", settings: `endpoint: "http://%s"`},
		{name: "otlp_http", settings: `endpoint: "http://%s"`},
		{name: "otlp_grpc", settings: `endpoint: "%s", tls: {insecure: true}`, grpc: true},
		{name: "prometheus_remote_write", settings: `endpoint: "http://%s/api/v1/write"`, cumulative: true},
	} {
		t.Run(kind.name, func(t *testing.T) {
			tested, witness := harness.Salar(t, ""), harness.Salar(t, "")
			link := startLink(t, kind.addressOf(tested))
			collector := startCollector(t, kind, link.addr, kind.addressOf(witness))
			caughtUp := func() { tested.Await(fmt.Sprintf("jobs_total == %d", collector.countJob())) }
			caughtUp()

			// The server dies having stored a batch that the Collector must send again.
			link.muted.Store(true)
			if kind.cumulative {
				// This exporter sends one request at a time, so the job may be stuck behind another.
				collector.countJob()
			} else {
				caughtUp()
			}
			require.Eventually(t, link.lostReply.Load, harness.Patience, 10*time.Millisecond)
			tested.Kill()
			link.muted.Store(false)
			collector.countJob()
			awaitScrapes(witness, scrapes(witness)+5)
			tested.Start()
			caughtUp()

			tested.Stop()
			collector.countJob()
			awaitScrapes(witness, scrapes(witness)+5)
			tested.Start()
			caughtUp()

			requireSameSamples(t, witness, tested)
			for _, metric := range []string{"system_cpu_time_seconds_total", "system_memory_usage_bytes"} {
				require.NotEmpty(t, tested.Query(metric, time.Now()))
			}
			want := []model.SampleValue{0, 1, 2, 3, 4, 5, 6} // A running total of deltas starts from zero.
			if kind.cumulative {
				want = want[1:]
			}
			var totals []model.SampleValue
			for _, sample := range rig.AsMatrix(tested.Query("jobs_total[1h]", time.Now()))[0].Values {
				totals = append(totals, sample.Value)
			}
			require.Equal(t, want, totals)
			require.NoError(t, collector.Stop())
		})
	}
}

// requireSameSamples compares all samples up to the present, once those on their way have arrived.
func requireSameSamples(t *testing.T, witness, tested *harness.Server) {
	const everything = `{__name__!=""}[1h]`
	end := time.Now()
	awaitScrapes(witness, scrapes(witness)+2)
	for ; ; time.Sleep(100 * time.Millisecond) {
		err := rig.Compare(witness.Query(everything, end), tested.Query(everything, end), 0)
		if err == nil || time.Since(end) > harness.Patience {
			require.NoError(t, err)
			return
		}
	}
}

const scrapeCount = `count_over_time(system_cpu_load_average_1m[1h])`

// scrapes returns how many readings of the host a server holds.
func scrapes(s *harness.Server) int {
	return int(rig.AsMatrix(s.Await(scrapeCount))[0].Values[0].Value)
}

func awaitScrapes(s *harness.Server, n int) { s.Await(fmt.Sprintf("%s >= %d", scrapeCount, n)) }

// collector is the Collector that plugins/otelexporter/builder.yaml describes.
type collector struct {
	rig.Process
	t        *testing.T
	kind     exporterKind
	receiver rig.Client
	start    time.Time
	jobs     int
}

func startCollector(t *testing.T, kind exporterKind, tested, witness string) *collector {
	addrs, err := rig.FreeAddrs(1)
	require.NoError(t, err)
	dir := t.TempDir()
	config := fmt.Sprintf(collectorConfig, addrs[0], kind.name, fmt.Sprintf(kind.settings, tested), fmt.Sprintf(kind.settings, witness))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))

	c := &collector{t: t, kind: kind, receiver: rig.Client{URL: "http://" + addrs[0]}, start: time.Now().Add(-time.Minute)}
	c.Path = filepath.Join(os.Getenv("SALAR_TEST_BIN"), "otelcol-salar")
	c.Args, c.LogFile = []string{"--config", filepath.Join(dir, "config.yaml")}, filepath.Join(dir, "log")
	require.FileExists(t, c.Path, "`make -C plugins e2e` builds the Collector")
	require.NoError(t, c.Start(context.Background()))
	t.Cleanup(func() {
		if c.Kill(); t.Failed() {
			t.Logf("log of the Collector:\n%s", c.LogTail(40))
		}
	})
	require.Eventually(t, func() bool { return c.post("{}") == nil || !c.Running() }, harness.Patience, 20*time.Millisecond)
	return c
}

func (c *collector) post(otlp string) error {
	_, err := c.receiver.Do(context.Background(), http.MethodPost, "/v1/metrics", http.Header{"Content-Type": {"application/json"}}, strings.NewReader(otlp))
	return err
}

// countJob adds one to a counter, as a delta where it can, and returns the total. Only a delta
// would show if it were stored twice.
func (c *collector) countJob() int {
	c.jobs++
	at := func(job int) int64 { return c.start.Add(time.Duration(job) * time.Second).UnixNano() }
	temporality, begin, value := 1, at(c.jobs-1), 1
	if c.kind.cumulative {
		temporality, begin, value = 2, at(0), c.jobs
	}
	require.NoError(c.t, c.post(fmt.Sprintf(`{"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "jobs", "sum": {
		"isMonotonic": true, "aggregationTemporality": %d,
		"dataPoints": [{"startTimeUnixNano": "%d", "timeUnixNano": "%d", "asInt": "%d"}]}}]}]}]}`, temporality, begin, at(c.jobs), value)))
	return c.jobs
}

// link relays TCP to a server. While it is muted, requests arrive and their replies are lost.
type link struct {
	addr      string
	muted     atomic.Bool
	lostReply atomic.Bool
}

func startLink(t *testing.T, server string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	l := &link{addr: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.relay(client, server)
		}
	}()
	return l
}

func (l *link) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	buffer := make([]byte, 4096)
	for n, err := server.Read(buffer); err == nil; n, err = server.Read(buffer) {
		if l.muted.Load() {
			l.lostReply.Store(true)
		} else if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}
