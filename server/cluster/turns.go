package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"github.com/salar/salar/storage/series"
)

const turnMethod = "Turn"

// turns lets one write at a time, in the whole cluster, add series to a tenant. A node asks every
// other holder of buckets, and each answers with its count once it has no earlier claim of its
// own (Ricart and Agrawala's algorithm). That is one round trip, with no coordinator to lose, and
// all the writes that wait on a node share it.
type turns struct {
	mu sync.Mutex
	// clock is past every ticket that this node has seen.
	clock    uint64
	byTenant map[string]*turn
}

// turn is this node's claim on a tenant, while any write waits or adds.
type turn struct {
	claim
	won     bool
	waiting []*admission
	// over is closed when the claim ends.
	over chan struct{}
}

// claim is a request for a turn. The lowest ticket goes first.
type claim struct {
	Tenant  string
	Ticket  uint64
	Session string
	// Version is that of the claimant's chart. Whoever answers learns it, and so learns whom to ask.
	Version int64
}

func (c claim) precedes(other claim) bool {
	return cmp.Or(cmp.Compare(c.Ticket, other.Ticket), cmp.Compare(c.Session, other.Session)) < 0
}

type consent struct {
	Count   series.Census
	Version int64
}

// admission is a write that waits for the turn.
type admission struct {
	ctx     context.Context
	granted chan grant
	done    chan struct{}
}

type grant struct {
	others series.Census
	err    error
}

// Admit implements series.Cluster.
func (n *Node) Admit(ctx context.Context, tenant string) (series.Census, func(), error) {
	a := &admission{ctx: ctx, granted: make(chan grant), done: make(chan struct{})}
	n.turns.mu.Lock()
	t := n.turns.byTenant[tenant]
	if t == nil {
		t = n.claimLocked(tenant)
	}
	t.waiting = append(t.waiting, a)
	n.turns.mu.Unlock()
	select {
	case g := <-a.granted:
		if g.err != nil {
			return series.Census{}, nil, g.err
		}
		return g.others, sync.OnceFunc(func() { close(a.done) }), nil
	case <-ctx.Done():
		return series.Census{}, nil, ctx.Err()
	}
}

func (n *Node) claimLocked(tenant string) *turn {
	n.turns.clock++
	t := &turn{claim: claim{Tenant: tenant, Ticket: n.turns.clock, Session: n.sessionID()}, over: make(chan struct{})}
	n.turns.byTenant[tenant] = t
	go n.takeTurn(t)
	return t
}

// takeTurn admits, one by one, the writes that wait when it wins. Later ones need a new claim, so
// that a busy node does not starve the others.
func (n *Node) takeTurn(t *turn) {
	others, err := n.win(t)
	n.turns.mu.Lock()
	admitted := t.waiting
	t.waiting = nil
	n.turns.mu.Unlock()
	for _, a := range admitted {
		select {
		case a.granted <- grant{others, err}:
			if err == nil {
				<-a.done
			}
		case <-a.ctx.Done():
		}
	}
	n.turns.mu.Lock()
	defer n.turns.mu.Unlock()
	close(t.over)
	delete(n.turns.byTenant, t.Tenant)
	if len(t.waiting) > 0 {
		n.claimLocked(t.Tenant).waiting = t.waiting
	}
}

// win returns once every other holder in the newest chart has consented.
func (n *Node) win(t *turn) (others series.Census, err error) {
	ctx, cancel := context.WithTimeout(n.lifetime, n.opts.Patience)
	defer cancel()
	var counts sync.Map // of series.Census, by session
	err = n.persist(ctx, moved, func(*view) error {
		for {
			v, unasked := n.unasked(t, &counts)
			if len(unasked) == 0 {
				others = v.sum(&counts)
				return nil
			}
			request := t.claim
			request.Version = v.version
			if err := cmp.Or(concurrently(unasked, func(p *peer) error {
				var c consent
				if err := p.ask(ctx, turnMethod, request, &c); err != nil {
					return err
				}
				if err := n.catchUp(ctx, c.Version); err != nil {
					return err
				}
				counts.Store(p.id, c.Count)
				return nil
			})...); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return others, unavailable("counting the tenant's series on the other nodes", err)
	}
	return others, nil
}

// unasked marks the turn as won if there are none. The lock keeps a holder that is new to this
// node from getting its consent between the two.
func (n *Node) unasked(t *turn, counts *sync.Map) (v *view, peers []*peer) {
	n.turns.mu.Lock()
	defer n.turns.mu.Unlock()
	v = n.view.Load()
	for _, m := range v.members {
		if _, asked := counts.Load(m.ID); !asked && !m.Leases.IsEmpty() && m.ID != t.Session && m.ID != n.sessionID() {
			peers = append(peers, v.peers[m.ID])
		}
	}
	t.won = len(peers) == 0
	return v, peers
}

// sum leaves out the nodes that have gone since they answered.
func (v *view) sum(counts *sync.Map) series.Census {
	total := series.Census{ByMetric: map[string]int{}}
	for _, m := range v.members {
		if count, ok := counts.Load(m.ID); ok {
			total.Series += count.(series.Census).Series
			for metric, n := range count.(series.Census).ByMetric {
				total.ByMetric[metric] += n
			}
		}
	}
	return total
}

func (n *Node) answerTurn(ctx context.Context, request []byte) (any, error) {
	var theirs claim
	if err := json.Unmarshal(request, &theirs); err != nil {
		return nil, err
	}
	if err := n.catchUp(ctx, theirs.Version); err != nil {
		return nil, err
	}
	n.turns.mu.Lock()
	n.turns.clock = max(n.turns.clock, theirs.Ticket)
	ours := n.turns.byTenant[theirs.Tenant]
	ahead := ours != nil && (ours.won || ours.precedes(theirs))
	n.turns.mu.Unlock()
	if ahead {
		select {
		case <-ours.over:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return consent{Count: n.store.Census(theirs.Tenant), Version: n.view.Load().version}, nil
}
