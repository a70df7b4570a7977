package server

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/rules"
)

// sendFleet writes the same samples for each of some instances, enough of which reach every node.
func (f *fixture) sendFleet(first, count int, at time.Time, values ...float64) answer {
	var request prompb.WriteRequest
	for i := range count {
		request.Timeseries = append(request.Timeseries, timeSeries(fmt.Sprint("m instance=", first+i), at, values...))
	}
	return f.sendSnappy(&request)
}

// own returns the value of one of the server's own metrics that has no labels.
func (f *fixture) own(name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(f.get("/metrics").body)
	require.NotNil(f.t, match, name)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(f.t, err)
	return value
}

func (f *fixture) deleteSeries(selector string) {
	f.expect(f.do(http.MethodPost, "/api/v1/admin/tsdb/delete_series?match[]="+url.QueryEscape(selector), nil), http.StatusNoContent, "")
}

func TestLateWritesAndDeletionsReachEveryNodesCache(t *testing.T) {
	nodes := startNodes(t, 3, newEngine(t))
	reader := nodes[0]
	ends := func() [2]model.SampleValue {
		var data struct{ Result model.Matrix }
		reader.data(reader.get(fmt.Sprintf("/api/v1/query_range?query=sum(m)&step=60&start=%d&end=%d", past().Unix(), minute(past(), 99).Unix())), &data)
		require.Len(t, data.Result, 1)
		require.Len(t, data.Result[0].Values, 100)
		return [2]model.SampleValue{data.Result[0].Values[0].Value, data.Result[0].Values[99].Value}
	}
	expect := func(first, last model.SampleValue) {
		t.Helper()
		require.Equal(t, [2]model.SampleValue{first, last}, ends())
		cached := reader.own("salar_promql_cached_steps_total")
		require.Equal(t, [2]model.SampleValue{first, last}, ends())
		require.Greater(t, reader.own("salar_promql_cached_steps_total"), cached)
	}
	nodes[1].expect(nodes[1].sendFleet(0, 40, past(), slices.Repeat([]float64{1}, 100)...), http.StatusNoContent, "")
	expect(40, 40)
	for i := range 8 { // One series at a time, so that some are not the reader's own.
		nodes[2].expect(nodes[2].sendFleet(i, 1, past(), 2), http.StatusNoContent, "")
		expect(model.SampleValue(41+i), 40)
	}
	nodes[2].flush()
	nodes[1].deleteSeries(`m{instance=~"3."}`)
	expect(38, 30)

	nodes[1].stop()
	nodes[2].expect(nodes[2].sendFleet(0, 30, past(), 3), http.StatusNoContent, "")
	expect(90, 30)
}

func TestFlushEmptiesEveryNodesHead(t *testing.T) {
	nodes := startNodes(t, 2, newEngine(t))
	nodes[0].expect(nodes[0].sendFleet(0, 40, past(), 1), http.StatusNoContent, "")
	require.NotZero(t, nodes[1].own("salar_store_head_bytes"))
	nodes[0].flush()
	require.Zero(t, nodes[1].own("salar_store_head_bytes"))
}

func TestATenantsLimitCountsEveryNodesSeries(t *testing.T) {
	nodes := startNodes(t, 3, newEngine(t)+"limits: {series_per_tenant: 50}")
	now := time.Now()
	nodes[0].expect(nodes[0].sendFleet(0, 40, now, 1), http.StatusNoContent, "")
	nodes[1].expect(nodes[1].sendFleet(40, 40, now, 1), http.StatusBadRequest, "limit of 50 active series for a tenant")
	require.Equal(t, "50", nodes[2].values("count(m)", now))
	nodes[2].expect(nodes[2].sendFleet(0, 40, now, 2), http.StatusNoContent, "")
}

