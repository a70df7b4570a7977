package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// view is the newest chart that a node knows, with a connection to each member. It never changes.
type view struct {
	chart
	peers map[string]*peer
	// outdated is closed when a newer view replaces this one.
	outdated chan struct{}
}

// learn replaces the view if the chart is newer. Calls to the members that are gone then fail.
func (n *Node) learn(c chart) {
	n.learning.Lock()
	defer n.learning.Unlock()
	old := n.view.Load()
	if c.version <= old.version {
		return
	}
	next := &view{chart: c, peers: make(map[string]*peer, len(c.members)), outdated: make(chan struct{})}
	for _, m := range c.members {
		if next.peers[m.ID] = old.peers[m.ID]; next.peers[m.ID] == nil {
			next.peers[m.ID] = n.newPeer(m)
		}
	}
	n.view.Store(next)
	close(old.outdated)
	for id, p := range old.peers {
		if next.peers[id] == nil {
			p.close()
		}
	}
}

func (n *Node) refresh(ctx context.Context) error {
	c, _, err := n.registry.survey(ctx, nil)
	if err == nil {
		n.learn(c)
	}
	return err
}

// catchUp reads the chart if another node has told of a newer one.
func (n *Node) catchUp(ctx context.Context, version int64) error {
	for n.view.Load().version < version {
		if err := n.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// amend changes the chart and leases out the buckets that this leaves free. It may call change
// several times, each with a newer chart. After an error the change may yet take effect.
func (n *Node) amend(ctx context.Context, change func(*chart)) error {
	ctx, cancel := context.WithTimeout(ctx, n.beats(engineBeats))
	defer cancel()
	pauses := n.newPauses()
	for {
		known := n.view.Load().chart
		next := chart{version: known.version + 1, members: slices.Clone(known.members)}
		change(&next)
		next.spread(n.buckets)
		// Even a change of nothing is written, since that rules out any earlier write still in flight.
		published, err := n.registry.publish(ctx, next)
		if err != nil {
			return err
		}
		if published {
			n.learn(next)
			return nil
		}
		sleep(ctx, pauses.NextBackOff(), nil)
		if err := n.refresh(ctx); err != nil {
			return err
		}
	}
}

func (n *Node) newPauses() backoff.BackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = n.opts.Beat/100, n.opts.Beat/4
	return pauses
}

// sleep ends early when the context does, or when wake delivers.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}
