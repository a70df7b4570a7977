package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/load"
	"github.com/salar/salar/bench/rig"
)

const (
	minRuns, maxRuns = 3, 1001
	// overtime is how many times its allotted time a slow query may take to reach minRuns.
	overtime = 10
	// A peer that is this many times slower than the other is not given overtime: no ratio is against it.
	outclassed = 3
)

// timing is what one query took on one store, in seconds.
type timing struct {
	median, slowest float64
	answer          []byte
}

// suite times a list of queries, on each store in turn, over the same data.
type suite struct {
	bench      *bench
	name       string
	queries    []query
	start, end time.Time
	variables  *strings.Replacer
	// timings holds, for each query's name, the stores that answered it.
	timings map[string]map[storeName]timing
}

// newSuite keeps the chosen queries, and aims them at a fleet's first scrapes.
func (b *bench) newSuite(name string, f *fleet.Fleet, scrapes int, queries []query) *suite {
	s := &suite{bench: b, name: name, start: f.Start, end: f.Time(scrapes), timings: map[string]map[storeName]timing{}}
	target := f.Host(0, scrapes-1).Target
	s.variables = strings.NewReplacer("$instance", target.Get("instance"), "$pod", target.Get("pod"), "$job", target.Get("job"),
		"$all", model.Duration(s.end.Sub(s.start)).String())
	for _, q := range queries {
		if b.Queries.MatchString(q.name) {
			s.queries = append(s.queries, q)
			s.timings[q.name] = map[storeName]timing{}
		}
	}
	return s
}

// path returns the request for a query, with every store's result cache switched off.
func (s *suite) path(q query) string {
	span, text := s.end.Sub(s.start), s.variables.Replace(q.text)
	if q.span > 0 {
		span = min(span, q.span)
	}
	start := s.end.Add(-span.Truncate(q.step)) // The last step falls on the end.
	endpoint := "query_range"
	parameters := url.Values{"start": {unixSeconds(start)}, "end": {unixSeconds(s.end)}, "query": {text}}
	switch {
	case q.nrql:
		endpoint = "nrql"
		parameters = url.Values{"query": {fmt.Sprintf("%s SINCE %d UNTIL %d TIMESERIES %.0f seconds LIMIT MAX",
			text, start.Add(-q.step).UnixMilli(), s.end.UnixMilli(), q.step.Seconds())}}
	case q.lookup != "":
		endpoint = q.lookup
		parameters.Del("query")
		if text != "" {
			parameters.Set("match[]", text)
		}
	case q.step == 0:
		endpoint, parameters = "query", url.Values{"time": {unixSeconds(s.end)}, "query": {text}}
	default:
		parameters.Set("step", fmt.Sprint(int64(q.step.Seconds())))
	}
	parameters.Set("nocache", "1")
	return "/api/v1/" + endpoint + "?" + parameters.Encode()
}

// run times every query on a store. A query that fails is reported and does not stop the rest.
func (s *suite) run(ctx context.Context, st *store) error {
	if len(s.queries) == 0 {
		return nil
	}
	return st.profiled(ctx, strings.TrimPrefix(s.name, st.phase)+" queries", func() error {
		for _, q := range s.queries {
			hopeless := time.Duration(math.MaxInt64)
			if rival, ok := s.timings[q.name][victoria]; ok && st.name == prometheus {
				hopeless = time.Duration(outclassed * rival.median * float64(time.Second))
			}
			t, err := timeRequest(ctx, st.Server, s.path(q), s.bench.queryTime(), hopeless)
			if ctx.Err() != nil || !st.Running() {
				return err
			}
			if s.bench.report.check(fmt.Sprintf("%s, %s, %s", s.name, st.name, q.name), err) {
				s.timings[q.name][st.name] = t
				log.Printf("  %s: %s %s", s.name, q.name, seconds(t.median))
			}
		}
		return nil
	})
}

// timeRequest repeats a request for about the allotted time, with no overtime if every run is slower
// than hopeless. Each run lasts until the last byte of the reply, which is not decoded.
func timeRequest(ctx context.Context, server *rig.Server, path string, allotted, hopeless time.Duration) (timing, error) {
	conn, err := load.Dial(ctx, server, http.MethodGet, path, nil)
	if err != nil {
		return timing{}, err
	}
	defer conn.Close()
	var runs []time.Duration
	for spent := time.Duration(0); ; {
		start := time.Now()
		_, body, err := conn.RoundTrip(nil)
		if err != nil {
			return timing{}, err
		}
		runs = append(runs, time.Since(start))
		spent += runs[len(runs)-1]
		// The first run may be slow for filling caches, so it does not use up the time of the others.
		enough := len(runs) == maxRuns || len(runs) >= minRuns && spent-runs[0] >= allotted
		if enough || spent >= overtime*allotted || spent >= allotted && slices.Min(runs) > hopeless {
			slices.Sort(runs)
			return timing{median: runs[(len(runs)-1)/2].Seconds(), slowest: runs[len(runs)-1].Seconds(), answer: bytes.Clone(body)}, nil
		}
	}
}

// verify holds Salar's answers to Prometheus's, and withdraws the timing of a wrong one.
// VictoriaMetrics answers otherwise by design, so it only has to return something.
func (s *suite) verify() {
	unchecked := false
	for _, q := range s.queries {
		var reference model.Value
		for _, name := range []storeName{victoria, prometheus, salar} {
			t, ok := s.timings[q.name][name]
			if !ok || q.nrql {
				continue
			}
			unchecked = unchecked || name == salar && reference == nil
			if !s.bench.report.check(fmt.Sprintf("%s, %s, %s", s.name, name, q.name), checkAnswer(reference, t.answer)) {
				delete(s.timings[q.name], name)
			} else if name == prometheus {
				reference, _ = decodeAnswer(t.answer) // checkAnswer has just decoded it.
			}
		}
	}
	if unchecked && !slices.Contains(s.bench.Stores, prometheus) {
		s.bench.report.note("Prometheus did not run, so Salar's answers were checked only for being there.")
	}
}

func (s *suite) figures(q query, pick func(timing) float64) figures {
	values := figures{}
	for name, t := range s.timings[q.name] {
		values[name] = pick(t)
	}
	return values
}

func median(t timing) float64 { return t.median }

// reportAgainstPeers holds each query to whichever peer is faster at it.
func (s *suite) reportAgainstPeers(mean goal) {
	s.verify()
	var rows []row
	for _, q := range s.queries {
		values := s.figures(q, median)
		r := row{measure: s.name + ": " + q.name, unit: unit{format: seconds}, values: values, against: "faster peer", goal: goal{must: 1}}
		for _, peer := range []storeName{victoria, prometheus} {
			if t, ok := values[peer]; ok && t < cmp.Or(r.baseline, math.Inf(1)) {
				r.baseline = t
			}
		}
		rows = append(rows, r)
	}
	s.bench.report.summarize(s.name, rows, mean)
}

// reportWithin holds Salar's slowest run of each query, normally its first, to a fixed time.
func (s *suite) reportWithin(limit time.Duration) {
	s.verify()
	var rows []row
	for _, q := range s.queries {
		if values := s.figures(q, func(t timing) float64 { return t.slowest }); len(values) > 0 {
			rows = append(rows, row{
				measure: s.name + ": " + q.name, unit: unit{format: seconds}, values: values,
				baseline: limit.Seconds(), against: limit.String(), goal: goal{must: 1},
			})
		}
	}
	s.bench.report.summarize(s.name+" look-ups", rows, goal{})
}
