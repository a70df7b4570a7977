// Package fanout is the read side of a cluster: a scan.Store that any node can answer from, because
// it asks the holders of the buckets. An answer has each bucket exactly once, or it is an error.
//
// Most work travels as a task, of which only the result comes back. Where a query needs the samples
// themselves, it gets a union of selections that stay open on their holders.
package fanout

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/storage/series"
)

// Node is this process's part in the cluster.
type Node interface {
	cluster.Router
	series.Appender
}

// Store is the whole cluster's series, as one node sees them.
type Store struct {
	series.Appender
	node  Node
	local *series.Store
	// executor runs what holders do, for this node's queries as for those of others.
	executor *scan.Executor
	logger   *slog.Logger
	// process tells this one's stamps and selections from those of any other.
	process string

	handlers map[string]handler
	open     openSelections
	scratch  sync.Pool
}

var _ scan.Cluster = (*Store)(nil)

// New offers the local store to the other nodes, within the executor's memory. Call it before the
// node starts. The logger may be nil.
func New(node Node, local *series.Store, executor *scan.Executor, logger *slog.Logger) *Store {
	s := &Store{
		Appender: node, node: node, local: local, executor: executor.WithOwnQueues(),
		logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), process: rand.Text()[:16],
		scratch: sync.Pool{New: func() any { return new(scratch) }},
	}
	s.handlers = s.catalogHandlers()
	node.RegisterService(s.service(), s)
	return s
}

// each calls f for every share of the buckets, and returns the results in the order of buckets. The
// first failure that is not a move ends f's context, as does the returned function, which must be
// called. On an error, discard is given the results so far.
func each[R any](ctx context.Context, router cluster.Router, buckets rowkey.BucketSet,
	f func(context.Context, cluster.Share) (R, error), discard func(R),
) (_ []R, cancel func(), _ error) {
	type result struct {
		firstBucket int
		value       R
	}
	var (
		mu      sync.Mutex
		results []result
	)
	ctx, cancel = context.WithCancel(ctx)
	var failure error
	err := router.Each(ctx, buckets, func(share cluster.Share) error {
		value, err := f(ctx, share)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			results = append(results, result{slices.Collect(share.Buckets.All())[0], value})
		} else if !isMoved(err) && failure == nil {
			failure = err
			cancel()
		}
		return err
	})
	slices.SortFunc(results, func(a, b result) int { return a.firstBucket - b.firstBucket })
	values := make([]R, len(results))
	for i, r := range results {
		if values[i] = r.value; err != nil {
			discard(r.value)
		}
	}
	if err != nil {
		values = nil
	}
	return values, cancel, cmp.Or(failure, err)
}

// share is the series of some of this node's buckets.
type share struct {
	scan.Store
	buckets rowkey.BucketSet
}

func (s *Store) share(buckets rowkey.BucketSet) share { return share{scan.Local(s.local), buckets} }

func (s share) narrow(q series.Query) series.Query {
	q.Buckets = &s.buckets
	return q
}

func (s share) Select(ctx context.Context, q series.Query) (scan.Selection, error) {
	return s.Store.Select(ctx, s.narrow(q))
}
