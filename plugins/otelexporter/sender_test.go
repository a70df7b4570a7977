package otelexporter

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

// startExporter runs an exporter without its queue, so that a test sees each batch's outcome.
func startExporter(t *testing.T, given settings) (exporter.Metrics, *observer.ObservedLogs) {
	given["sending_queue"] = settings{"enabled": false}
	if given["retry_on_failure"] == nil {
		given["retry_on_failure"] = settings{"initial_interval": "1ms"}
	}
	config, err := load(given)
	require.NoError(t, err)

	factory := NewFactory()
	core, logs := observer.New(zap.WarnLevel)
	environment := exportertest.NewNopSettings(factory.Type())
	environment.Logger = zap.New(core)
	e, err := factory.CreateMetrics(t.Context(), environment, config)
	require.NoError(t, err)
	require.NoError(t, e.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { require.NoError(t, e.Shutdown(context.Background())) })
	return e, logs
}

func export(t *testing.T, given settings, batch pmetric.Metrics) error {
	e, _ := startExporter(t, given)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return e.ConsumeMetrics(ctx, batch)
}

// jobs returns n series of jobs_total, each with a delta of 1.
func jobs(n int) (pmetric.Metrics, pmetric.NumberDataPointSlice) {
	batch := pmetric.NewMetrics()
	metric := batch.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics().AppendEmpty()
	metric.SetName("jobs")
	sum := metric.SetEmptySum()
	sum.SetIsMonotonic(true)
	sum.SetAggregationTemporality(pmetric.AggregationTemporalityDelta)
	for i := range n {
		point := sum.DataPoints().AppendEmpty()
		point.Attributes().PutInt("worker", int64(i))
		point.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Now().Add(-time.Minute)))
		point.SetTimestamp(pcommon.NewTimestampFromTime(time.Now().Add(-time.Second)))
		point.SetIntValue(1)
	}
	return batch, sum.DataPoints()
}

func plainSalar(t *testing.T, config string) client {
	return startSalar(t, config).connect("http", http.DefaultClient)
}

