package server

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/server/access"
)

func TestReloadIsAllOrNothing(t *testing.T) {
	var oldKeys, newKeys keyring
	old, next := oldKeys.add(t, access.AllTenants, access.Write, access.Read), newKeys.add(t, access.AllTenants, access.Write, access.Read)
	f := start(t, oldKeys.yaml)
	wide := timeSeries("m a=1 b=2 c=3", past(), 1)
	changes := newKeys.yaml + "limits: {labels_per_series: 2, query_steps: 5}\n"

	for _, fault := range []string{"retension: 1d", "rules: {default: {rule_files: [missing.yaml]}}", "retention_rules: [{selector: '{', retention: 1d}]"} {
		f.configure(changes + fault)
		require.Error(t, f.Reload(), fault)
		f.write(wide, "Api-Key", old)
		f.expect(f.send(wide, "Api-Key", next), http.StatusUnauthorized, "not known")
		f.expect(f.get("/metrics", "Api-Key", old), http.StatusOK, "salar_config_last_reload_successful 0")
	}

	f.writeFile("rules.yaml", "groups: [{name: totals, rules: [{record: 'm:sum', expr: 'sum(m)'}]}]")
	f.configure(changes + "rules: {default: {rule_files: [rules.yaml]}}")
	require.NoError(t, f.Reload())
	f.expect(f.send(wide, "Api-Key", old), http.StatusUnauthorized, "not known")
	f.expect(f.send(timeSeries("n a=1 b=2 c=3", past(), 1), "Api-Key", next), http.StatusBadRequest, "limit")
	f.expect(f.get("/api/v1/rules", "Api-Key", next), http.StatusOK, "m:sum")
	require.Contains(t, f.log.String(), `only after a restart" keys=limits.query_steps`)
}

func TestAnEmptiedFileDoesNotOpenTheServer(t *testing.T) {
	var keys keyring
	keys.add(t, "acme", access.Read)
	f := start(t, keys.yaml)
	f.configure("")
	require.ErrorContains(t, f.Reload(), "no tokens any more")
	f.expect(f.get("/api/v1/labels"), http.StatusUnauthorized, "token")
	f.configure("no_auth: true")
	require.NoError(t, f.Reload())
	f.expect(f.get("/api/v1/labels"), http.StatusOK, "")
}

func TestEachLimitReachesWhatItBounds(t *testing.T) {
	query := func(text string) func(*fixture) answer {
		return func(f *fixture) answer {
			return f.get("/api/v1/query_range?start=0&end=10&step=1&query=" + url.QueryEscape(text))
		}
	}
	write := func(first, second string, headers ...string) func(*fixture) answer {
		return func(f *fixture) answer {
			f.write(timeSeries(first, time.Now(), 1))
			return f.send(timeSeries(second, time.Now(), 1), headers...)
		}
	}
	for setting, exceed := range map[string]func(*fixture) answer{
		"request_body: 40":     write("m", "m label=longer_than_the_body_may_be"),
		"labels_per_series: 2": write("m a=1", "m a=1 b=2"),
		"label_name: 8":        write("m a=1", "m ninebytes=1"),
		"label_value: 8":       write("m a=1", "m a=ninebytes"),
		"series: 1":            write("m", "n", tenant.Header, "other"),
		"series_per_tenant: 1": write("m", "n"),
		"series_per_metric: 1": write("m a=1", "m a=2"),
		"tenants: 1":           write("m", "m", tenant.Header, "other"),
		"query_text: 4":        query("1 + 1"),
		"query_nesting: 2":     query("((((1))))"),
		"query_steps: 5":       query("1"),
		"query_memory: 16": func(f *fixture) answer {
			f.write(timeSeries("m", time.Unix(1, 0), 1))
			return query("m")(f)
		},
	} {
		t.Run(setting, func(t *testing.T) {
			require.Less(t, exceed(start(t, "")).status, 300)
			refusal := exceed(start(t, "limits: {"+setting+"}"))
			require.Equal(t, 4, refusal.status/100, refusal.body)
			require.Contains(t, refusal.body, "limit")
		})
	}
}

func TestRetentionReachesTheStore(t *testing.T) {
	f := start(t, "retention: 7d\nretention_rules: [{tenant: audit, selector: '{job=\"billing\"}', retention: 30d}]")
	f.write(timeSeries("m job=billing", time.Now().AddDate(0, 0, -20), 1), tenant.Header, "audit")
	f.expect(f.send(timeSeries("m job=billing", time.Now().AddDate(0, 0, -40), 1), tenant.Header, "audit"), http.StatusBadRequest, "retention")
}

func TestResourceAttributesCanBeDropped(t *testing.T) {
	f := start(t, "otlp: {drop_resource_attributes: [host.id]}")
	f.export(sumPoint{to: 1, value: 1, resource: map[string]any{"host.id": "1", "host.name": "a", "process.command_line": "secret"}})
	labels := f.get("/api/v1/labels").body
	require.NotContains(t, labels, "process_command_line")
	require.Contains(t, labels, "host_name")
	require.NotContains(t, labels, "host_id")

	f.configure("otlp: {keep_command_lines: true}")
	require.NoError(t, f.Reload())
	f.export(sumPoint{to: 1, value: 1, resource: map[string]any{"process.command_line": "wanted"}})
	require.Contains(t, f.get("/api/v1/labels").body, "process_command_line")
}
