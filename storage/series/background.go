package series

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/salar/salar/rowkey"
)

const (
	// A generation is sealed when it is from half this age to all of it; buckets differ, so that
	// their flushes spread out.
	maxGenerationAge = time.Hour
	// crowdedAge takes its place while new series are refused, since only a seal frees room.
	crowdedAge = 5 * time.Minute

	passInterval = time.Minute
	retryDelay   = time.Second
)

func (s *Store) startBackground() {
	flushers := max(1, runtime.GOMAXPROCS(0)/4)
	if s.cluster != nil {
		flushers = max(flushers, remoteWorkers/4)
	}
	for range flushers {
		s.background.Go(s.relieveHead)
	}
	s.background.Go(func() {
		s.report(s.flushAllSealed(s.lifetime))
		s.report(s.Expire(s.lifetime, 0))
		ticker := time.NewTicker(passInterval)
		defer ticker.Stop()
		for last := time.Now(); ; {
			select {
			case <-s.lifetime.Done():
				return
			case now := <-ticker.C:
				s.report(s.Maintain(s.lifetime, now.Sub(last)))
				last = now
			}
		}
	})
}

func (s *Store) report(err error) {
	if err != nil && s.lifetime.Err() == nil {
		s.logger.Error("background work failed and will be tried again", "err", err)
	}
}

// relieveHead flushes buckets whenever the head or the log has grown too large.
func (s *Store) relieveHead() {
	for {
		select {
		case <-s.lifetime.Done():
			return
		case <-s.pressure.wake:
		}
		for s.lifetime.Err() == nil {
			b := s.nextToFlush()
			if b == nil || !b.relieving.CompareAndSwap(false, true) {
				break
			}
			if !b.hasSealed() {
				s.seal(b.alone())
			}
			err := errors.Join(s.flushSealed(s.lifetime, b), s.trimLogs(s.lifetime))
			if b.relieving.Store(false); err != nil {
				s.report(err)
				select {
				case <-s.lifetime.Done():
				case <-time.After(retryDelay):
				}
			}
		}
	}
}

// nextToFlush picks among the buckets that no other worker is flushing, if any should be flushed.
func (s *Store) nextToFlush() (next *bucket) {
	if use := s.logUse(); use.overgrown() && use.oldest != nil && !use.oldest.relieving.Load() {
		return use.oldest
	}
	if s.pressure.weight.Load() <= s.pressure.budget() {
		return nil
	}
	var most int64
	for _, b := range s.heldBuckets() {
		var weight int64
		b.mu.RLock()
		for _, g := range b.generationsLocked() {
			weight += g.weight.Load()
		}
		b.mu.RUnlock()
		if weight > most && !b.relieving.Load() {
			most, next = weight, b
		}
	}
	return next
}

func (b *bucket) hasSealed() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.sealed) > 0
}

func (s *Store) flushAllSealed(ctx context.Context) (err error) {
	for _, b := range s.heldBuckets() {
		err = errors.Join(err, s.flushSealed(ctx, b))
	}
	if err = errors.Join(err, s.trimLogs(ctx)); err == nil && s.Held().Has(0) {
		// One node takes up what a crash left.
		return s.removeUnlistedLogs(ctx)
	}
	return err
}

// Maintain does the work that falls due with time: flushes, unfinished deletions, retention and
// merges. Elapsed is the time since the last call. Unless the store is Manual, it calls this itself.
func (s *Store) Maintain(ctx context.Context, elapsed time.Duration) error {
	now, crowded := s.now(), s.census.crowded.Load()
	var old rowkey.BucketSet
	for _, b := range s.heldBuckets() {
		due := maxGenerationAge / 2 * time.Duration(len(s.buckets)+b.number) / time.Duration(len(s.buckets))
		if crowded {
			due = crowdedAge
		}
		b.mu.RLock()
		age, idle := now.Sub(b.active.opened), len(b.active.roster.members) == 0
		b.mu.RUnlock()
		if !idle && (age >= due || age < 0) {
			old.Add(b.number)
		}
	}
	if !old.IsEmpty() {
		s.journal.cut()
		s.seal(old)
	}
	s.census.crowded.Store(false)
	err := errors.Join(s.flushAllSealed(ctx), s.finishDeletions(ctx), s.Expire(ctx, elapsed))
	for _, b := range s.heldBuckets() {
		err = errors.Join(err, s.tidy(ctx, b, scheduleAt(now)))
	}
	return err
}
