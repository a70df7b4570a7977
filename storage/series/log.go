package series

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/salar/salar/storage/table"
)

// A log row's key is its bucket, its generation and its place in that generation.
const (
	logPrefixSize = 1 + 8
	logKeySize    = logPrefixSize + 8
)

func appendLogPrefix(dst []byte, bucket int, id generationID) []byte {
	return binary.BigEndian.AppendUint64(append(dst, byte(bucket)), uint64(id))
}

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
	for _, c := range group {
		for _, r := range c.records {
			g := r.bucket.active
			q.keys = binary.BigEndian.AppendUint64(appendLogPrefix(q.keys, r.bucket.number, g.id), g.records.Add(1))
			q.mutations = append(q.mutations, table.Mutation{Family: logFamily, Value: c.data[r.start:r.end]})
		}
	}
	for i := range q.mutations {
		q.rows = append(q.rows, table.RowMutation{Key: q.keys[i*logKeySize:][:logKeySize], Mutations: q.mutations[i : i+1]})
	}
	defer clear(q.mutations)
	s.metrics.commits.Inc()
	// One sender that leaves must not fail the others in its group.
	if err := s.tables.log.Apply(s.lifetime, q.rows); err != nil {
		return fmt.Errorf("writing %d log records: %w", len(q.rows), err)
	}
	return nil
}

func (s *Store) applyCommit(c *commit) error {
	var weight int64
	defer func() { s.pressure.add(weight) }()
	for _, r := range c.records {
		points, _, err := splitRecord(c.data[r.start:r.end])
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

// replay rebuilds a bucket's unflushed generations from the log. They come back sealed, under
// their old ids, so that a flush which a crash cut short is overwritten and not repeated.
func (s *Store) replay(ctx context.Context, b *bucket) error {
	var (
		g       *generation
		numbers []uint32
		flushed []generationID
	)
	scan := table.Scan{Ranges: []table.Range{table.PrefixRange([]byte{byte(b.number)})}, Background: true}
	err := s.tables.log.Scan(ctx, scan, func(row []byte, cell *table.Cell) (err error) {
		if len(row) != logKeySize {
			return corrupt("the log", errMalformedRecord)
		}
		id := generationID(binary.BigEndian.Uint64(row[1:]))
		if id <= b.checkpoint {
			if len(flushed) == 0 || flushed[len(flushed)-1] != id {
				flushed = append(flushed, id)
			}
			return nil
		}
		if g == nil || g.id != id {
			g, numbers = newGeneration(id, b.active.roster, s.now()), []uint32{}
			b.sealed = append(b.sealed, g)
		}
		if numbers, err = s.replayRecord(b, g, cell.Value, numbers); err != nil {
			return corrupt(fmt.Sprintf("log row %x", row), err)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("replaying the log of bucket %d: %w", b.number, err)
	}
	for _, g := range b.sealed {
		g.markQuiet(s.now().UnixMilli())
	}
	for _, id := range flushed {
		if err := s.truncateLog(ctx, b, id); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) replayRecord(b *bucket, g *generation, record []byte, numbers []uint32) ([]uint32, error) {
	points, definitions, err := splitRecord(record)
	if err != nil {
		return nil, err
	}
	err = readDefinitions(definitions, func(logged uint32, ident *identity) error {
		if logged > maxSeriesPerBucket {
			return errMalformedRecord
		}
		series, err := s.enrol(b, ident, nil)
		numbers = append(numbers, make([]uint32, max(0, int(logged)+1-len(numbers)))...)
		numbers[logged] = series + 1
		return err
	})
	if err != nil {
		return nil, err
	}
	g.records.Add(1)
	gained, err := g.apply(points, numbers)
	s.pressure.add(gained)
	return numbers, err
}

func (s *Store) truncateLog(ctx context.Context, b *bucket, id generationID) error {
	if err := s.tables.log.DropPrefix(ctx, appendLogPrefix(nil, b.number, id)); err != nil {
		return fmt.Errorf("truncating the log of bucket %d: %w", b.number, err)
	}
	return nil
}
