package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/load"
)

const (
	deepInterval = 30 * time.Second
	liveScrapes  = 120
)

// deep queries one store in three states. The live writes come after the range that is queried, so
// every state has the same answers.
func (b *bench) deep(ctx context.Context, s size) error {
	live := 0
	if slices.Contains(b.States, "live") {
		live = liveScrapes
	}
	f := fleet.New(b.fleet(size{s.series, s.scrapes + liveScrapes}, deepInterval))
	parts, err := b.encode(ctx, load.NewEncoder(f, load.RemoteWrite1), append([]int{s.scrapes}, slices.Repeat([]int{1}, live)...)...)
	if err != nil {
		return err
	}
	history, later := parts[0], slices.Concat(parts[1:]...)

	states := []struct {
		name  string
		query func(*store, *suite) error
		suite *suite
	}{
		{name: "written", query: func(st *store, queries *suite) error { return queries.run(ctx, st) }},
		{name: "live", query: func(st *store, queries *suite) error { return queries.runDuringWrites(ctx, st, later) }},
		{name: "restarted", query: func(st *store, queries *suite) error { return queries.runAfterRestart(ctx, st) }},
	}
	for i, state := range states {
		if slices.Contains(b.States, state.name) {
			states[i].suite = b.newSuite("deep "+state.name, f, s.scrapes, dashboardQueries())
		}
	}
	languages := b.newSuite("deep NRQL", f, s.scrapes, twinQueries(s))

	b.eachStore(ctx, "deep", allStores(), nil, func(st *store) (err error) {
		history := history
		if st.name == prometheus {
			if history, err = b.inRuns(ctx, f, s.scrapes, 0); err != nil {
				return err
			}
		}
		if err := st.fill(ctx, load.RemoteWrite1, history, false); err != nil {
			return err
		}
		for _, state := range states {
			if state.suite == nil {
				continue
			}
			if err := state.query(st, state.suite); err != nil {
				return err
			}
		}
		if st.name == salar {
			if err := languages.run(ctx, st); err != nil {
				return err
			}
		}
		return st.checkCount(ctx, f, s.scrapes+live, load.Samples(history)+load.Samples(later))
	})
	for _, state := range states {
		if state.suite != nil {
			state.suite.reportAgainstPeers(goal{2, 4})
		}
	}
	languages.reportTwins()
	return nil
}

// fill writes a workload's data and readies the store for queries.
func (s *store) fill(ctx context.Context, protocol load.Protocol, rounds []load.Round, compact bool) error {
	_, err := s.measure(ctx, "writes", func() error {
		if err := s.write(ctx, protocol, rounds, load.Pace{}); err != nil {
			return err
		}
		return s.prepareForQueries(ctx, compact)
	})
	return err
}

// runDuringWrites writes at the same steady rate to every store, and what is left afterwards at
// full speed, so that all end up with the same data.
func (s *suite) runDuringWrites(ctx context.Context, st *store, rounds []load.Round) error {
	hurry, written := make(chan struct{}), make(chan error, 1)
	// By default that is a scrape every 1.5 s: as many samples as the wide fleet sends in real time.
	pace := load.Pace{Every: s.bench.queryTime() * 3 / 2, Hurry: hurry}
	go func() { written <- st.write(ctx, load.RemoteWrite1, rounds, pace) }()
	err := s.run(ctx, st)
	if len(written) > 0 {
		s.bench.report.note("%s, %s: the writes ended before the queries did.", s.name, st.name)
	}
	close(hurry)
	return errors.Join(err, <-written, st.prepareForQueries(ctx, false))
}

func (s *suite) runAfterRestart(ctx context.Context, st *store) error {
	if err := st.prepareForQueries(ctx, true); err != nil {
		return err
	}
	if err := st.restart(ctx); err != nil {
		return err
	}
	if _, err := st.settle(ctx); err != nil {
		return err
	}
	return s.run(ctx, st)
}

const twinSuffix = "-promql"

// twinQueries lists each question in both languages, over as many whole steps as the data fills.
func twinQueries(s size) (queries []query) {
	span := max((time.Duration(s.scrapes)*deepInterval).Truncate(twinStep)-twinStep, twinStep)
	for _, t := range twins() {
		queries = append(queries,
			query{name: t.name, text: t.nrql, span: span, step: twinStep, nrql: true},
			query{name: t.name + twinSuffix, text: t.promql, span: span, step: twinStep})
	}
	return queries
}

func (s *suite) reportTwins() {
	var rows []row
	for _, q := range s.queries {
		nrql, ok := s.timings[q.name][salar]
		promql, paired := s.timings[q.name+twinSuffix][salar]
		if ok && paired && s.bench.report.check(s.name+", "+q.name, checkTwins(nrql.answer, promql.answer)) {
			rows = append(rows, row{
				measure: s.name + ": " + q.name, unit: unit{format: seconds}, values: figures{salar: nrql.median},
				baseline: promql.median, against: "PromQL's " + seconds(promql.median), goal: goal{must: 1},
			})
		}
	}
	s.bench.report.summarize(s.name, rows, goal{})
}

// checkTwins requires a row for each point. The values differ, since only PromQL extrapolates.
func checkTwins(nrql, promql []byte) error {
	var reply struct {
		Data struct{ Results []struct{} }
	}
	if err := json.Unmarshal(nrql, &reply); err != nil {
		return err
	}
	answer, err := decodeAnswer(promql)
	if err != nil {
		return err
	}
	if rows, points := len(reply.Data.Results), countPoints(answer); rows != points || rows == 0 {
		return fmt.Errorf("NRQL gave %d rows, and its PromQL twin %d points", rows, points)
	}
	return nil
}
