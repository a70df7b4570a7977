package main

import (
	"context"
	"fmt"
	"log"
	"runtime/debug"
	"slices"
	"time"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/load"
)

const (
	wideInterval = 15 * time.Second
	// prometheusShare is the part of the wide workload that Prometheus gets. No ingest target is set
	// against it, and all of it would take longer than the rest of the benchmark.
	prometheusShare = 20
)

// ingestion is what the wide workload cost one store. Times are in seconds.
type ingestion struct {
	seriesCPU, sampleCPU float64
	// rate counts the time of the final flush, and acknowledgedRate does not.
	rate, acknowledgedRate float64
	peakMemory             float64
}

func (b *bench) wide(ctx context.Context, s size) error {
	var victoriaV1 *ingestion
	for _, protocol := range []load.Protocol{load.RemoteWrite1, load.RemoteWrite2, load.OTLP, load.PlainOTLP} {
		if !slices.Contains(b.Protocols, protocol) {
			continue
		}
		results, err := b.wideOver(ctx, s, protocol)
		if !b.report.check("wide "+string(protocol), err) {
			continue
		}
		switch protocol {
		case load.RemoteWrite1:
			victoriaV1 = results[victoria]
		case load.RemoteWrite2:
			if victoriaV1 != nil {
				results[victoria] = victoriaV1
				b.report.note("wide rw2: VictoriaMetrics does not take remote-write 2.0, so its figures are those of 1.0.")
			}
		}
		b.reportIngestion(protocol, results)
		debug.FreeOSMemory()
	}
	b.report.note("wide: Salar syncs to disk before it acknowledges. VictoriaMetrics acknowledges from memory, and Prometheus after a write that is not synced.")
	b.report.note("wide: %s series and %d scrapes. Prometheus gets the first %d scrapes and has no final flush.", count(float64(s.series)), s.scrapes, prometheusScrapes(s))
	return nil
}

func prometheusScrapes(s size) int { return max(2, s.scrapes/prometheusShare) }

func (b *bench) wideOver(ctx context.Context, s size, protocol load.Protocol) (map[storeName]*ingestion, error) {
	f := fleet.New(b.fleet(s, wideInterval))
	parts, err := b.encode(ctx, load.NewEncoder(f, protocol), 1, prometheusScrapes(s)-1, s.scrapes-prometheusScrapes(s))
	if err != nil {
		return nil, err
	}
	names := allStores()
	if protocol == load.RemoteWrite2 {
		names = []storeName{salar, prometheus}
	}
	phase := "wide " + string(protocol)
	results, lookups := map[storeName]*ingestion{}, b.newSuite(phase, f, s.scrapes, labelQueries())
	// Mapped files would count as VictoriaMetrics's memory.
	b.eachStore(ctx, phase, names, flags{victoria: {"-fs.disableMmap"}}, func(st *store) error {
		first, rest := parts[0], parts[1]
		if st.name != prometheus {
			rest = slices.Concat(rest, parts[2])
		}
		result, err := st.ingest(ctx, protocol, first, rest)
		if err != nil {
			return err
		}
		if protocol == load.RemoteWrite1 {
			if err := lookups.run(ctx, st); err != nil {
				return err
			}
		}
		if err := st.checkCount(ctx, f, s.scrapes, load.Samples(first)+load.Samples(rest)); err != nil {
			return err
		}
		results[st.name] = result
		return nil
	})
	lookups.reportWithin(time.Second)
	return results, nil
}

// ingest times the first scrape, whose series are all new, apart from the rest. Whatever a store
// defers, of either, is charged to the rest.
func (s *store) ingest(ctx context.Context, protocol load.Protocol, first, rest []load.Round) (*ingestion, error) {
	if _, err := s.settle(ctx); err != nil {
		return nil, err
	}
	created, err := s.measure(ctx, "first scrape", func() error { return s.write(ctx, protocol, first, load.Pace{}) })
	if err != nil {
		return nil, err
	}
	written, err := s.measure(ctx, "later scrapes", func() error { return s.write(ctx, protocol, rest, load.Pace{}) })
	if err != nil {
		return nil, err
	}
	flushed, err := s.measure(ctx, "final flush", func() error { return s.flush(ctx) })
	if err != nil {
		return nil, err
	}
	end, err := s.settle(ctx)
	samples := float64(load.Samples(rest))
	return &ingestion{
		seriesCPU:        (created.cpuAfter - created.cpuBefore).Seconds() / float64(load.Samples(first)),
		sampleCPU:        (end.CPU - created.cpuAfter).Seconds() / samples,
		rate:             samples / (written.elapsed + flushed.elapsed).Seconds(),
		acknowledgedRate: samples / written.elapsed.Seconds(),
		peakMemory:       float64(end.PeakMemory),
	}, err
}