func TestEachRuleGroupRunsOnOneNodeAndKeepsItsAlerts(t *testing.T) {
	const groups = 12
	file := "groups:\n"
	for i := range groups {
		file += fmt.Sprintf("- {name: g%02[1]d, interval: 250ms, rules: [{record: r%[1]d, expr: sum(m)}, {alert: A%[1]d, expr: sum(m) > 0, for: 5m}]}\n", i)
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	nodes := startNodes(t, 3, newEngine(t)+fmt.Sprintf("rules: {default: {rule_files: [%q]}}", path))
	nodes[0].expect(nodes[0].sendFleet(0, 40, time.Now(), 1), http.StatusNoContent, "")
	activeSince := func(f *fixture) map[string]int64 {
		var data struct{ Alerts []rules.AlertStatus }
		f.data(f.get("/api/v1/alerts"), &data)
		since := map[string]int64{}
		for _, alert := range data.Alerts {
			since[alert.Labels.Get("alertname")] = alert.ActiveAt.Unix()
		}
		require.Len(t, data.Alerts, len(since), "no alert is listed twice")
		return since
	}
	nodes[0].eventually("every rule has run", func() bool {
		return nodes[0].values(`count(ALERTS_FOR_STATE) + count({__name__=~"r.+"} == 40)`, time.Now()) == fmt.Sprint(2*groups)
	})
	before := activeSince(nodes[0])
	require.Len(t, before, groups)

	settled := time.Now()
	runners := func() (count int) {
		for _, f := range nodes {
			for _, group := range f.rules.Groups("default") {
				if group.GetLastEvaluation().After(settled) {
					count++
				}
			}
		}
		return count
	}
	nodes[0].eventually("a second passes, which a restarted `for` would show", func() bool { return runners() >= groups && time.Since(settled) > time.Second })
	require.Equal(t, groups, runners())
	for _, f := range nodes {
		var data struct{ Groups []rules.GroupStatus }
		f.data(f.get("/api/v1/rules"), &data)
		require.Len(t, data.Groups, groups)
		for i, group := range data.Groups {
			require.Equal(t, []any{fmt.Sprintf("g%02d", i), "pending"}, []any{group.Name, group.Rules[1].State})
		}
	}

	nodes[0].stop()
	require.Equal(t, before, activeSince(nodes[1]), "at once, before any evaluation")
	nodes[1].stop()
	nodes, settled = nodes[2:], time.Now()
	nodes[0].eventually("the last node runs every group", func() bool { return runners() == groups })
	require.Equal(t, before, activeSince(nodes[0]))
}

func TestAClustersOutageDoesNotCountTowardsFor(t *testing.T) {
	yaml := newEngine(t)
	f := start(t, yaml)
	down := time.Now().Add(-20 * time.Minute).Truncate(time.Second)
	f.write(timeSeries("ALERTS_FOR_STATE alertname=Fired", down, float64(down.Add(-2*time.Hour).Unix())))
	f.write(timeSeries("ALERTS_FOR_STATE alertname=Waiting", down, float64(down.Add(-45*time.Minute).Unix())))
	f.writeFile("rules.yaml", "groups: [{name: g, interval: 100ms, rules: [{alert: Fired, expr: vector(1), for: 1h}, {alert: Waiting, expr: vector(1), for: 1h}]}]")
	f.configure(yaml + "rules: {default: {rule_files: [rules.yaml]}}")
	require.NoError(t, f.Reload())
	f.eventually("the group has run a few times", func() bool { return f.values("count(count_over_time(ALERTS[1m]) > 3)", time.Now()) == "2" })

	var data struct{ Alerts []rules.AlertStatus }
	f.data(f.get("/api/v1/alerts"), &data)
	require.Len(t, data.Alerts, 2)
	require.Equal(t, []string{"firing", "pending"}, []string{data.Alerts[0].State, data.Alerts[1].State})
	require.WithinDuration(t, time.Now().Add(-45*time.Minute), data.Alerts[1].ActiveAt, 2*patience)
}
