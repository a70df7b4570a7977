package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

func moved(err error) bool { return errors.Is(err, series.ErrMoved) }

// unavailable keeps only the text of the cause, so that no caller further up tries again.
func unavailable(what string, cause error) error {
	return fmt.Errorf("%w: %s: %s", table.ErrUnavailable, what, cause.Error())
}

// Each implements Router.
func (n *Node) Each(ctx context.Context, buckets rowkey.BucketSet, f func(Share) error) error {
	return n.each(ctx, buckets, moved, f)
}

func (n *Node) each(ctx context.Context, pending rowkey.BucketSet, passing func(error) bool, f func(Share) error) error {
	return n.persist(ctx, passing, func(v *view) (failure error) {
		shares := v.divide(pending, n.sessionID())
		for i, err := range concurrently(shares, f) {
			if err == nil {
				pending = pending.Without(shares[i].Buckets)
			} else if failure == nil || passing(failure) {
				failure = err
			}
		}
		if failure == nil && !pending.IsEmpty() {
			return fmt.Errorf("%w: no node holds %d of the buckets", series.ErrMoved, pending.Len())
		}
		return failure
	})
}

// persist calls f until its error is not a passing one. A new chart cuts the pause short.
func (n *Node) persist(ctx context.Context, passing func(error) bool, f func(*view) error) error {
	v := n.view.Load()
	err := f(v)
	if !passing(err) {
		return err
	}
	for since, pauses := time.Now(), n.newPauses(); passing(err); err = f(v) {
		if time.Since(since) > n.opts.Patience || n.leaving.Err() != nil && len(v.active("")) == 0 {
			return unavailable("the cluster could not serve the request in time", err)
		}
		if sleep(ctx, pauses.NextBackOff(), v.outdated); ctx.Err() != nil {
			return fmt.Errorf("%w: %w", unavailable("waiting for the cluster", err), ctx.Err())
		}
		v = n.view.Load()
	}
	return err
}

// divide leaves out the buckets that have no lease.
func (v *view) divide(buckets rowkey.BucketSet, self string) (shares []Share) {
	for _, m := range v.members {
		share := Share{Node: m.ID, Buckets: buckets.Within(m.Leases)}
		if m.ID != self {
			share.Conn = v.peers[m.ID]
		}
		if !share.Buckets.IsEmpty() {
			shares = append(shares, share)
		}
	}
	return shares
}

// concurrently returns the error of f for each item. A panic reaches the caller, whose server
// recovers from it.
func concurrently[T any](items []T, f func(T) error) []error {
	if len(items) == 1 {
		return []error{f(items[0])}
	}
	errs, panics := make([]error, len(items)), make([]any, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() {
			defer func() { panics[i] = recover() }()
			errs[i] = f(item)
		})
	}
	calls.Wait()
	for _, cause := range panics {
		if cause != nil {
			panic(cause)
		}
	}
	return errs
}
