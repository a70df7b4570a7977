package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/load"
)

// rollupQueries are those of the long workload that have a step of an hour over all the data.
func rollupQueries() []query {
	return slices.DeleteFunc(longQueries(), func(q query) bool { return q.step != time.Hour || q.span != 0 })
}

// rollups compares Salar with itself: the same data and answers, with rollups and without.
func (b *bench) rollups(ctx context.Context, s size) error {
	if !slices.Contains(b.Stores, salar) {
		return nil
	}
	// Steps fall on the hour, as a dashboard's do.
	config := b.fleet(s, time.Minute)
	end := cmp.Or(b.End, time.Now()).Truncate(time.Hour)
	config.Start = end.Add(-time.Duration(s.scrapes) * time.Minute)
	f := fleet.New(config)
	rounds, err := b.inRuns(ctx, f, s.scrapes, 0)
	if err != nil {
		return err
	}
	without, with := b.newSuite("no rollups", f, s.scrapes, rollupQueries()), b.newSuite("rollups", f, s.scrapes, rollupQueries())
	b.eachStore(ctx, "rollups", []storeName{salar}, nil, func(st *store) error {
		if err := st.fill(ctx, load.RemoteWrite1, rounds, true); err != nil {
			return err
		}
		if err := without.run(ctx, st); err != nil {
			return err
		}
		st.Args = append(st.Args, "--rollup-retention=100y")
		if err := st.restart(ctx); err != nil {
			return err
		}
		if err := st.prepareForQueries(ctx, true); err != nil { // A flush rolls up.
			return err
		}
		if err := with.run(ctx, st); err != nil {
			return err
		}
		return st.checkCount(ctx, f, s.scrapes, load.Samples(rounds))
	})
	with.reportAgainstRaw(without)
	return nil
}

// againstOwn holds Salar's answer and time to those of another run of its own.
func (s *suite) againstOwn(other *suite, q query) row {
	before := other.timings[q.name][salar]
	reference, err := decodeAnswer(before.answer)
	if err == nil {
		err = checkAnswer(reference, s.timings[q.name][salar].answer)
	}
	if !s.bench.report.check(s.name+", "+q.name, err) {
		delete(s.timings[q.name], salar)
	}
	return row{
		measure: s.name + ": " + q.name, unit: unit{format: seconds}, values: s.figures(q, median),
		baseline: before.median, against: "its own " + seconds(before.median),
	}
}

func (s *suite) reportAgainstRaw(without *suite) {
	report := &s.bench.report
	var rows []row
	for _, q := range s.queries {
		r := s.againstOwn(without, q)
		// A query that returns every series it reads is bound by its reply, which rollups do not shorten.
		if strings.HasPrefix(q.text, "sum") {
			r.goal = goal{must: 10}
			rows = append(rows, r)
		} else {
			report.add(r)
		}
	}
	report.summarize("rollups", rows, goal{})
}
