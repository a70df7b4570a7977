package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/salar/salar/rowkey"
)

// maxFailures is how many adoptions or handovers may fail in a row before a node stands down.
const maxFailures = 3

// maxHandover is how many buckets go at once. Requests wait while the last of their points are
// flushed, so a large move is made in several short steps.
const maxHandover = 16

// lessee keeps the store's buckets in step with the session's leases, and the leases even.
type lessee struct {
	*session
	// releasing are no longer served, and stay so until a write of the chart is known to have succeeded.
	releasing rowkey.BucketSet
	failures  int
	// cutOff is when the node was first seen to be out of reach, or zero.
	cutOff time.Time
	warned moment
}

// run returns when the session has ended, or the node is leaving and has no more to hand over.
func (l *lessee) run() {
	defer context.AfterFunc(l.leaving, l.stir)()
	for l.ctx.Err() == nil {
		v := l.view.Load()
		me := v.member(l.id)
		if me == nil {
			l.end(errRevoked)
			return
		}
		if l.leaving.Err() != nil && (me.Leases.IsEmpty() || !l.steady()) {
			return
		}
		acted, err := l.step(v, me)
		switch {
		case err != nil && l.ctx.Err() == nil:
			l.logger.Warn("moving buckets failed; trying again", "err", err)
			sleep(l.ctx, l.opts.Beat/2, nil)
		case !acted:
			select {
			case <-v.outdated:
			case <-l.stirred:
			case <-l.ctx.Done():
			case <-time.After(l.opts.Beat):
			}
		}
	}
}

// step does the most urgent thing that there is to do. A bucket that no one serves comes first.
func (l *lessee) step(v *view, me *member) (acted bool, err error) {
	if !l.releasing.IsEmpty() {
		return true, l.release()
	}
	if state := l.wantedState(v, me); state != me.State {
		return true, l.become(state)
	}
	held := l.store.Held()
	unserved := me.Leases.Without(held)
	surplus := l.surplus(v, me)
	switch {
	case surplus > 0 && !unserved.IsEmpty():
		l.releasing = pick(surplus, unserved)
		return true, l.release()
	case !unserved.IsEmpty():
		return true, l.adopt(unserved)
	case surplus > 0:
		return true, l.handOver(v, pick(min(surplus, maxHandover), held))
	}
	return false, nil
}

// surplus puts off mere evening out while a node is out of reach, and so perhaps about to go.
func (l *lessee) surplus(v *view, me *member) int {
	if me.State == Active && slices.ContainsFunc(v.active(l.id), func(m *member) bool { return !l.reaches(v.peers[m.ID]) }) {
		return 0
	}
	return v.surplus(me, l.buckets.Len())
}

func (l *lessee) wantedState(v *view, me *member) State {
	others := v.active(l.id)
	reachable := l.reachable(v, others)
	switch {
	case l.leaving.Err() != nil:
		return Leaving
	case len(others) == 0:
		return Active
	case l.resting():
		return Standby
	case me.State == Active && (reachable || time.Since(l.cutOff) < l.beats(cutOffBeats)):
		return Active
	case reachable && l.steady():
		return Active
	}
	return Standby
}

// reachable reports whether at least half of the others get through to this node.
func (l *lessee) reachable(v *view, others []*member) bool {
	callers := 0
	for _, m := range others {
		if v.peers[m.ID].called.within(l.beats(contactBeats)) {
			callers++
		}
	}
	if 2*callers >= len(others) {
		l.cutOff = time.Time{}
		return true
	}
	if l.cutOff.IsZero() || !l.steady() {
		// Without the engine, the others may be dead and no one has been able to say so.
		l.cutOff = time.Now()
	}
	if time.Since(l.cutOff) >= l.beats(cutOffBeats) && !l.warned.within(l.beats(60)) {
		l.warned.mark()
		l.logger.Warn("most nodes cannot reach this one, so it takes no buckets: check --advertise and the network", "address", l.opts.Address)
	}
	return false
}

// become leaves the last active node active, even if two stand down at once.
func (l *lessee) become(state State) error {
	return l.amend(l.ctx, func(c *chart) {
		if me := c.member(l.id); me != nil && (state != Standby || len(c.active(l.id)) > 0) {
			me.State = state
		}
	})
}

func (l *lessee) release() error {
	err := l.amend(l.ctx, func(c *chart) {
		if me := c.member(l.id); me != nil {
			me.Leases = me.Leases.Without(l.releasing)
		}
	})
	if err == nil {
		l.releasing = rowkey.BucketSet{}
	}
	return err
}

func (l *lessee) adopt(buckets rowkey.BucketSet) error {
	// A node that is leaving has no use for the rest of a replay.
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	defer context.AfterFunc(l.leaving, cancel)()
	err := l.move(ctx, "in", buckets, l.store.Adopt)
	if l.leaving.Err() != nil {
		return nil
	}
	if l.failures >= maxFailures {
		l.failures = 0
		l.record.strike()
	}
	return err
}

// handOver ends the session if a node that has stood down keeps failing, since the others can then
// replay its log instead.
func (l *lessee) handOver(v *view, buckets rowkey.BucketSet) error {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	go func() { l.awaitNewLeases(ctx, v); cancel() }()
	err := l.move(ctx, "out", buckets, l.store.HandOver)
	switch {
	case err == nil:
		l.releasing = buckets
	case ctx.Err() != nil:
		return nil
	case l.failures >= maxFailures && v.member(l.id).State != Active:
		l.end(err)
	}
	return err
}

// awaitNewLeases lets a lost node's buckets interrupt a handover, which can be long.
func (l *lessee) awaitNewLeases(ctx context.Context, v *view) {
	for known := v.member(l.id).Leases; ; {
		select {
		case <-ctx.Done():
			return
		case <-v.outdated:
		}
		v = l.view.Load()
		if me := v.member(l.id); me != nil && !me.Leases.Without(known).IsEmpty() {
			return
		}
	}
}

// move ends the session if f hangs. The heartbeats then stop, whether or not it ever returns.
func (l *lessee) move(ctx context.Context, direction string, buckets rowkey.BucketSet, f func(context.Context, rowkey.BucketSet) error) error {
	start := time.Now()
	defer time.AfterFunc(l.beats(moveBeats<<l.record.strikes), func() { l.end(errors.New("moving buckets took too long")) }).Stop()
	if err := f(ctx, buckets); err != nil {
		// An outage of the engine is no reason to think that another node would do better.
		if l.steady() && ctx.Err() == nil {
			l.failures++
		}
		return fmt.Errorf("moving %d buckets %s: %w", buckets.Len(), direction, err)
	}
	l.failures = 0
	l.metrics.moves.WithLabelValues(direction).Add(float64(buckets.Len()))
	l.logger.Info("moved buckets", "direction", direction, "buckets", buckets.Len(), "held", l.store.Held().Len(), "took", time.Since(start).Round(time.Millisecond))
	return nil
}
