package series

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/salar/salar/rowkey"
)

// Appender takes batches: a Store, or whatever brings them to the stores of a cluster.
type Appender interface {
	NewBatch(tenant string) *Batch
	Release(b *Batch)
	Append(ctx context.Context, b *Batch, d Describer) (Result, error)
}

// Dispatch is a checked batch on its way to the holders of its buckets.
type Dispatch struct {
	batch *Batch
	// routes has each entry's bucket. It is zero for an entry whose series was refused.
	routes []handle
	// fresh marks the entries that this node had not seen, and that their holders are unlikely to have.
	fresh []bool

	// mu also keeps the describer to one goroutine.
	mu          sync.Mutex
	describer   Describer
	description Description
	identity    identity
	pending     rowkey.BucketSet
	result      Result
	// named is the entry that result.Err is about.
	named int
}

// Dispatch checks a batch, stores its metadata and finds the bucket of each series. Like Append,
// it parses only the series that it does not know by their keys.
func (s *Store) Dispatch(ctx context.Context, b *Batch, d Describer) (*Dispatch, error) {
	w := s.newWrite(ctx, b, d)
	defer s.releaseWrite(w)
	w.routing = true
	x := &Dispatch{batch: b, describer: d, fresh: make([]bool, len(b.entries)), named: math.MaxInt}
	if err := s.route(w, x.fresh); err != nil {
		return nil, err
	}
	if err := w.recordMetadata(ctx); err != nil {
		return nil, err
	}
	for number, entries := range w.byBucket {
		if len(entries) > 0 {
			x.pending.Add(number)
		}
	}
	if x.routes, x.result = slices.Clone(w.handles), w.result; len(x.result.Refusals) > 0 {
		x.named = x.result.Refusals[0].Entry
	}
	return x, nil
}

func (s *Store) route(w *write, fresh []bool) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	if s.closed {
		return ErrClosed
	}
	s.routes.lookUp(w.batch, w.handles)
	for entry, h := range w.handles {
		fresh[entry] = h == 0
	}
	if w.screen(); len(w.learned) > 0 {
		const bytesPerKey = 24
		s.routes.learn(w.learned, int(s.census.memory/8/bytesPerKey))
	}
	return nil
}

func (x *Dispatch) goodPoints(entry int) (good Counts) {
	for _, p := range x.batch.pointsOf(entry) {
		if !p.refused {
			good.add(p.kind)
		}
	}
	return good
}

// Pending returns the buckets whose points have not been delivered.
func (x *Dispatch) Pending() rowkey.BucketSet {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.pending
}

// Result says what became of the batch, once nothing is pending.
func (x *Dispatch) Result() Result {
	slices.SortStableFunc(x.result.Refusals, func(a, b Refusal) int { return a.Entry - b.Entry })
	return x.result
}

// Sender brings a parcel to Store.Receive on some node, and returns the receipt. It keeps no parcel.
type Sender func(ctx context.Context, parcel []byte) (receipt []byte, err error)

// Deliver sends the points of some buckets to the node that holds them. It may run at once for
// sets that do not overlap, and may be repeated after an error.
func (x *Dispatch) Deliver(ctx context.Context, buckets rowkey.BucketSet, send Sender) error {
	buckets = buckets.Within(x.Pending())
	var turnedAway []receipt
	p := &parcelWriter{dispatch: x, buckets: buckets}
	for from := (cursor{}); from.entry < len(x.routes); {
		next, err := p.fill(from)
		if err != nil {
			return err
		}
		r, err := p.send(ctx, send)
		switch {
		case err != nil:
			return err
		case r.wantsDefinitions && p.defineAll:
			return fmt.Errorf("the other node's receipt: %w", errMalformedRecord)
		case r.wantsDefinitions:
			p.defineAll = true
		default:
			from, turnedAway = next, append(turnedAway, r)
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.pending = x.pending.Without(buckets)
	for _, r := range turnedAway {
		for i, entry := range r.refused {
			x.refuseLocked(entry, r, i == 0)
		}
	}
	return nil
}

// refuseLocked records that a limit turned an entry's series away, with all its points.
func (x *Dispatch) refuseLocked(entry int, r receipt, explained bool) {
	if n := len(x.result.Refusals); n > 0 && x.result.Refusals[n-1].Entry == entry && x.result.Refusals[n-1].Reason == OverLimit {
		return // It came in several parcels.
	}
	good := x.goodPoints(entry)
	x.result.Written = x.result.Written.minus(good)
	x.result.Refusals = append(x.result.Refusals, Refusal{Entry: entry, Points: good, Reason: OverLimit})
	if explained && entry < x.named {
		_ = describe(x.describer, entry, &x.description) // Whatever it gives helps to find the series.
		x.named, x.result.Err = entry, fmt.Errorf("series %s: %s", displayName(x.description.Labels), r.reason)
	}
}

// define adds an entry's definition to a record.
func (x *Dispatch) define(w *recordWriter, number uint32, entry int) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	err := describe(x.describer, entry, &x.description)
	if err == nil {
		// It has passed the limits, which may have changed since.
		err = x.identity.describe(x.batch.tenant, &x.description, &Limits{LabelsPerSeries: math.MaxInt, LabelNameBytes: math.MaxInt, LabelValueBytes: math.MaxInt})
	}
	if err == nil {
		w.define(number, &x.identity)
	}
	return err
}