// proxy starts a server that stands before Salar and decides what to pass on.
func proxy(t *testing.T, to client, handle func(w http.ResponseWriter, r *http.Request, salar http.Handler)) string {
	target, err := url.Parse(to.url)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handle(w, r, httputil.NewSingleHostReverseProxy(target))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachCompressionArrives(t *testing.T) {
	for compression, encoding := range map[string]string{"zstd": "zstd", "gzip": "gzip", "none": ""} {
		salar := plainSalar(t, "")
		var seen atomic.Value
		endpoint := proxy(t, salar, func(w http.ResponseWriter, r *http.Request, salar http.Handler) {
			seen.Store(r.Header.Get("Content-Encoding"))
			salar.ServeHTTP(w, r)
		})
		batch, _ := jobs(3)
		require.NoError(t, export(t, settings{"endpoint": endpoint + "/", "compression": compression}, batch))
		require.Equal(t, encoding, seen.Load())
		require.Equal(t, "3", salar.value("sum(jobs_total)"))
	}
}

func TestTokenTenantAndTLS(t *testing.T) {
	// An httptest server comes with a certificate for loopback, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	salar := startSalar(t, fmt.Sprintf(`
tls_server_config: {cert: %q, key: %q}
tokens: [{name: all, sha256: "%x", tenant: "*", rights: [write, read]}]
`, certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), sha256.Sum256([]byte("secret")))).
		connect("https", lender.Client())

	batch, _ := jobs(2)
	given := settings{"endpoint": salar.url, "tls": settings{"ca_pem": certificate}, "token": "wrong", "tenant": "acme"}
	given["retry_on_failure"] = settings{"enabled": false}
	err = export(t, given, batch)
	require.ErrorContains(t, err, "401")
	require.False(t, consumererror.IsPermanent(err), "the batch waits for the token to be added")

	given["token"] = "secret"
	require.NoError(t, export(t, given, batch))
	salar.token, salar.tenant = "secret", "acme"
	require.Equal(t, "2", salar.value("sum(jobs_total)"))
	salar.tenant = "default"
	require.Empty(t, salar.value("sum(jobs_total)"))
}

func TestPartialSuccessIsLoggedOnce(t *testing.T) {
	salar := plainSalar(t, "")
	batch, points := jobs(3)
	points.At(1).SetTimestamp(pcommon.NewTimestampFromTime(time.Now().AddDate(1, 0, 0)))
	e, logs := startExporter(t, settings{"endpoint": salar.url})

	require.NoError(t, e.ConsumeMetrics(t.Context(), batch))
	require.Equal(t, "2", salar.value("sum(jobs_total)"))
	require.Equal(t, 1, logs.Len())
	fields := logs.All()[0].ContextMap()
	require.EqualValues(t, 1, fields["refused_points"])
	require.Contains(t, fields["reason"], "jobs")
}

func TestRetriesDoubleNothing(t *testing.T) {
	salar := plainSalar(t, "")
	var attempts atomic.Int32
	endpoint := proxy(t, salar, func(w http.ResponseWriter, r *http.Request, salar http.Handler) {
		switch attempts.Add(1) {
		case 1: // Stored, and the connection breaks before the reply.
			salar.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		case 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			salar.ServeHTTP(w, r)
		}
	})
	batch, _ := jobs(5)
	require.NoError(t, export(t, settings{"endpoint": endpoint}, batch))
	require.EqualValues(t, 4, attempts.Load())
	require.Equal(t, "5", salar.value("sum(jobs_total)"))
}

func TestRetryAfterSetsTheDelay(t *testing.T) {
	err := failure(&http.Response{
		StatusCode: http.StatusServiceUnavailable,
		Header:     http.Header{"Retry-After": {"7"}},
		Request:    httptest.NewRequest(http.MethodPost, "/v1/metrics", nil),
	}, nil)
	require.ErrorContains(t, err, "Throttle (7s)")
	require.False(t, consumererror.IsPermanent(err))
}

func TestBatchPastTheLimitIsSplit(t *testing.T) {
	salar := plainSalar(t, "limits: {request_body: 16KiB}")
	batch, points := jobs(2000)
	batch.MarkReadOnly()
	require.NoError(t, export(t, settings{"endpoint": salar.url}, batch))
	require.Equal(t, "2000", salar.value("sum(jobs_total)"))
	require.Equal(t, 2000, points.Len())
}

func TestPointPastTheLimitSinksNoOther(t *testing.T) {
	salar := plainSalar(t, "limits: {request_body: 16KiB}")
	batch, points := jobs(10)
	points.At(2).Attributes().PutStr("note", strings.Repeat("x", 20_000))
	err := export(t, settings{"endpoint": salar.url}, batch)
	require.ErrorContains(t, err, "413")
	require.ErrorContains(t, err, "limit")
	require.Equal(t, "9", salar.value("sum(jobs_total)"))
}

func TestSignInPageIsNoAcknowledgement(t *testing.T) {
	pages := http.NewServeMux()
	pages.Handle("/redirecting/", http.RedirectHandler("/sign-in", http.StatusFound))
	pages.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") })
	server := httptest.NewServer(pages)
	defer server.Close()

	batch, _ := jobs(1)
	require.ErrorContains(t, export(t, settings{"endpoint": server.URL + "/redirecting"}, batch), "302 Found")
	require.ErrorContains(t, export(t, settings{"endpoint": server.URL}, batch), "does not answer in OTLP")
}

func TestSliceTakesEveryTypeOfPoint(t *testing.T) {
	batch := pmetric.NewMetrics()
	for _, addPoint := range []func(pmetric.Metric){
		func(m pmetric.Metric) { m.SetEmptyGauge().DataPoints().AppendEmpty() },
		func(m pmetric.Metric) { m.SetEmptySum().DataPoints().AppendEmpty() },
		func(m pmetric.Metric) { m.SetEmptyHistogram().DataPoints().AppendEmpty() },
		func(m pmetric.Metric) { m.SetEmptyExponentialHistogram().DataPoints().AppendEmpty() },
		func(m pmetric.Metric) { m.SetEmptySummary().DataPoints().AppendEmpty() },
	} {
		addPoint(batch.ResourceMetrics().AppendEmpty().ScopeMetrics().AppendEmpty().Metrics().AppendEmpty())
	}
	for i, resource := range batch.ResourceMetrics().All() {
		part := slice(batch, i, i+1).ResourceMetrics()
		require.Equal(t, 1, part.Len())
		require.Equal(t, resource, part.At(0))
	}
}
