package api_test

import (
	"net/http"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/metadata"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
)

func (f *fixture) writeRequests() {
	f.write(`up{job="web",instance="b"}`, 1)
	f.write(`up{job="db",instance="a","k8s.pod"="p"}`, 1)
	f.commit(func(a storage.AppenderV2) error {
		_, err := a.Append(0, f.labels(`requests_total{job="web"}`), 0, minute(0).UnixMilli(), 7, nil, nil, storage.AOptions{
			Metadata:  metadata.Metadata{Type: model.MetricTypeCounter, Help: "Requests served."},
			Exemplars: []exemplar.Exemplar{{Labels: labels.FromStrings("trace_id", "abc"), Value: 0.5, Ts: minute(0).UnixMilli() - 250, HasTs: true}},
		})
		return err
	})
}

func TestLookups(t *testing.T) {
	f := newFixture(t)
	f.writeRequests()
	const truncated = `,"warnings":["results truncated due to limit"]`
	for _, state := range []string{"head", "flushed"} {
		for _, tc := range []struct {
			path   string
			params []string
			want   string
		}{
			{"labels", nil, `["__name__","instance","job","k8s.pod"]`},
			{"labels", []string{"match[]", "requests_total"}, `["__name__","job"]`},
			{"labels", []string{"limit", "1"}, `["__name__"]` + truncated},
			{"labels", []string{"end", "1600000000"}, `[]`},
			{"label/job/values", []string{"start", "-292273086-05-16T16:47:06Z", "end", "292277025-08-18T07:12:54.999999999Z"}, `["db","web"]`},
			{"label/job/values", []string{"limit", "2"}, `["db","web"]`},
			{"label/__name__/values", []string{"match[]", `{job="db"}`, "match[]", `{__name__=~"r.*"}`}, `["requests_total","up"]`},
			{"label/U__k8s_2e_pod/values", nil, `["p"]`},
			{"label/k8s.pod/values", nil, `["p"]`},
			{"label/none/values", nil, `[]`},
			{
				"series", []string{"match[]", `{job="web"}`, "match[]", `up{instance="b"}`},
				`[{"__name__":"requests_total","job":"web"},{"__name__":"up","instance":"b","job":"web"}]`,
			},
			{"series", []string{"match[]", "up", "start", "1800000000"}, `[]`},
			{"metadata", nil, `{"requests_total":[{"type":"counter","unit":"","help":"Requests served."}]}`},
			{"metadata", []string{"metric", "none"}, `{}`},
			{"metadata", []string{"limit", "0"}, `{}`},
			{
				"query_exemplars", []string{"query", "rate(requests_total[5m]) / up"},
				`[{"seriesLabels":{"__name__":"requests_total","job":"web"},"exemplars":[{"labels":{"trace_id":"abc"},"value":"0.5","timestamp":1699999999.750}]}]`,
			},
			// Grafana probes for exemplars with times in milliseconds.
			{"query_exemplars", []string{"query", "test", "start", "1700000000000", "end", "1700001800000"}, `[]`},
		} {
			require.Equal(t, tc.want, f.data(tc.path, tc.params...), "%s: %s %s", state, tc.path, tc.params)
		}
		sets, warnings, _, err := f.client().Series(t.Context(), []string{`{__name__!=""}`}, time.Time{}, time.Time{}, v1.WithLimit(2))
		require.NoError(t, err)
		require.Len(t, sets, 2)
		require.Len(t, warnings, 1)
		require.NoError(t, f.store.Flush(t.Context()))
	}
}

func TestStatus(t *testing.T) {
	f := newFixture(t)
	f.writeRequests()
	counts, err := f.client().TSDB(t.Context(), v1.WithLimit(1))
	require.NoError(t, err)
	require.Equal(t, 3, counts.HeadStats.NumSeries)
	require.Equal(t, []v1.Stat{{Name: "up", Value: 2}}, counts.SeriesCountByMetricName)

	build, err := f.client().Buildinfo(t.Context())
	require.NoError(t, err)
	require.Equal(t, "3.16.0", build.Version)
	require.Contains(t, f.data("status/buildinfo"), `"salarVersion":"1.2.3"`)
	require.NotContains(t, f.data("status/buildinfo"), "features")
}

func TestATenantSeesAndDeletesNothingOfAnother(t *testing.T) {
	f := newFixture(t)
	f.writeRequests()
	other := f.as("other")
	for path, want := range map[string]string{
		"query": `{"resultType":"vector","result":[]}`, "series": "[]", "labels": "[]", "label/job/values": "[]",
		"metadata": "{}", "query_exemplars": "[]",
	} {
		params := []string{"query", "requests_total", "time", "1700000000", "match[]", "requests_total"}
		require.NotEqual(t, want, f.data(path, params...), path)
		require.Equal(t, want, other.data(path, params...), path)
	}
	require.NotContains(t, other.data("status/tsdb"), "requests_total")
	require.NoError(t, other.client().DeleteSeries(t.Context(), []string{"requests_total"}, time.Time{}, time.Time{}))
	require.Contains(t, f.data("query", "query", "requests_total", "time", "1700000000"), `"7"`)
}

func TestDeletionShowsAtOnce(t *testing.T) {
	f := newFixture(t)
	f.write(`m{job="a"}`, 1, 2, 4, 8)
	f.write(`m{job="b"}`, 16, 32, 64, 128)
	total := func() string {
		return f.data("query_range", "query", "sum(sum_over_time(m[1h]))", "start", "1700000180", "end", "1700000180", "step", "60")
	}
	for _, refused := range [][]string{
		nil, {"match[]", "{}"}, {"match[]", `{job=~".*"}`}, {"match[]", "m", "match[]", "("},
		{"match[]", "m", "start", "yesterday"}, {"match[]", "m", "start", "2", "end", "1"},
	} {
		status, body := f.post("admin/tsdb/delete_series", refused...)
		require.Equal(t, http.StatusBadRequest, status, body)
	}
	require.Contains(t, total(), `"255"`)

	status, body := f.post("admin/tsdb/delete_series", "match[]", `m{job="a"}`, "start", "1700000060", "end", "1700000120")
	require.Equal(t, http.StatusNoContent, status, body)
	require.Contains(t, total(), `"249"`)
	require.NoError(t, f.client().DeleteSeries(t.Context(), []string{`{job="b"}`}, time.Time{}, time.Time{}))
	require.Contains(t, total(), `"9"`)
	require.Equal(t, `["a"]`, f.data("label/job/values"))
}

func TestLookupsAreBounded(t *testing.T) {
	f := newLimitedFixture(t, scan.Options{QueryMemory: 16 << 10}, 0)
	f.writeFleet(2000, 1)
	hurried := newLimitedFixture(t, scan.Options{}, time.Nanosecond)
	for _, path := range []string{"series", "label/instance/values"} {
		status, body := f.get(path, "match[]", "fleet")
		requireFailure(t, status, body, http.StatusUnprocessableEntity, "execution", "limit on query memory (16 KiB)")

		status, body = hurried.get(path, "match[]", "fleet")
		requireFailure(t, status, body, http.StatusServiceUnavailable, "timeout", "limit on query time")
	}
	require.Contains(t, f.data("label/instance/values", "match[]", "fleet", "limit", "10"), "truncated")
}
