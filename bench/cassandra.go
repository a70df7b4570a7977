package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/load"
	"github.com/salar/salar/storage/cassandra/cassandratest"
)

// batchGrowth is how many times the samples of the first run the second sends, in as many requests.
const batchGrowth = 5

const engineRequests, engineBytes = "salar_engine_requests_total", "salar_engine_transferred_bytes_total"

// cassandraQueries go from one series to the whole fleet.
func cassandraQueries() []query {
	names := []string{"one-series", "one-host-cpu", "one-job-requests", "fleet-sum-rate", "quantile-fleet", "instant-up", "nameless-host", "label-values"}
	return slices.DeleteFunc(dashboardQueries(), func(q query) bool { return !slices.Contains(names, q.name) })
}

// cassandraRun is one fleet's samples in requests of one size.
type cassandraRun struct {
	name    string
	fleet   *fleet.Fleet
	scrapes int
	rounds  []load.Round
}

// cassandra runs Salar on one real Cassandra node, and holds its answers to the embedded engine's.
func (b *bench) cassandra(ctx context.Context, s size) error {
	if !slices.Contains(b.Stores, salar) {
		return nil
	}
	dir, err := os.MkdirTemp(b.work, "cassandra-")
	if err != nil {
		return err
	}
	server, err := cassandratest.Start(ctx, cassandratest.Options{Bin: b.Bin, Dir: dir, HeapMiB: 2048, Optimize: true})
	if err != nil {
		return err
	}
	defer server.Kill()
	small, smallErr := b.cassandraRun(ctx, size{s.series, max(2, s.scrapes/batchGrowth)}, load.RequestSamples)
	large, largeErr := b.cassandraRun(ctx, s, batchGrowth*load.RequestSamples)
	if err := errors.Join(smallErr, largeErr); err != nil {
		return err
	}
	embedded, shared := b.newSuite("embedded", large.fleet, s.scrapes, cassandraQueries()), b.newSuite("cassandra", large.fleet, s.scrapes, cassandraQueries())
	b.eachStore(ctx, "embedded", []storeName{salar}, nil, func(st *store) error {
		if err := st.fill(ctx, load.RemoteWrite1, large.rounds, true); err != nil {
			return err
		}
		return embedded.run(ctx, st)
	})
	b.eachStore(ctx, small.name, []storeName{salar}, flags{salar: {"--engine", server.URL("small")}}, func(st *store) error {
		return small.ingest(ctx, st)
	})
	onLarge := flags{salar: {"--engine", server.URL("large")}}
	b.eachStore(ctx, large.name, []storeName{salar}, onLarge, func(st *store) error {
		if err := large.ingest(ctx, st); err != nil {
			return err
		}
		if err := errors.Join(shared.run(ctx, st), shared.countRequests(ctx, st)); err != nil {
			return err
		}
		return b.withPeers(ctx, []*store{st}, onLarge[salar], func(nodes []*store) error { return large.fanOut(ctx, nodes, embedded) })
	})
	for _, q := range shared.queries {
		b.report.add(shared.againstOwn(embedded, q))
	}
	b.report.note("cassandra: %s series. One Cassandra node shares the machine and syncs before it acknowledges. Queries follow a flush, and are set against the embedded engine's times.", count(float64(s.series)))
	return nil
}

func (b *bench) cassandraRun(ctx context.Context, s size, requestSamples int) (*cassandraRun, error) {
	run := &cassandraRun{name: fmt.Sprintf("cassandra, batches of %d", requestSamples), fleet: fleet.New(b.fleet(s, 30*time.Second)), scrapes: s.scrapes}
	encoder := load.NewEncoder(run.fleet, load.RemoteWrite1)
	encoder.RequestSamples = requestSamples
	parts, err := b.encode(ctx, encoder, s.scrapes)
	if err != nil {
		return nil, err
	}
	run.rounds = parts[0]
	return run, nil
}

