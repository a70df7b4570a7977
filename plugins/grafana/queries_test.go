package main

import (
	"testing"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/stretchr/testify/require"
)

func ranged(expr string) object  { return object{"expr": expr} }
func instant(expr string) object { return object{"queryType": "instant", "expr": expr} }
func nrql(expr string) object    { return object{"queryType": "nrql", "expr": expr} }

func with(query object, key string, value any) object {
	query[key] = value
	return query
}

type example struct {
	query object
	want  []string
}

func TestNumbersSuitPanelsAndAlerts(t *testing.T) {
	g := startFilled(t)
	for _, e := range []example{
		{ranged(`cpu{host=~"web.*"}`), []string{
			"timeseries-multi Time[3 4 5 6] Value{__name__=cpu, host=web.1, zone=eu}[13 14 15 16]",
			"timeseries-multi Time[3 4 5 6] Value{__name__=cpu, host=webx1}[23 24 25 26]",
		}},
		{with(ranged(`max(count_over_time(cpu[$__interval]))`), "minStep", "2m"), []string{"timeseries-multi Time[2 4 6] Value[2 2 2]"}},
		{instant(`sum by (zone) (sum_over_time(cpu{zone="eu"}[$__range]))`), []string{"numeric-multi Value{zone=eu}[45]"}},
		{instant(`$__interval_ms / 0`), []string{"numeric-multi Value[+Inf]"}},
		{instant(`cpu{host="webx1"}[2m]`), []string{"timeseries-multi Time[5 6] Value{__name__=cpu, host=webx1}[25 26]"}},
		{instant(`latency`), []string{"numeric-multi Value{__name__=latency}[21]"}},

		{nrql(`SELECT min(cpu) FROM Metric; -- not since 1 day ago`), []string{"numeric-multi Value[13]"}},
		{nrql(`SELECT min(cpu) FROM Metric SINCE 5 minutes ago`), []string{"numeric-multi Value[11]"}},
		{nrql(`SELECT max(cpu) FROM Metric WHERE host = 'since'`), []string{"numeric-multi Value[null]"}},
		{nrql(`SELECT min(cpu), max(cpu) AS peak FROM Metric WHERE host LIKE 'web%' FACET host, zone`), []string{
			"numeric-multi Value{__name__=min.cpu, host=webx1}[23]",
			"numeric-multi Value{__name__=peak, host=webx1}[25]",
			"numeric-multi Value{__name__=min.cpu, host=web.1, zone=eu}[13]",
			"numeric-multi Value{__name__=peak, host=web.1, zone=eu}[15]",
		}},
		{nrql(`SELECT max(cpu) FROM Metric FACET CASES (WHERE zone = 'eu' AS 'west', WHERE zone = 'us' AS 'west') OR host`), []string{
			"numeric-multi Value{cases=west}[35]",
			"numeric-multi Value{cases=webx1}[25]",
		}},
		{nrql(`SELECT count(latency) FROM Metric`), []string{"numeric-multi Value[9]"}},
		{nrql(`SELECT average(cpu) FROM Metric FACET zone TIMESERIES $__interval`), []string{
			"timeseries-multi Time[4 5 6] Value{zone=us}[33 34 35]",
			"timeseries-multi Time[4 5 6] Value{zone=eu}[13 14 15]",
		}},
		{nrql(`SELECT min(cpu) FROM Metric TIMESERIES 1 minute COMPARE WITH 4 minutes ago`), []string{
			"timeseries-multi Time[4 5 6] Value{comparison=current}[13 14 15]",
			"timeseries-multi Time[4 5 6] Value{comparison=previous}[null 10 11]",
		}},
		{nrql(`SELECT min(cpu) FROM Metric COMPARE WITH 3 minutes ago`), []string{
			"numeric-multi Value{comparison=current}[13]",
			"numeric-multi Value{comparison=previous}[10]",
		}},
		{with(nrql(`SELECT min(cpu) FROM Metric TIMESERIES $__interval`), "minStep", "1h"), []string{"timeseries-multi Time[6] Value[13]"}},
	} {
		require.Equal(t, e.want, describe(g.frames(t, e.query)), e.query)
		// An alert gets numbers even from a query that a panel shows as a table.
		frames := g.alerting().frames(t, with(e.query, "table", true))
		require.Equal(t, e.want, describe(frames), e.query)
		requireAlertable(t, frames)
	}
}

func TestNativeHistograms(t *testing.T) {
	g := startFilled(t)
	query := with(ranged("latency"), "minStep", "3m")
	require.Equal(t, []string{"heatmap-cells xMax[3 3 6 6] yMin{__name__=latency}[1 2 1 2] yMax[2 4 2 4] count[4 8 7 14]"},
		describe(g.frames(t, query)))

	expression := g
	expression.headers = map[string]string{"http_X-Grafana-From-Expr": "true"}
	for _, g := range []grafana{g.alerting(), expression} {
		frames := g.frames(t, query)
		require.Equal(t, []string{"timeseries-multi Time[3 6] Value{__name__=latency}[12 21]"}, describe(frames))
		requireAlertable(t, frames)
	}
}

func TestTables(t *testing.T) {
	g := startFilled(t)
	for _, e := range []example{
		{with(instant(`sort(cpu{host=~"web.*"} + 0)`), "table", true), []string{"Time[6 6] host[web.1 webx1] zone[eu ] Value[16 26]"}},
		{instant(`"text"`), []string{"Value[text]"}},
		{with(nrql(`SELECT max(cpu) FROM Metric FACET zone TIMESERIES 3 minutes`), "table", true), []string{"zone[us eu] begin[3 3] end[6 6] max.cpu[35 15]"}},
		{nrql(`SELECT uniques(zone) FROM Metric`), []string{"uniques.zone[eu us]"}},
		{nrql(`SELECT uniques(host), max(cpu) FROM Metric WHERE zone = 'eu'`), []string{`uniques.host[["web.1"]] max.cpu[15]`}},
		{nrql(`SELECT cpu, zone FROM Metric WHERE zone = 'eu' LIMIT 2`), []string{"timestamp[5 4] cpu[15 14] zone[eu eu]"}},
	} {
		require.Equal(t, e.want, describe(g.frames(t, e.query)), e.query)
	}
}

