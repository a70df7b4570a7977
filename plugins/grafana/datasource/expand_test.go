package datasource

import (
	"testing"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/stretchr/testify/require"
)

func hourQuery(t *testing.T, expr string) *query {
	q, err := newQuery(backend.DataQuery{
		JSON: []byte("{}"), Interval: time.Minute,
		TimeRange: backend.TimeRange{From: time.Unix(3600, 0), To: time.Unix(7200, 0)},
	}, 30*time.Second, false)
	require.NoError(t, err)
	q.Expr = expr
	q.Variables = map[string][]string{
		"$one": {"a.b"}, "${one}": {"a.b"}, "$many": {"a.b", "c"}, "$none": {}, "$quotes": {`'"\`},
		"$macro": {"$__interval $one"}, "$minus": {"-1"}, "$window": {"5 minutes"}, "$__interval": {"ignored"},
	}
	return q
}

func TestExpand(t *testing.T) {
	for l, cases := range map[*language]map[string]string{
		promQL: {
			`m[$__interval] m[${__rate_interval}] m[$__range]`:       `m[1m] m[2m] m[1h]`,
			`$__interval_ms $__range_s $__range_ms $__from $__to`:    `60000 3600 3600000 3600000 7200000`,
			`{a="$one", b="x${one}y", c=~"$one", d!~ "$many.*"}`:     `{a="a.b", b="xa.by", c=~"(?:a\\.b)", d!~ "(?:a\\.b|c).*"}`,
			`{a="$quotes", b='$quotes', c=~"$none"}`:                 `{a="'\"\\", b='\'"\\', c=~"(?:)"}`,
			"{a=~`$many`}":                                           "{a=~`(?:a\\.b|c)`}",
			`sum by ($many) (m{a="$macro"})`:                         `sum by (a.b, c) (m{a="$__interval $one"})`,
			`label_replace(m, "a", "$1 $oneself", "b", "\\$one(.)")`: `label_replace(m, "a", "$1 $oneself", "b", "\\a.b(.)")`,
			"m # it's $quotes\n+ $one # end":                         "m # it's $quotes\n+ a.b # end",
		},
		nrql: {
			`TIMESERIES $__interval SLIDE BY $window`:  `TIMESERIES 60000 milliseconds SLIDE BY 5 minutes`,
			`a IN ('$many') AND b = 'it''s $quotes'`:   `a IN ('a.b', 'c') AND b = 'it''s \'"\\'`,
			`a rlike '$many' OR a RLIKE r'$many'`:      `a rlike '(?:a\\.b|c)' OR a RLIKE r'(?:a\.b|c)'`,
			"FACET `$macro`, $one":                     "FACET `$__interval $one`, a.b",
			`1 -$minus /* it's */ '$one' -- $quotes `:  `1 - -1 /* it's */ 'a.b' -- $quotes `,
			`a = 'http://x/$one' OR'$quotes' // $many`: `a = 'http://x/a.b' OR'\'"\\' // $many`,
		},
	} {
		for expr, want := range cases {
			got, err := hourQuery(t, expr).expand(l)
			require.NoError(t, err, expr)
			require.Equal(t, want, got)
		}
	}
}

func TestValueThatCannotStayTextIsRefused(t *testing.T) {
	for _, c := range []struct {
		language      *language
		expr, message string
	}{
		{promQL, `{a="$many"}`, "$many has several values"},
		{promQL, `{a='$many'}`, "$many has several values"},
		{promQL, `rate($quotes)`, "put the variable in quotes"},
		{nrql, `a LIKE '$many%'`, "$many has several values"},
		{nrql, `a = r'$quotes'`, "$quotes holds '"},
		{nrql, `a = $macro`, "put the variable in quotes"},
	} {
		_, err := hourQuery(t, c.expr).expand(c.language)
		require.ErrorContains(t, err, c.message, c.expr)
	}
}

func TestStep(t *testing.T) {
	for name, c := range map[string]struct {
		json             string
		length, interval time.Duration
		points           int64
		want             time.Duration
	}{
		"Grafana's interval":       {"{}", time.Hour, time.Minute, 50, time.Minute},
		"the scrape interval":      {"{}", time.Hour, time.Second, 43200, 15 * time.Second},
		"the query's own minimum":  {`{"minStep":"2s"}`, time.Hour, time.Second, 43200, 2 * time.Second},
		"the most that is allowed": {"{}", 110_000 * time.Minute, time.Second, 43200, 601 * time.Second},
		"a narrow panel":           {"{}", 200 * time.Minute, 0, 100, 61 * time.Second},
	} {
		q, err := newQuery(backend.DataQuery{
			JSON: []byte(c.json), Interval: c.interval, MaxDataPoints: c.points,
			TimeRange: backend.TimeRange{From: time.Unix(0, 0), To: time.Unix(0, 0).Add(c.length)},
		}, 15*time.Second, false)
		require.NoError(t, err)
		require.Equal(t, c.want, q.step, name)
	}
}
