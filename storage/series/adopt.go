package series

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/salar/salar/rowkey"
)

// Adopt takes on buckets whose former holders have handed them over or can no longer be confirmed.
// It returns once they are served. After an error the store holds none of them.
func (s *Store) Adopt(ctx context.Context, buckets rowkey.BucketSet) error {
	s.moving.Lock()
	defer s.moving.Unlock()
	if s.lifetime.Err() != nil {
		return ErrClosed
	}
	if buckets = buckets.Within(s.layout.AllBuckets()).Without(s.tenure.Load().held); buckets.IsEmpty() {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()

	a, err := s.prepareAdoption(ctx, buckets)
	if err != nil {
		for _, b := range a.buckets {
			if b != nil {
				s.discharge(b.generationsLocked())
			}
		}
		return err
	}
	s.install(a)
	if len(a.deletions) > 0 {
		if err := s.finishDeletions(ctx); err != nil {
			defer s.holdRewrites(buckets)()
			s.drop(buckets)
			return err
		}
	}
	s.serve(buckets, true)
	return nil
}

// adoption is the state of some buckets, loaded apart from the store so that no one sees half of it.
type adoption struct {
	numbers   rowkey.BucketSet
	buckets   []*bucket // by number; nil for the others
	days      map[string][]dayEntry
	deletions []deletion
}

func (s *Store) prepareAdoption(ctx context.Context, numbers rowkey.BucketSet) (*adoption, error) {
	a := &adoption{numbers: numbers, buckets: make([]*bucket, len(s.buckets))}
	for number := range numbers.All() {
		a.buckets[number] = &bucket{number: number, active: newGeneration(0, newRoster(), s.now())}
	}
	epoch, err := s.raiseEpoch(ctx)
	if err != nil {
		return a, err
	}
	if s.tenure.Load().held.IsEmpty() {
		// A log that no bucket lists may be removed at any time, so it is never written again.
		s.beginLog(epoch)
	}
	for _, load := range []func(context.Context, *adoption) error{s.loadCheckpoints, s.loadDirectory, s.checkRollups, s.loadDeletions, s.loadListings, s.replay} {
		if err := load(ctx, a); err != nil {
			return a, err
		}
	}
	return a, s.addListings(ctx, a, epoch)
}

// checkRollups keeps a node that started before rollups were switched on away from buckets that have them.
func (s *Store) checkRollups(_ context.Context, a *adoption) error {
	for _, days := range a.days {
		for _, e := range days {
			for _, entry := range e.buckets {
				if s.rollups.retention == 0 && entry.flags&rollupFlags != 0 {
					return errors.New("rollups were switched on after this node started: restart it")
				}
			}
		}
	}
	return nil
}

// install makes the buckets held, but not yet served.
func (s *Store) install(a *adoption) {
	// Until the buckets are held, no background work goes near them.
	s.deletions.add(a.deletions...)
	s.directory.replace(a.numbers, a.days)
	s.gate.Lock()
	defer s.gate.Unlock()
	for number := range a.numbers.All() {
		b, loaded := s.buckets[number], a.buckets[number]
		b.mu.Lock()
		b.active.unpin()
		b.active, b.sealed = s.newGeneration(loaded.active.roster), loaded.sealed
		b.checkpoint, b.listings = loaded.checkpoint, loaded.listings
		b.mu.Unlock()
		for _, g := range loaded.sealed {
			s.pressure.add(g.weight.Load())
		}
		b.removals.Add(1)
	}
	t := s.tenure.Load()
	s.setTenureLocked(t.held.With(a.numbers), t.served)
	s.catalogs.clear()
	for tenant := range a.days {
		_ = s.census.admitTenant(tenant, nil) // Without limits it cannot fail.
	}
}

func (s *Store) serve(buckets rowkey.BucketSet, serving bool) {
	s.changes.noteAll()
	s.gate.Lock()
	defer s.gate.Unlock()
	t := s.tenure.Load()
	served := t.served.Without(buckets)
	if serving {
		served = served.With(buckets)
	}
	s.setTenureLocked(t.held, served)
}

// selectionGrace is how long a handover waits for the reads that are under way.
const selectionGrace = 3 * time.Second

// HandOver flushes buckets and forgets them, so that their next holder has nothing to replay.
// Requests for them fail with ErrMoved from near its end. After an error the store still has them.
func (s *Store) HandOver(ctx context.Context, buckets rowkey.BucketSet) error {
	s.moving.Lock()
	defer s.moving.Unlock()
	t := s.tenure.Load()
	if buckets = buckets.Within(t.held); buckets.IsEmpty() {
		return nil
	}
	defer s.holdRewrites(buckets)()
	// The first flush leaves little for the second, during which requests have to wait.
	if err := s.flushHeads(ctx, buckets); err != nil {
		return err
	}
	s.serve(buckets, false)
	if err := s.flushHeads(ctx, buckets); err != nil {
		s.serve(buckets, true)
		return err
	}
	for start := time.Now(); t.selections.Load() > 0 && time.Since(start) < selectionGrace && ctx.Err() == nil; {
		time.Sleep(5 * time.Millisecond)
	}
	// A listing that stays behind costs the next holder a needless look at the log, and no more.
	if err := s.removeListings(ctx, buckets, func(listing) bool { return true }); err != nil {
		s.report(fmt.Errorf("leaving the log: %w", err))
	}
	s.drop(buckets)
	return nil
}

// Abandon forgets every bucket and writes nothing, since other nodes may have taken them.
func (s *Store) Abandon() {
	s.moving.Lock()
	defer s.moving.Unlock()
	if held := s.tenure.Load().held; s.lifetime.Err() == nil {
		s.serve(held, false)
		defer s.holdRewrites(held)()
		// The log is now for the buckets' next holders to remove.
		s.beginLog(0)
		s.drop(held)
	}
}

// holdRewrites stops the buckets' merges, and waits out deletions and retention, until resume is called.
func (s *Store) holdRewrites(buckets rowkey.BucketSet) (resume func()) {
	for number := range buckets.All() {
		s.buckets[number].leaving.Store(true)
	}
	for number := range buckets.All() {
		s.buckets[number].tidying.Lock()
	}
	s.rewriting.Lock()
	return func() {
		s.rewriting.Unlock()
		for number := range buckets.All() {
			s.buckets[number].leaving.Store(false)
			s.buckets[number].tidying.Unlock()
		}
	}
}

// drop forgets buckets that are not served. The caller holds off rewrites.
func (s *Store) drop(buckets rowkey.BucketSet) {
	for number := range buckets.All() {
		b := s.buckets[number]
		b.maintenance.Lock()
		defer b.maintenance.Unlock()
	}
	s.gate.Lock()
	defer s.gate.Unlock()
	t := s.tenure.Load()
	for number := range buckets.All() {
		b := s.buckets[number]
		b.left.Store(t.number)
		b.mu.Lock()
		generations := b.generationsLocked()
		b.active, b.sealed, b.listings = s.newGeneration(newRoster()), nil, nil
		b.mu.Unlock()
		b.removals.Add(1)
		for _, g := range generations {
			s.pressure.add(-g.weight.Load())
		}
		s.discharge(generations)
	}
	s.setTenureLocked(t.held.Without(buckets), t.served)
	s.wire.forget(buckets)
	s.directory.replace(buckets, nil)
	s.deletions.forget(buckets, math.MaxUint64)
	s.catalogs.clear()
}

// discharge gives up a bucket's generations, the last of which has its active series.
func (s *Store) discharge(generations []*generation) {
	r := generations[len(generations)-1].roster
	for series := range uint32(len(r.members)) {
		t := r.row(series).shape.table
		s.census.discharge(t.tenant, t.metric)
	}
	s.census.bytes.Add(-r.bytes)
	for _, g := range generations {
		g.unpin()
	}
}
