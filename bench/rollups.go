package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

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
	h := history{name: "no rollups", fleet: config, scrapes: s.scrapes, protocol: load.RemoteWrite1, backfill: true, stores: []storeName{salar}, queries: rollupQueries()}
	without, err := b.runHistory(ctx, h)
	if err != nil {
		return err
	}
	h.name, h.flags = "rollups", flags{salar: {"--rollup-retention=100y"}}
	with, err := b.runHistory(ctx, h)
	if err != nil {
		return err
	}
	var rows []row
	for _, q := range with.queries {
		before := without.timings[q.name][salar]
		reference, err := decodeAnswer(before.answer)
		if err == nil {
			err = checkAnswer(reference, with.timings[q.name][salar].answer)
		}
		if !b.report.check("rollups, "+q.name, err) {
			delete(with.timings[q.name], salar)
		}
		r := row{
			measure: "rollups: " + q.name, unit: unit{format: seconds}, values: with.figures(q, median),
			baseline: before.median, against: "its own " + seconds(before.median),
		}
		// A query that returns every series it reads is bound by its reply, which rollups do not shorten.
		if strings.HasPrefix(q.text, "sum") {
			r.goal = goal{must: 10}
			rows = append(rows, r)
		} else {
			b.report.add(r)
		}
	}
	b.report.summarize("rollups", rows, goal{})
	return nil
}