func TestLegendsStepsAndNotices(t *testing.T) {
	g := startFilled(t)
	for legend, query := range map[string]object{
		`cpu{host="webx1"}`: ranged(`cpu{host="webx1"}`),
		"web.1 in eu":       with(ranged(`cpu{zone="eu"}`), "legendFormat", "{{host}} in {{ zone }}{{absent}}"),
		"max.cpu":           nrql(`SELECT max(cpu) FROM Metric TIMESERIES 1 minute`),
		"eu, web.1":         nrql(`SELECT max(cpu) FROM Metric WHERE zone = 'eu' FACET zone, host TIMESERIES 1 minute`),
	} {
		fields := g.frames(t, query)[0].Fields
		require.Equal(t, legend, fields[1].Config.DisplayNameFromDS)
		require.EqualValues(t, 60_000, fields[0].Config.Interval)
	}

	meta := g.frames(t, ranged(`quantile(2, rate(cpu[$__rate_interval]))`))[0].Meta
	require.Equal(t, `quantile(2, rate(cpu[1m15s]))`, meta.ExecutedQueryString)
	require.Contains(t, meta.Notices[0].Text, "between 0 and 1")

	nothing := g.alerting().frames(t, nrql(`SELECT max(absent) FROM Metric FACET absent`))
	require.Equal(t, []string{""}, describe(nothing))
	require.Contains(t, nothing[0].Meta.Notices[0].Text, "absent")
}

func TestVariableValuesStayText(t *testing.T) {
	g := startFilled(t)
	variables := map[string][]string{"$one": {awkward}, "${many}": {"web.1", awkward}}
	for _, e := range []example{
		{instant(`sum(cpu{host="$one"})`), []string{"numeric-multi Value[36]"}},
		{instant(`sum(cpu{host='$one'})`), []string{"numeric-multi Value[36]"}},
		{instant(`sum(cpu{host=~"${many}"})`), []string{"numeric-multi Value[52]"}},
		{instant("sum(cpu{host!~`${many}`})"), []string{"numeric-multi Value[26]"}},
		{nrql(`SELECT count(cpu) FROM Metric WHERE host = '$one'`), []string{"numeric-multi Value[3]"}},
		{nrql(`SELECT count(cpu) FROM Metric WHERE host IN ('${many}')`), []string{"numeric-multi Value[6]"}},
		{nrql(`SELECT count(cpu) FROM Metric WHERE host RLIKE '${many}'`), []string{"numeric-multi Value[6]"}},
		{object{"queryType": "labelValues", "label": "zone", "expr": `{host="$one"}`}, []string{"text[us]"}},
	} {
		require.Equal(t, e.want, describe(g.frames(t, with(e.query, "variables", variables))), e.query)
	}
}

func TestVariableOptions(t *testing.T) {
	g := startFilled(t)
	for _, e := range []example{
		{object{"queryType": "labelValues", "label": "__name__"}, []string{"cpu", "latency"}},
		{object{"queryType": "labelValues", "label": "host"}, []string{awkward, "web.1", "webx1"}},
		{object{"queryType": "labelValues", "label": "../a b?"}, []string{}},
		{object{"queryType": "labelNames", "expr": `cpu{host="webx1"}`}, []string{"__name__", "host"}},
		{object{"queryType": "nrqlValues", "expr": `SELECT uniques(zone) FROM Metric`}, []string{"eu", "us"}},
		{object{"queryType": "nrqlValues", "expr": `SELECT max(cpu) FROM Metric FACET zone, host`}, []string{"us", "eu"}},
		{object{"queryType": "nrqlValues", "expr": `SELECT zone FROM Metric WHERE zone = 'eu'`}, []string{"eu"}},
	} {
		field := g.frames(t, e.query)[0].Fields[0]
		require.Equal(t, "text", field.Name)
		require.Equal(t, e.want, cells(field), e.query)
	}
}

func TestEachQueryFailsAlone(t *testing.T) {
	g := startFilled(t).alerting()
	for _, c := range []struct {
		query   object
		status  backend.Status
		message string
	}{
		{ranged(`sum(cpu`), 400, "parse error"},
		{instant(`cpu + on () cpu`), 422, "duplicate series"},
		{nrql(`SELECT max(cpu FROM Metric`), 400, "line 1, column 16"},
		{nrql(``), 400, "SELECT"},
		{nrql(`SELECT latest(host) FROM Metric`), 400, `"latest.host" is not a number`},
		{nrql(`SELECT cpu FROM Metric`), 400, "lists points"},
		{with(ranged(`cpu`), "minStep", "soon"), 400, "minimum step"},
		{with(ranged(`$v`), "variables", object{"$v": []string{awkward}}), 400, "put the variable in quotes"},
		{object{"queryType": "labelValues"}, 400, "name the label"},
		{object{"queryType": "sql"}, 400, "unknown query type"},
		{object{"expr": 1}, 400, "read the query"},
	} {
		responses := g.ask(t, c.query, instant("1"))
		require.ErrorContains(t, responses["A"].Error, c.message)
		require.Equal(t, c.status, responses["A"].Status, c.query)
		require.Equal(t, []string{"numeric-multi Value[1]"}, describe(responses["B"].Frames))
	}
}
