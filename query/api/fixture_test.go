package api_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	promclient "github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/api"
	"github.com/salar/salar/query/nrql"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/rules"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// epoch is the time of the first sample, in seconds. Samples are a minute apart.
const epoch = 1_700_000_000

func minute(n int) time.Time { return time.Unix(epoch+60*int64(n), 0) }

// fixture is the API on a real store, as one tenant sees it.
type fixture struct {
	t        testing.TB
	tenant   string
	store    *series.Store
	executor *scan.Executor
	engine   *promql.Engine
	rules    *rules.Manager
	metrics  *prometheus.Registry
	mux      *http.ServeMux
	root     string
}

func newFixture(t testing.TB) *fixture { return newLimitedFixture(t, scan.Options{}, 0) }

func newLimitedFixture(t testing.TB, memory scan.Options, timeout time.Duration) *fixture {
	f := &fixture{
		t: t, tenant: tenant.Default, store: seriestest.New(t), executor: scan.NewExecutor(memory),
		metrics: prometheus.NewRegistry(), mux: http.NewServeMux(),
	}
	f.engine = promql.NewEngine(scan.Local(f.store), f.executor, promql.Options{})
	f.rules = rules.New(rules.Options{PromQL: f.engine})
	routes := api.New(api.Options{
		Store: scan.Local(f.store), Executor: f.executor, PromQL: f.engine, NRQL: nrql.NewEngine(scan.Local(f.store), f.executor, nrql.Options{}),
		Rules: f.rules, Timeout: timeout, Version: "1.2.3", Registerer: f.metrics,
	}).Routes()
	for _, route := range routes {
		f.mux.HandleFunc(route.Method+" /{tenant}"+route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			route.Handler.ServeHTTP(w, r.WithContext(tenant.NewContext(r.Context(), r.PathValue("tenant"))))
		})
	}
	server := httptest.NewServer(f.mux)
	f.root = server.URL
	t.Cleanup(func() {
		server.Close()
		f.rules.Close()
		f.engine.Close()
		require.Zero(t, f.executor.Reserved(), "a request kept its memory")
	})
	return f
}

func (f *fixture) as(tenant string) *fixture {
	other := *f
	other.tenant = tenant
	return &other
}

func (f *fixture) url(path string) string { return f.root + "/" + f.tenant + "/api/v1/" + path }

func (f *fixture) client() v1.API {
	client, err := promclient.NewClient(promclient.Config{Address: f.root + "/" + f.tenant})
	require.NoError(f.t, err)
	return v1.NewAPI(client)
}

func (f *fixture) labels(text string) labels.Labels {
	matchers, err := f.engine.ParseSelector(text)
	require.NoError(f.t, err)
	set := labels.NewBuilder(labels.EmptyLabels())
	for _, m := range matchers {
		set.Set(m.Name, m.Value)
	}
	return set.Labels()
}

func (f *fixture) commit(add func(storage.AppenderV2) error) {
	appender := f.engine.Storage().AppenderV2(tenant.NewContext(f.t.Context(), f.tenant))
	require.NoError(f.t, add(appender))
	require.NoError(f.t, appender.Commit())
}

func appendFloats(appender storage.AppenderV2, set labels.Labels, values []float64) error {
	for i, v := range values {
		if _, err := appender.Append(0, set, 0, minute(i).UnixMilli(), v, nil, nil, storage.AOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (f *fixture) write(name string, values ...float64) {
	f.commit(func(a storage.AppenderV2) error { return appendFloats(a, f.labels(name), values) })
}

// writeFleet writes the series fleet{instance="0"} and onwards, each rising by a seventh a minute.
func (f *fixture) writeFleet(count, samples int) {
	f.commit(func(a storage.AppenderV2) error {
		values := make([]float64, samples)
		for i := range count {
			for j := range values {
				values[j] = float64(i+j) / 7
			}
			if err := appendFloats(a, labels.FromStrings("__name__", "fleet", "instance", strconv.Itoa(i)), values); err != nil {
				return err
			}
		}
		return nil
	})
}

// form makes parameters of names and values.
func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Add(pairs[i], pairs[i+1])
	}
	return values.Encode()
}

func (f *fixture) get(path string, pairs ...string) (int, string) {
	return f.read(http.Get(f.url(path) + "?" + form(pairs...)))
}

func (f *fixture) post(path string, pairs ...string) (int, string) {
	return f.read(http.Post(f.url(path), "application/x-www-form-urlencoded", strings.NewReader(form(pairs...))))
}

func (f *fixture) read(resp *http.Response, err error) (int, string) {
	require.NoError(f.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(f.t, err)
	return resp.StatusCode, string(body)
}

// data returns the data of a successful reply, and whatever follows it in the envelope.
func (f *fixture) data(path string, pairs ...string) string {
	f.t.Helper()
	status, body := f.get(path, pairs...)
	require.Equal(f.t, http.StatusOK, status, body)
	data, ok := strings.CutPrefix(body, `{"status":"success","data":`)
	require.True(f.t, ok, body)
	return strings.TrimSuffix(data, "}")
}
