package api

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/regexpsize"
)

// Prometheus's clients spell an open range with these bounds, which no date parser reads. Their
// distance from the ends of int64 leaves room for any offset.
const (
	earliestSecond = math.MinInt64/1000 + 62135596801
	latestSecond   = math.MaxInt64/1000 - 62135596801
	earliestText   = "-292273086-05-16T16:47:06Z"
	latestText     = "292277025-08-18T07:12:54.999999999Z"
)

// params reads a request's parameters and keeps the first error, to be checked once they are all read.
type params struct {
	form url.Values
	err  error
}

func (p *params) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *params) check(name string, ok bool, complaint string) {
	if !ok {
		p.fail(invalidParameter(name, errors.New(complaint)))
	}
}

func required[T any](p *params, name string, parse func(string) (T, error)) T {
	value, err := parse(p.form.Get(name))
	if err != nil {
		p.fail(invalidParameter(name, err))
	}
	return value
}

func optional[T any](p *params, name string, fallback T, parse func(string) (T, error)) T {
	if p.form.Get(name) == "" {
		return fallback
	}
	return required(p, name, parse)
}

// limit returns the most results that the caller wants, or zero for all.
func (p *params) limit() int {
	limit := optional(p, "limit", 0, strconv.Atoi)
	p.check("limit", limit >= 0, "limit must be non-negative")
	return limit
}

// timeout returns the caller's own limit on time, or zero.
func (p *params) timeout() time.Duration {
	return optional(p, "timeout", 0, func(text string) (time.Duration, error) {
		timeout, err := parseDuration(text)
		if err == nil && timeout <= 0 {
			err = fmt.Errorf("timeout must be positive, got %s", timeout)
		}
		return timeout, err
	})
}

// span returns the optional start and end, in milliseconds.
func (p *params) span() (start, end int64) {
	return optional(p, "start", time.Unix(earliestSecond, 0), parseTime).UnixMilli(),
		optional(p, "end", time.Unix(latestSecond, 0), parseTime).UnixMilli()
}

// steps returns the times of a range query.
func (p *params) steps() (start, end time.Time, step time.Duration) {
	start, end = required(p, "start", parseTime), required(p, "end", parseTime)
	p.check("end", !end.Before(start), "end timestamp must not be before start time")
	step = required(p, "step", parseDuration)
	p.check("step", step > 0, "zero or negative query resolution step widths are not accepted. Try a positive integer")
	return start, end, step
}

func (p *params) queryOptions() promql.QueryOptions {
	return promql.QueryOptions{
		Timeout:  p.timeout(),
		Lookback: optional(p, "lookback_delta", 0, parseDuration),
		NoCache:  optional(p, "nocache", false, strconv.ParseBool),
	}
}

// selectors returns the match[] parameters. Each must rule out some series.
func (p *params) selectors(engine *promql.Engine) [][]*labels.Matcher {
	var (
		selectors [][]*labels.Matcher
		patterns  regexpsize.Budget
	)
	for _, text := range p.form["match[]"] {
		matchers, err := parseSelector(engine, &patterns, text)
		if err != nil {
			p.fail(invalidParameter("match[]", err))
			return nil
		}
		selectors = append(selectors, matchers)
	}
	return selectors
}

func parseSelector(engine *promql.Engine, patterns *regexpsize.Budget, text string) ([]*labels.Matcher, error) {
	if err := patterns.ChargeQuery(text); err != nil {
		return nil, err
	}
	matchers, err := engine.ParseSelector(text)
	if err == nil && !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches("") }) {
		err = errors.New("match[] must contain at least one non-empty matcher")
	}
	return matchers, err
}

func (p *params) requireSelectors() {
	if !p.form.Has("match[]") {
		p.fail(badRequest("no match[] parameter provided"))
	}
}

// parseTime reads seconds since 1970, to the nearest millisecond, or RFC 3339.
func parseTime(text string) (time.Time, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(seconds) {
		whole, fraction := math.Modf(min(max(seconds, earliestSecond), latestSecond))
		return time.Unix(int64(whole), int64(math.Round(fraction*1000))*int64(time.Millisecond)), nil
	}
	switch text {
	case earliestText:
		return time.Unix(earliestSecond, 0), nil
	case latestText:
		return time.Unix(latestSecond, 0), nil
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return t, fmt.Errorf("cannot parse %.100q to a valid timestamp", text)
	}
	return t, nil
}

// parseDuration reads seconds, or a duration as PromQL spells it.
func parseDuration(text string) (time.Duration, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		if nanos := seconds * float64(time.Second); math.Abs(nanos) < math.MaxInt64 {
			return time.Duration(nanos), nil
		}
		return 0, fmt.Errorf("cannot parse %.100q to a valid duration. It overflows int64", text)
	}
	duration, err := model.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("cannot parse %.100q to a valid duration", text)
	}
	return time.Duration(duration), nil
}