// ingest reports the cost of the writes apart from that of the flush. Heartbeats count in both.
func (r *cassandraRun) ingest(ctx context.Context, st *store) error {
	before, err := readCounters(ctx, st)
	if err != nil {
		return err
	}
	written, err := st.measure(ctx, "writes", func() error { return st.write(ctx, load.RemoteWrite1, r.rounds, load.Pace{}) })
	between, countErr := readCounters(ctx, st)
	if err := errors.Join(err, countErr); err != nil {
		return err
	}
	flushed, err := st.measure(ctx, "flush", func() error { return st.flush(ctx) })
	after, countErr := readCounters(ctx, st)
	if err := errors.Join(err, countErr); err != nil {
		return err
	}
	if err := st.checkCount(ctx, r.fleet, r.scrapes, load.Samples(r.rounds)); err != nil {
		return err
	}

	samples, batches := float64(load.Samples(r.rounds)), 0.0
	for _, round := range r.rounds {
		batches += float64(len(slices.Concat(round.Bodies[:]...)))
	}
	add := st.bench.report.alone(r.name)
	add("samples", count, samples)
	add("batches", count, batches)
	add("samples a second", count, samples/(written.elapsed+flushed.elapsed).Seconds())
	add("the same, before the flush", count, samples/written.elapsed.Seconds())
	add("Salar's CPU a sample", seconds, (flushed.cpuAfter-written.cpuBefore).Seconds()/samples)
	add("engine requests a batch", decimal, between.since(before, engineRequests)/batches)
	add("engine requests for the flush", count, after.since(between, engineRequests))
	add("engine requests a million samples", count, after.since(before, engineRequests)/samples*1e6)
	add("bytes sent a million samples", byteSize, after.since(before, engineBytes+"/sent")/samples*1e6)
	add("bytes received a million samples", byteSize, after.since(before, engineBytes+"/received")/samples*1e6)
	return nil
}

// countRequests runs each query once more, to report what it asks of the engine.
func (s *suite) countRequests(ctx context.Context, st *store) error {
	for _, q := range s.queries {
		_, before, after, err := s.runCounted(ctx, st, q)
		if err != nil {
			return err
		}
		s.bench.report.alone(s.name)(q.name+", engine requests", count, after.since(before, engineRequests))
	}
	return nil
}

func (s *suite) runCounted(ctx context.Context, st *store, q query) (answer []byte, before, after counters, err error) {
	before, beforeErr := readCounters(ctx, st)
	answer, err = st.Do(ctx, http.MethodGet, s.path(q), nil, nil)
	after, afterErr := readCounters(ctx, st)
	return answer, before, after, errors.Join(beforeErr, err, afterErr)
}

const clusterNodes = 3

// withPeers starts more nodes, and calls f once they all hold a share of the buckets.
func (b *bench) withPeers(ctx context.Context, nodes []*store, args []string, f func([]*store) error) error {
	if len(nodes) < clusterNodes {
		peer := &store{name: salar, phase: "cassandra peer", bench: b}
		return b.withStore(ctx, peer, args, func(*store) error { return b.withPeers(ctx, append(nodes, peer), args, f) })
	}
	const buckets, patience = 256, time.Minute
	for start := time.Now(); time.Since(start) < patience; time.Sleep(200 * time.Millisecond) {
		var total, least float64 = 0, buckets
		for _, node := range nodes {
			now, err := readCounters(ctx, node)
			if err != nil {
				return err
			}
			held := now["salar_cluster_buckets_held"]
			total, least = total+held, min(least, held)
		}
		if total == buckets && least >= buckets/clusterNodes {
			log.Printf("  %d nodes shared the buckets in %s", len(nodes), seconds(time.Since(start).Seconds()))
			return f(nodes)
		}
	}
	return fmt.Errorf("the nodes did not share the buckets within %s", patience)
}

// fanOut reports what passes between the nodes for one aggregation over the whole fleet.
func (r *cassandraRun) fanOut(ctx context.Context, nodes []*store, embedded *suite) error {
	i := slices.IndexFunc(embedded.queries, func(q query) bool { return q.name == "fleet-sum-rate" })
	if i < 0 {
		return nil
	}
	q, asked := embedded.queries[i], nodes[0]
	reference, err := decodeAnswer(embedded.timings[q.name][salar].answer)
	if err != nil {
		return err
	}
	covered, err := asked.evaluate(ctx, embedded.variables.Replace("sum(count_over_time(node_cpu_seconds_total[$all]))"), embedded.end)
	if err != nil || len(covered) == 0 {
		return errors.Join(err, errors.New("the samples could not be counted"))
	}
	answer, before, after, err := embedded.runCounted(ctx, asked, q)
	if err != nil {
		return err
	}
	if err := checkAnswer(reference, answer); err != nil {
		return err
	}
	repeated, err := timeRequest(ctx, asked.Server, embedded.path(q), asked.bench.queryTime(), time.Hour)
	add := asked.bench.report.alone(fmt.Sprintf("cassandra, %d nodes, %s", len(nodes), q.name))
	add("time", seconds, repeated.median)
	add("samples covered", count, float64(covered[0].Values[0].Value))
	add("bytes between nodes", byteSize, after.since(before, "salar_cluster_sent_bytes_total")+after.since(before, "salar_cluster_received_bytes_total"))
	return err
}
