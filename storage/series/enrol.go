package series

import (
	"fmt"
	"math"
)

// enrol gives an entry its handle, or says why it can have none.
func (w *write) enrol(entry int, ident *identity) error {
	s := w.store
	b := s.buckets[ident.bucket(s.layout)]
	if s.cluster != nil && w.err == nil {
		w.err = w.clearWithCluster(b, ident)
	}
	if w.err != nil {
		return w.err
	}
	series, err := s.enrol(b, ident, w.limits)
	if err != nil {
		return err
	}
	if ident.lane.flags() == hasReplicas {
		s.changes.noteReplicas(ident.tenant)
	}
	w.learn(entry, newHandle(b.number, series, ident.lane == deltaLane))
	return nil
}

func (w *write) learn(entry int, h handle) {
	key := w.batch.keyOf(&w.batch.entries[entry])
	key.handle = h
	w.handles[entry], w.learned = h, append(w.learned, key)
}

// clearWithCluster checks that the bucket is served here. Before the first series that counts
// toward a limit of the whole cluster, it takes the tenant's turn and learns what others hold.
func (w *write) clearWithCluster(b *bucket, ident *identity) error {
	if !w.store.Held().Has(b.number) {
		return ErrMoved
	}
	if w.done != nil || w.limits.SeriesPerTenant == 0 && w.limits.SeriesPerMetric == 0 {
		return nil
	}
	b.mu.RLock()
	_, known := b.active.roster.find(ident)
	b.mu.RUnlock()
	if known {
		return nil
	}
	others, done, err := w.store.cluster.Admit(w.ctx, w.batch.tenant)
	if err == nil {
		w.limits, w.done = new(*w.limits), done
		w.limits.elsewhere = &others
	}
	return err
}

func (w *write) endTurn() {
	if w.done != nil {
		w.done()
		w.done = nil
	}
}

// enrol returns the number of a series in the bucket's active roster, adding it if the limits allow.
func (s *Store) enrol(b *bucket, ident *identity, limits *Limits) (uint32, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.active.roster
	before := r.bytes
	series, found := r.find(ident)
	switch {
	case found:
		if r.hasNewTraits(series, ident) && (limits == nil || !s.census.full()) {
			r.place(series, ident)
		}
	case len(r.members) >= maxSeriesPerBucket || r.bytes >= math.MaxUint32:
		return 0, fmt.Errorf("its bucket is at the limit of %d active series or 4 GiB of labels", maxSeriesPerBucket)
	default:
		if err := s.census.enrol(ident.tenant, ident.metric, limits); err != nil {
			return 0, err
		}
		series = r.add(ident)
	}
	s.census.bytes.Add(r.bytes - before)
	return series, nil
}
