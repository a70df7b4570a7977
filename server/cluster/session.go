package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/salar/salar/storage/series"
)

var (
	errRevoked = errors.New("the session was revoked")
	errNoLease = fmt.Errorf("%w: the node's session has ended", series.ErrMoved)
)

// session is a node's membership, from joining until it leaves or is revoked. No other node takes
// its buckets while its row exists.
type session struct {
	*Node
	id string
	// first is set for the process's first session.
	first bool
	// ctx ends when the session does.
	ctx context.Context
	end context.CancelCauseFunc

	beaten moment
	// stirred wakes the lessee, for news that is not a new chart.
	stirred chan struct{}
	checks  coalescer
}

// openSession never tries an id twice: a write that failed might arrive after a revocation.
func (n *Node) openSession(number int) (*session, error) {
	s := &session{Node: n, id: fmt.Sprintf("%s-%d", n.name, number), first: n.session.Load() == nil, stirred: make(chan struct{}, 1)}
	ctx, cancel := context.WithTimeout(n.leaving, n.beats(engineBeats))
	defer cancel()
	if _, err := n.registry.create(ctx, sessionPrefix+s.id, newHeartbeat(0, false)); err != nil {
		return nil, err
	}
	s.ctx, s.end = context.WithCancelCause(n.lifetime)
	s.beaten.mark()
	n.session.Store(s)
	return s, nil
}

// run returns why the session ended.
func (s *session) run() error {
	var running sync.WaitGroup
	running.Go(s.beat)
	if s.enrol() {
		running.Go(s.watch)
		running.Go(s.greet)
		(&lessee{session: s}).run()
	}
	s.end(nil)
	running.Wait()
	return context.Cause(s.ctx)
}

func (s *session) beat() {
	for count := int64(1); s.ctx.Err() == nil; count++ {
		sleep(s.ctx, s.opts.Beat, nil)
		me := s.view.Load().member(s.id)
		ctx, cancel := context.WithTimeout(s.ctx, s.beats(contactBeats))
		lasts, err := s.registry.beat(ctx, s.id, newHeartbeat(count, me != nil && me.Leases == s.store.Held()))
		cancel()
		switch {
		case s.ctx.Err() != nil:
		case err != nil:
			s.metrics.beatFailures.Inc()
			s.logger.Warn("a heartbeat did not reach the engine", "err", err)
		case !lasts:
			s.end(errRevoked)
		default:
			s.beaten.mark()
		}
	}
}

// steady reports whether the engine takes this node's heartbeats.
func (s *session) steady() bool { return s.beaten.within(s.beats(contactBeats)) }

// enrol reports whether the session entered the chart before it ended or the node began to leave.
func (s *session) enrol() bool {
	for s.ctx.Err() == nil && s.leaving.Err() == nil {
		err := s.tryEnrol()
		if err == nil {
			s.logger.Info("joined the cluster", "session", s.id, "address", s.opts.Address, "nodes", len(s.view.Load().members))
			return true
		}
		s.logger.Warn("joining the cluster failed; trying again", "err", err)
		sleep(s.ctx, s.opts.Beat, nil)
	}
	return false
}

// tryEnrol replaces the node's earlier sessions. After a restart it keeps their leases, unless
// they had not been adopted: then they may be what brought the node down.
func (s *session) tryEnrol() error {
	ctx, cancel := context.WithTimeout(s.ctx, s.beats(2*engineBeats))
	defer cancel()
	if err := s.refresh(ctx); err != nil {
		return err
	}
	inherits := map[string]bool{}
	for _, m := range s.view.Load().members {
		restarted := s.first && m.Seat == s.opts.Seat && m.Address == s.opts.Address
		if m.ID == s.id || !restarted && !strings.HasPrefix(m.ID, s.name) {
			continue
		}
		last, err := s.registry.lastBeat(ctx, m.ID)
		if err == nil {
			err = s.registry.revoke(ctx, m.ID)
		}
		if err != nil {
			return err
		}
		inherits[m.ID] = restarted && last.serving()
	}
	return s.amend(ctx, func(c *chart) {
		me := member{ID: s.id, Address: s.opts.Address, Seat: s.opts.Seat, State: Standby}
		for id, inherit := range inherits {
			if former := c.member(id); former != nil && inherit && former.State == Active {
				me.State, me.Leases = Active, me.Leases.With(former.Leases)
			}
			c.remove(id)
		}
		if c.member(s.id) == nil {
			c.members = append(c.members, me)
		}
	})
}

// resign spares the others the wait for this session's silence.
func (s *session) resign() {
	if s.lifetime.Err() != nil {
		return
	}
	if err := s.evict(s.lifetime, s.id); err != nil {
		s.logger.Warn("leaving the cluster failed; the others will notice the silence", "err", err)
		return
	}
	s.announce()
	s.logger.Info("left the cluster")
}

// evict revokes a session, and only then leases its buckets to others.
func (n *Node) evict(ctx context.Context, id string) error {
	revoking, cancel := context.WithTimeout(ctx, n.beats(engineBeats))
	defer cancel()
	if err := n.registry.revoke(revoking, id); err != nil {
		return err
	}
	return n.amend(ctx, func(c *chart) { c.remove(id) })
}

// Confirm implements series.Cluster.
func (n *Node) Confirm(ctx context.Context) error {
	s := n.session.Load()
	if s == nil {
		return nil // It has never had a bucket.
	}
	return s.checks.join(ctx, s.check)
}

func (s *session) check() error {
	ctx, cancel := context.WithTimeout(s.ctx, s.beats(mutedBeats))
	defer cancel()
	if ctx.Err() != nil {
		return errNoLease
	}
	last, err := s.registry.lastBeat(ctx, s.id)
	if err == nil && last == nil {
		s.end(errRevoked)
	}
	if s.ctx.Err() != nil {
		return errNoLease
	}
	if err != nil {
		return unavailable("confirming this node's leases", err)
	}
	return nil
}
