package fanout

import (
	"context"
	"math"
	"slices"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/storage/series"
)

// The kinds of task behind the methods of scan.Store.
const (
	labelNamesKind  = "label names"
	labelValuesKind = "label values"
	metricNamesKind = "metric names"
	talliesKind     = "tallies"
	changesKind     = "changes"
	deleteKind      = "delete"
)

// question is a task about the series of a query.
type question struct {
	query series.Query
	// detail is the name of a label, or a stamp.
	detail []byte
}

func (q *question) travel(c *wire.Codec) {
	wire.Query(c, &q.query)
	wire.Bytes(c, &q.detail)
}

// answering makes the handler of a question, whose query it narrows to the share.
func answering[A any](travel func(*wire.Codec, *A), find func(context.Context, question) (A, error)) handler {
	return func(ctx context.Context, job *scan.Job, own share, task []byte) (reply []byte, _ error) {
		var q question
		if err := wire.Decode(task, q.travel); err != nil {
			return nil, err
		}
		q.query = own.narrow(q.query)
		err := job.Work(ctx, func() error {
			answer, err := find(ctx, q)
			reply = wire.Encode(func(c *wire.Codec) { travel(c, &answer) })
			return err
		})
		return reply, err
	}
}

// ask returns the answer of each share.
func ask[A any](ctx context.Context, s *Store, kind string, q question, travel func(*wire.Codec, *A)) ([]A, error) {
	job := s.executor.Begin()
	defer job.Close()
	replies, err := s.Scatter(ctx, job, q.query, kind, wire.Encode(q.travel))
	answers := make([]A, len(replies))
	for i := 0; i < len(replies) && err == nil; i++ {
		err = wire.Decode(replies[i], func(c *wire.Codec) { travel(c, &answers[i]) })
	}
	return answers, err
}

func (s *Store) catalogHandlers() map[string]handler {
	return map[string]handler{
		labelNamesKind: answering(wire.Strings, func(ctx context.Context, q question) ([]string, error) {
			return s.local.LabelNames(ctx, q.query)
		}),
		labelValuesKind: answering(wire.Strings, func(ctx context.Context, q question) ([]string, error) {
			return s.local.LabelValues(ctx, q.query, string(q.detail))
		}),
		metricNamesKind: answering(wire.Strings, func(ctx context.Context, q question) ([]string, error) {
			return s.local.MetricNames(ctx, q.query)
		}),
		deleteKind: answering(travelNothing, func(ctx context.Context, q question) (struct{}, error) {
			return struct{}{}, s.local.Delete(ctx, q.query)
		}),
		talliesKind: answering(travelTallies, s.ownTallies),
		changesKind: answering(travelChanges, s.ownChanges),
	}
}

func travelNothing(*wire.Codec, *struct{}) {}

// LabelNames implements scan.Catalog.
func (s *Store) LabelNames(ctx context.Context, q series.Query) ([]string, error) {
	return s.sortedUnion(ctx, labelNamesKind, question{query: q})
}

// LabelValues implements scan.Catalog.
func (s *Store) LabelValues(ctx context.Context, q series.Query, name string) ([]string, error) {
	return s.sortedUnion(ctx, labelValuesKind, question{q, []byte(name)})
}

// MetricNames implements scan.Catalog.
func (s *Store) MetricNames(ctx context.Context, q series.Query) ([]string, error) {
	return s.sortedUnion(ctx, metricNamesKind, question{query: q})
}

func (s *Store) sortedUnion(ctx context.Context, kind string, q question) ([]string, error) {
	lists, err := ask(ctx, s, kind, q, wire.Strings)
	if err != nil {
		return nil, err
	}
	return mergeSorted(lists), nil
}

// mergeSorted joins sorted lists, and keeps one of each string.
func mergeSorted(lists [][]string) []string {
	if len(lists) < 2 {
		return slices.Concat(lists...)
	}
	a, b := mergeSorted(lists[:len(lists)/2]), mergeSorted(lists[len(lists)/2:])
	merged := make([]string, 0, max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		least := min(a[0], b[0])
		if merged = append(merged, least); a[0] == least {
			a = a[1:]
		}
		if b[0] == least {
			b = b[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// Metadata implements scan.Catalog.
func (s *Store) Metadata(ctx context.Context, tenant string) ([]series.Metadata, error) {
	return s.local.Metadata(ctx, tenant)
}

// FamilyMetadata implements scan.Catalog.
func (s *Store) FamilyMetadata(ctx context.Context, tenant, family string) (series.Metadata, bool, error) {
	return s.local.FamilyMetadata(ctx, tenant, family)
}

// Delete implements scan.Store. After an error, some buckets may have been dealt with and others not.
func (s *Store) Delete(ctx context.Context, q series.Query) error {
	// As on one machine, a caller who leaves does not leave it half done.
	_, err := ask(context.WithoutCancel(ctx), s, deleteKind, question{query: q}, travelNothing)
	return err
}

// tallies is one process's counts for a share.
type tallies struct {
	process string
	series.Tallies
}

func travelTallies(c *wire.Codec, t *tallies) {
	wire.String(c, &t.process)
	wire.Int(c, &t.Series)
	wire.Int(c, &t.MinTime)
	wire.Int(c, &t.MaxTime)
	wire.Map(c, &t.Pairs, wire.Label, wire.Int)
	wire.Map(c, &t.Refused, wire.String, wire.Int)
}

func (s *Store) ownTallies(ctx context.Context, q question) (tallies, error) {
	buckets := *q.query.Buckets
	if err := s.local.Check(ctx, buckets); err != nil {
		return tallies{}, err
	}
	counted := s.local.Tallies(q.query.Tenant, buckets)
	return tallies{s.process, *counted}, s.local.Check(ctx, buckets)
}

// Cardinality implements scan.Catalog. Every label pair travels, as no share can tell which are the largest.
func (s *Store) Cardinality(ctx context.Context, tenant string, limit int) (series.Cardinality, error) {
	everything := series.Query{Tenant: tenant, Min: math.MinInt64, Max: math.MaxInt64}
	shares, err := ask(ctx, s, talliesKind, question{query: everything}, travelTallies)
	if err != nil {
		return series.Cardinality{}, err
	}
	whole, seen := series.NewTallies(), map[string]bool{}
	for _, t := range shares {
		if seen[t.process] { // Refusals belong to a process, which may have answered for two shares.
			t.Refused = nil
		}
		whole.Add(&t.Tallies)
		seen[t.process] = true
	}
	return whole.Cardinality(limit), nil
}