// span is how long a phase took, and the store's CPU clock at its ends.
type span struct{ elapsed, cpuBefore, cpuAfter time.Duration }

func (s *store) measure(ctx context.Context, phase string, f func() error) (result span, err error) {
	err = s.profiled(ctx, phase, func() error {
		before, err := s.Usage()
		if err != nil {
			return err
		}
		start := time.Now()
		if err := f(); err != nil {
			return fmt.Errorf("%s: %w", phase, err)
		}
		elapsed := time.Since(start)
		after, err := s.Usage()
		result = span{elapsed: elapsed, cpuBefore: before.CPU, cpuAfter: after.CPU}
		log.Printf("  %s: %s, CPU %s, peak memory %s", phase, seconds(elapsed.Seconds()), seconds((after.CPU - before.CPU).Seconds()), byteSize(float64(after.PeakMemory)))
		return err
	})
	return result, err
}

func (b *bench) reportIngestion(protocol load.Protocol, results map[storeName]*ingestion) {
	add := func(measure string, unit unit, goal goal, figure func(*ingestion) float64) {
		values := figures{}
		for name, result := range results {
			values[name] = figure(result)
		}
		b.report.compare(fmt.Sprintf("wide %s: %s", protocol, measure), unit, values, victoria, goal)
	}
	cpu, rate, series, memory := goal{4, 7}, goal{3, 6}, goal{4, 15}, goal{2, 4}
	if protocol.IsOTLP() {
		cpu, rate, series, memory = goal{3, 5}, goal{}, goal{}, goal{}
	}
	add("CPU a sample", unit{format: seconds}, cpu, func(r *ingestion) float64 { return r.sampleCPU })
	add("samples a second", unit{format: count, higherIsBetter: true}, rate, func(r *ingestion) float64 { return r.rate })
	add("the same, before the flush", unit{format: count, higherIsBetter: true}, goal{}, func(r *ingestion) float64 { return r.acknowledgedRate })
	add("CPU a new series", unit{format: seconds}, series, func(r *ingestion) float64 { return r.seriesCPU })
	add("peak memory", unit{format: byteSize}, memory, func(r *ingestion) float64 { return r.peakMemory })
}

// recovery kills each store straight after the wide workload's last write, with nothing flushed by
// request. VictoriaMetrics is left out: it keeps no log to replay, and loses its last samples.
func (b *bench) recovery(ctx context.Context, s size) error {
	f := fleet.New(b.fleet(s, wideInterval))
	ready, lookups := figures{}, b.newSuite("recovery", f, s.scrapes, labelQueries())
	b.eachStore(ctx, "recovery", []storeName{salar, prometheus}, nil, func(st *store) error {
		encoder := load.NewEncoder(f, load.RemoteWrite1)
		encoder.Backfill = st.name == prometheus // See inRuns.
		parts, err := b.encode(ctx, encoder, s.scrapes)
		if err != nil {
			return err
		}
		if err := st.write(ctx, load.RemoteWrite1, parts[0], load.Pace{}); err != nil {
			return err
		}
		st.Kill()
		start := time.Now()
		if err := st.Start(ctx); err != nil {
			return err
		}
		elapsed := time.Since(start)
		if err := lookups.run(ctx, st); err != nil {
			return err
		}
		if err := st.checkCount(ctx, f, s.scrapes, load.Samples(parts[0])); err != nil {
			return err
		}
		ready[st.name] = elapsed.Seconds()
		debug.FreeOSMemory()
		return nil
	})
	b.report.compare("recovery: ready after kill -9", unit{format: seconds}, ready, prometheus, goal{must: 2})
	lookups.reportWithin(time.Second)
	return nil
}
