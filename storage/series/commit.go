package series

import (
	"fmt"
	"sync"

	"github.com/salar/salar/storage/table"
)

// commit is one batch on its way through the log.
type commit struct {
	data    []byte
	records []record
	err     error
	// wake tells a waiting writer to lead the next group (true) or that its commit is over.
	wake chan bool
}

type record struct {
	bucket     *bucket
	start, end int
}

// committer groups concurrent commits under one sync. The first writer to arrive leads: it writes
// everything queued, hands the lead on, and applies its group while the next one is being synced.
type committer struct {
	mu      sync.Mutex
	queue   []*commit
	leading bool

	// These belong to the leader.
	keys      []byte
	rows      []table.RowMutation
	mutations []table.Mutation

	// applying is taken before the lead is handed on, so the head sees records in log order.
	applying sync.Mutex
}

// commit makes the records durable and then visible. The caller holds the gate.
func (s *Store) commit(c *commit) error {
	q := &s.committer
	q.mu.Lock()
	q.queue = append(q.queue, c)
	waits := q.leading
	q.leading = true
	q.mu.Unlock()
	if waits && !<-c.wake {
		return c.err
	}

	q.mu.Lock()
	group := q.queue
	q.queue = nil
	q.mu.Unlock()
	err := s.writeLog(group)

	q.applying.Lock()
	q.mu.Lock()
	if q.leading = len(q.queue) > 0; q.leading {
		q.queue[0].wake <- true
	}
	q.mu.Unlock()
	for _, member := range group {
		if member.err = err; err == nil {
			member.err = s.applyCommit(member)
		}
		if member != c {
			member.wake <- false
		}
	}
	q.applying.Unlock()
	return c.err
}

func (s *Store) writeLog(group []*commit) error {
	q := &s.committer
	q.keys, q.rows, q.mutations = q.keys[:0], q.rows[:0], q.mutations[:0]
	s.journal.mu.Lock()
	for _, c := range group {
		for records := c.records; len(records) > 0; {
			n := 1
			for n < len(records) && records[n].end-records[0].start <= maxCellBytes {
				n++
			}
			q.keys = s.journal.appendKeyLocked(q.keys, records[:n])
			q.mutations = append(q.mutations, table.Mutation{Family: logFamily, Value: c.data[records[0].start:records[n-1].end]})
			records = records[n:]
		}
	}
	s.journal.mu.Unlock()
	for i := range q.mutations {
		q.rows = append(q.rows, table.RowMutation{Key: q.keys[i*logKeySize:][:logKeySize], Mutations: q.mutations[i : i+1]})
	}
	defer clear(q.mutations)
	s.metrics.commits.Inc()
	// One sender that leaves must not fail the others in its group.
	if err := s.tables.log.Apply(s.lifetime, q.rows); err != nil {
		return fmt.Errorf("writing %d rows to the log: %w", len(q.rows), err)
	}
	// A node that takes the buckets after this finds the rows; one that took them before may not have.
	return s.confirm(s.lifetime)
}

func (s *Store) applyCommit(c *commit) error {
	var weight int64
	defer func() { s.pressure.add(weight) }()
	for _, r := range c.records {
		points, _, err := splitRecord(c.data[r.start+recordHeaderSize : r.end])
		if err != nil {
			return err
		}
		r.bucket.mu.Lock()
		gained, err := r.bucket.active.apply(points, nil)
		if r.bucket.active.streams.ReachedNewDay() {
			r.bucket.arrivals.Add(1)
		}
		r.bucket.mu.Unlock()
		if weight += gained; err != nil {
			return err
		}
	}
	return nil
}
