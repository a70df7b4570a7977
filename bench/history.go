package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/load"
)

// longBlocks has Prometheus write blocks as long as those it would end up with after compaction,
// and spares it thousands that are nearly empty.
const longBlocks = "--storage.tsdb.min-block-duration=486h"

// history is a workload that is written, compacted and then queried.
type history struct {
	name     string
	fleet    fleet.Config
	scrapes  int
	protocol load.Protocol
	backfill bool
	// shuffled sends the rounds in random order to the stores that take that.
	shuffled bool
	// runSpan is how much of a series Prometheus gets at a time, if not half an hour.
	runSpan time.Duration
	stores  []storeName
	flags   flags
	queries []query
}

func (b *bench) newHistory(name string, s size, interval time.Duration, queries []query) history {
	return history{name: name, fleet: b.fleet(s, interval), scrapes: s.scrapes, protocol: load.RemoteWrite1, stores: allStores(), queries: queries}
}

func (b *bench) long(ctx context.Context, s size) error {
	h := b.newHistory("long", s, time.Minute, longQueries())
	h.backfill, h.flags = true, flags{prometheus: {longBlocks}}
	return b.raceHistory(ctx, h)
}

func (b *bench) sparse(ctx context.Context, s size) error {
	h := b.newHistory("sparse", s, day, sparseQueries())
	h.shuffled, h.runSpan = true, 8*day // Prometheus takes a sample that is up to half a block late.
	h.flags = flags{
		// This is its makers' advice for a fixed set of series over years.
		victoria:   {"-disablePerDayIndex"},
		prometheus: {longBlocks},
	}
	return b.raceHistory(ctx, h)
}

func (b *bench) churn(ctx context.Context, s size) error {
	h := b.newHistory("churn", s, deepInterval, dashboardQueries())
	h.fleet.ChurnEvery = int(10 * time.Minute / deepInterval)
	return b.raceHistory(ctx, h)
}

func (b *bench) raceHistory(ctx context.Context, h history) error {
	queries, err := b.runHistory(ctx, h)
	if err == nil {
		queries.reportAgainstPeers(goal{must: 1})
	}
	return err
}

func (b *bench) runHistory(ctx context.Context, h history) (*suite, error) {
	f := fleet.New(h.fleet)
	encoder := load.NewEncoder(f, h.protocol)
	encoder.Backfill = h.backfill
	parts, err := b.encode(ctx, encoder, h.scrapes)
	if err != nil {
		return nil, err
	}
	queries := b.newSuite(h.name, f, h.scrapes, h.queries)
	b.eachStore(ctx, h.name, h.stores, h.flags, func(st *store) (err error) {
		rounds := slices.Clone(parts[0])
		if st.name == prometheus && !h.backfill {
			if rounds, err = b.inRuns(ctx, f, h.scrapes, h.runSpan); err != nil {
				return err
			}
		} else if h.shuffled {
			rand.New(rand.NewPCG(b.Seed, 0)).Shuffle(len(rounds), func(i, j int) { rounds[i], rounds[j] = rounds[j], rounds[i] })
		}
		if err := st.fill(ctx, h.protocol, rounds, true); err != nil {
			return err
		}
		if err := queries.run(ctx, st); err != nil {
			return err
		}
		return st.checkCount(ctx, f, h.scrapes, load.Samples(rounds)+deltaSeries(f))
	})
	return queries, nil
}

// deltaSeries counts the series that are sent as deltas. Each reads with a zero before its samples.
func deltaSeries(f *fleet.Fleet) (n int) {
	if !f.Delta {
		return 0
	}
	for slot := range f.Slots() {
		for _, instrument := range f.Host(slot, 0).Instruments {
			if instrument.Type != fleet.Gauge {
				n += instrument.End - instrument.First
			}
		}
	}
	return n
}

// scaling compares Salar with itself: one target's queries must not slow down as the store grows.
func (b *bench) scaling(ctx context.Context, s size) error {
	if !slices.Contains(b.Stores, salar) {
		return nil
	}
	for _, kind := range []string{"cumulative", "delta"} {
		run := func(name string, s size) (*suite, error) {
			h := b.newHistory("scaling "+kind+name, s, 5*time.Minute, targetQueries())
			h.stores, h.backfill = []storeName{salar}, true
			if kind == "delta" {
				h.fleet.Delta, h.protocol = true, load.OTLP
			}
			queries, err := b.runHistory(ctx, h)
			if err == nil {
				queries.verify()
			}
			return queries, err
		}
		base, err := run("", s)
		if err != nil {
			return err
		}
		for _, growth := range []struct {
			name string
			size size
		}{{", 10x series", size{10 * s.series, s.scrapes}}, {", 10x history", size{s.series, 10 * s.scrapes}}} {
			grown, err := run(growth.name, growth.size)
			if err != nil {
				return err
			}
			grown.reportGrowth(base)
		}
	}
	return nil
}

func (s *suite) reportGrowth(base *suite) {
	var rows []row
	for _, q := range s.queries {
		before := base.timings[q.name][salar].median
		rows = append(rows, row{
			measure: s.name + ": " + q.name, unit: unit{format: seconds}, values: s.figures(q, median),
			baseline: before, against: "its own " + seconds(before), goal: goal{must: 0.5},
		})
	}
	s.bench.report.summarize(s.name, rows, goal{})
}
