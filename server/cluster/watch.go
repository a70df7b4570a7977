package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// silence is how long a member's heartbeat has been seen to stay the same.
type silence struct {
	last heartbeat
	long time.Duration
}

// watch evicts the members that have fallen silent. Silence is counted only while this node runs
// and reaches the engine itself, so neither its own pause nor an outage makes it blame the others.
func (s *session) watch() {
	var silences map[string]silence
	for surveyed := time.Now(); s.ctx.Err() == nil; sleep(s.ctx, s.opts.Beat/2, nil) {
		ctx, cancel := context.WithTimeout(s.ctx, s.beats(contactBeats))
		c, beats, err := s.registry.survey(ctx, s.wards())
		cancel()
		watched := min(time.Since(surveyed), s.opts.Beat)
		if surveyed = time.Now(); err != nil {
			continue
		}
		if !s.steady() {
			watched = 0
		}
		s.learn(c)
		earlier := silences
		silences = make(map[string]silence, len(beats))
		for id, last := range beats {
			silences[id] = silence{last: last}
			if was, known := earlier[id]; known && bytes.Equal(last, was.last) {
				silences[id] = silence{last, was.long + watched}
			}
			s.judge(id, silences[id])
		}
	}
}

// wards returns the few members after this one and any that do not answer, so that the engine's
// load does not grow with the square of the cluster.
func (s *session) wards() (wards []member) {
	const neighbours = 3
	v := s.view.Load()
	own := slices.IndexFunc(v.members, func(m member) bool { return m.ID == s.id })
	for i := 1; i < len(v.members); i++ {
		if m := v.members[(own+i)%len(v.members)]; i <= neighbours || !s.reaches(v.peers[m.ID]) {
			wards = append(wards, m)
		}
	}
	return wards
}

func (s *session) judge(id string, quiet silence) {
	p := s.view.Load().peers[id]
	if p == nil {
		return
	}
	limit := s.beats(silentBeats)
	if s.reaches(p) {
		limit = s.beats(mutedBeats)
	}
	if quiet.last == nil {
		limit = s.opts.Beat // Whoever revoked it is probably about to finish the job.
	}
	if quiet.long < limit {
		return
	}
	if err := s.expel(p, quiet); err != nil && s.ctx.Err() == nil {
		s.logger.Warn("taking a silent node's buckets failed; trying again", "node", p.address, "err", err)
	}
}

func (s *session) expel(p *peer, quiet silence) error {
	if quiet.last == nil {
		return s.evict(s.ctx, p.id)
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.beats(engineBeats))
	defer cancel()
	if revoked, err := s.registry.revokeSilent(ctx, p.id, quiet.last); err != nil || !revoked {
		return err
	}
	s.metrics.revocations.Inc()
	s.logger.Warn("revoked the session of a silent node", "node", p.address, "session", p.id, "silent", quiet.long.Round(time.Millisecond))
	return s.amend(s.ctx, func(c *chart) { c.remove(p.id) })
}

const greetMethod = "Greet"

// greeting shows that one node can reach another, and tells it of the newest chart.
type greeting struct {
	From    string
	Version int64
}

// greet calls every other member at each beat, and whenever the chart changes.
func (s *session) greet() {
	var calls sync.WaitGroup
	defer calls.Wait()
	for s.ctx.Err() == nil {
		v := s.view.Load()
		s.greetAll(s.ctx, v, &calls)
		sleep(s.ctx, s.opts.Beat, v.outdated)
	}
}

// announce tells the others of the chart without waiting for their next survey.
func (s *session) announce() {
	ctx, cancel := context.WithTimeout(s.lifetime, s.opts.Beat)
	defer cancel()
	var calls sync.WaitGroup
	s.greetAll(ctx, s.view.Load(), &calls)
	calls.Wait()
}

func (s *session) greetAll(ctx context.Context, v *view, calls *sync.WaitGroup) {
	for id, p := range v.peers {
		if id == s.id {
			continue
		}
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, s.beats(contactBeats))
			defer cancel()
			if p.ask(ctx, greetMethod, greeting{From: s.id, Version: v.version}, new(struct{})) == nil {
				p.answered.mark()
				s.stir()
			}
		})
	}
}

func (n *Node) answerGreeting(ctx context.Context, request []byte) (any, error) {
	var g greeting
	if err := json.Unmarshal(request, &g); err != nil {
		return nil, err
	}
	// A node that cannot read the engine still answers: that is how the others tell it from a dead one.
	ctx, cancel := context.WithTimeout(ctx, n.opts.Beat)
	defer cancel()
	_ = n.catchUp(ctx, g.Version)
	if p := n.view.Load().peers[g.From]; p != nil {
		p.called.mark()
		n.session.Load().stir()
	}
	return struct{}{}, nil
}

func (n *Node) reaches(p *peer) bool { return p.answered.within(n.beats(contactBeats)) }

func (s *session) stir() {
	select {
	case s.stirred <- struct{}{}:
	default:
	}
}
