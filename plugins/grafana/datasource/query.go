package datasource

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/prometheus/common/model"
)

// The values of a query's queryType. The last three list the options of a template variable.
const (
	rangeKind       = "range"
	instantKind     = "instant"
	nrqlKind        = "nrql"
	labelNamesKind  = "labelNames"
	labelValuesKind = "labelValues"
	nrqlValuesKind  = "nrqlValues"
)

// maxSteps is well within the server's default limit, and more than any screen shows.
const maxSteps = 11_000

// query is what the editors save (see src/types.ts), and what Grafana adds when it runs one.
type query struct {
	Expr         string `json:"expr"`
	Label        string `json:"label"`
	LegendFormat string `json:"legendFormat"`
	MinStep      string `json:"minStep"`
	Table        bool   `json:"table"`
	// Variables gives the values of the template variables, by their references as written.
	Variables map[string][]string `json:"variables"`

	kind                 string
	from, to             time.Time
	step, scrapeInterval time.Duration
	// forExpression is set for alerts and server-side expressions, which take only numbers.
	forExpression bool
}

func newQuery(given backend.DataQuery, scrapeInterval time.Duration, forExpression bool) (*query, error) {
	q := &query{
		kind: cmp.Or(given.QueryType, rangeKind), from: given.TimeRange.From, to: given.TimeRange.To,
		scrapeInterval: scrapeInterval, forExpression: forExpression,
	}
	err := json.Unmarshal(given.JSON, q)
	if err != nil {
		return nil, fmt.Errorf("read the query: %w", err)
	}
	q.Table = q.Table && !forExpression

	least := scrapeInterval
	if q.MinStep != "" {
		if least, err = parseDuration("minimum step", q.MinStep); err != nil {
			return nil, err
		}
	}
	q.step = max(given.Interval, least).Truncate(time.Millisecond)
	steps := min(maxSteps, cmp.Or(max(given.MaxDataPoints, 0), maxSteps))
	// Grafana rounds its interval either way, so only a step far too fine is overruled.
	if fitting := q.to.Sub(q.from) / time.Duration(min(2*steps, maxSteps)); fitting > q.step {
		q.step = fitting.Truncate(time.Second) + time.Second
	}
	return q, nil
}

func parseDuration(name, text string) (time.Duration, error) {
	d, err := model.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("the %s must be a duration such as 30s, not %q", name, text)
	}
	return time.Duration(d), nil
}

// macro returns the text of a built-in variable. Alerts never pass through a browser, so these
// cannot be left to Grafana's frontend.
func (q *query) macro(name string, l *language) (string, bool) {
	length := q.to.Sub(q.from)
	switch name {
	case "__interval":
		// NRQL refuses a window that is longer than the range.
		if l.windowsFitRange {
			return l.duration(min(q.step, length)), true
		}
		return l.duration(q.step), true
	case "__interval_ms":
		return strconv.FormatInt(q.step.Milliseconds(), 10), true
	case "__rate_interval":
		return l.duration(max(q.step+q.scrapeInterval, 4*q.scrapeInterval)), true
	case "__range":
		return l.duration(length), true
	case "__range_s":
		return strconv.FormatInt(int64(length.Round(time.Second)/time.Second), 10), true
	case "__range_ms":
		return strconv.FormatInt(length.Milliseconds(), 10), true
	case "__from":
		return strconv.FormatInt(q.from.UnixMilli(), 10), true
	case "__to":
		return strconv.FormatInt(q.to.UnixMilli(), 10), true
	}
	return "", false
}

// apiTime writes a time as the API takes it.
func apiTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
