package series

import (
	"context"
	"errors"
	"runtime"
	"time"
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
	for range max(1, runtime.GOMAXPROCS(0)/4) {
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

// relieveHead flushes the heaviest bucket whenever the head is over its budget.
func (s *Store) relieveHead() {
	for {
		select {
		case <-s.lifetime.Done():
			return
		case <-s.pressure.wake:
		}
		for s.pressure.weight.Load() > s.pressure.budget() && s.lifetime.Err() == nil {
			b, hasSealed := s.heaviestBucket()
			if b == nil {
				break
			}
			if !hasSealed {
				s.seal(b)
			}
			err := s.flushSealed(s.lifetime, b)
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

// heaviestBucket claims the heaviest bucket that no other worker is flushing.
func (s *Store) heaviestBucket() (heaviest *bucket, hasSealed bool) {
	var most int64
	for _, b := range s.buckets {
		var weight int64
		b.mu.RLock()
		generations := b.generationsLocked()
		b.mu.RUnlock()
		for _, g := range generations {
			weight += g.weight.Load()
		}
		if weight > most && !b.relieving.Load() {
			most, heaviest, hasSealed = weight, b, len(generations) > 1
		}
	}
	if heaviest == nil || !heaviest.relieving.CompareAndSwap(false, true) {
		return nil, false
	}
	return heaviest, hasSealed
}

func (s *Store) flushAllSealed(ctx context.Context) (err error) {
	for _, b := range s.buckets {
		err = errors.Join(err, s.flushSealed(ctx, b))
	}
	return err
}

// Maintain does the work that falls due with time: flushes, unfinished deletions, retention and
// merges. Elapsed is the time since the last call. Unless the store is Manual, it calls this itself.
func (s *Store) Maintain(ctx context.Context, elapsed time.Duration) error {
	now, crowded := s.now(), s.census.crowded.Load()
	for _, b := range s.buckets {
		due := maxGenerationAge / 2 * time.Duration(len(s.buckets)+b.number) / time.Duration(len(s.buckets))
		if crowded {
			due = crowdedAge
		}
		b.mu.RLock()
		age, idle := now.Sub(b.active.opened), len(b.active.roster.members) == 0
		b.mu.RUnlock()
		if !idle && (age >= due || age < 0) {
			s.seal(b)
		}
	}
	s.census.crowded.Store(false)
	err := errors.Join(s.flushAllSealed(ctx), s.finishDeletions(ctx), s.Expire(ctx, elapsed))
	for _, b := range s.buckets {
		err = errors.Join(err, s.tidy(ctx, b, scheduleAt(now)))
	}
	return err
}
