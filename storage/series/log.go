package series

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
)

// A store has one log for all its buckets, so that a commit is one request to the engine. A row's
// key is the writer, the place where its segment starts, and its own place. Places count bytes.
const (
	logPrefixSize = 4 + 8
	logKeySize    = logPrefixSize + 8

	// maxSegmentBytes is the unit in which the log is removed, and a partition's size in Cassandra.
	maxSegmentBytes = 32 << 20
	// noPlace is above every place in the log.
	noPlace = math.MaxUint64
)

// journal tracks the end of the store's log, and the segments that have yet to be removed.
type journal struct {
	// writer is the epoch at which the log began.
	writer atomic.Uint32

	mu  sync.Mutex
	end uint64
	// segments are where each starts. The last takes new rows, and may have none yet.
	segments []uint64
}

// beginLog leaves the present log as it is, and starts an empty one.
func (s *Store) beginLog(writer uint32) {
	s.truncating.Lock()
	defer s.truncating.Unlock()
	j := &s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writer.Store(writer)
	j.end, j.segments = 0, []uint64{0}
}

// appendWriter puts the low byte first, so that an engine spreads the logs of several nodes.
func appendWriter(dst []byte, writer uint32) []byte {
	return binary.LittleEndian.AppendUint32(dst, writer)
}

func (j *journal) appendPrefix(dst []byte, segment uint64) []byte {
	return binary.BigEndian.AppendUint64(appendWriter(dst, j.writer.Load()), segment)
}

// appendKeyLocked gives a place to a row, and ties the generations of its records to its segment.
func (j *journal) appendKeyLocked(dst []byte, records []record) []byte {
	if j.end-j.segments[len(j.segments)-1] >= maxSegmentBytes {
		j.segments = append(j.segments, j.end)
	}
	segment := j.segments[len(j.segments)-1]
	dst = binary.BigEndian.AppendUint64(j.appendPrefix(dst, segment), j.end)
	for _, r := range records {
		g, size := r.bucket.active, uint64(r.end-r.start)
		g.firstSegment, g.logged = min(g.firstSegment, segment), g.logged+size
		j.end += size
	}
	return dst
}

// cut ends the last segment, so that all that has been written can be removed once it is flushed.
func (j *journal) cut() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.segments[len(j.segments)-1] < j.end {
		j.segments = append(j.segments, j.end)
	}
}

// logUse says which part of the log the head still stands for.
type logUse struct {
	// from is the first segment that is needed, and oldest the bucket that needs it, if any.
	from   uint64
	oldest *bucket
	// kept counts the bytes from there on, and needed those of them that are not flushed.
	kept, needed uint64
}

func (s *Store) logUse() logUse {
	j := &s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	use := logUse{from: j.segments[len(j.segments)-1]}
	for _, b := range s.heldBuckets() {
		b.mu.RLock()
		for _, g := range b.generationsLocked() {
			if use.needed += g.logged; g.firstSegment < use.from {
				use.from, use.oldest = g.firstSegment, b
			}
		}
		b.mu.RUnlock()
	}
	use.kept = j.end - use.from
	return use
}

// overgrown reports whether a quiet bucket keeps much more log than busy ones have left unflushed.
// Buckets that are flushed in turn keep less than three times as much.
func (u logUse) overgrown() bool { return u.kept > 3*u.needed+4*maxSegmentBytes }

// trimLogs removes what flushes have made needless, from this store's log and from those it replayed.
func (s *Store) trimLogs(ctx context.Context) error {
	if err := s.truncateLog(ctx); err != nil {
		return err
	}
	return s.retireListings(ctx, s.tenure.Load().held)
}

// truncateLog removes the segments whose generations have all been flushed.
func (s *Store) truncateLog(ctx context.Context) error {
	s.truncating.Lock()
	defer s.truncating.Unlock()
	j := &s.journal
	from := s.logUse().from
	// The checkpoints that make them needless count only if they came before any takeover.
	for confirmed := false; ; confirmed = true {
		j.mu.Lock()
		if j.segments[0] >= from {
			j.mu.Unlock()
			return nil
		}
		prefix := j.appendPrefix(nil, j.segments[0])
		j.mu.Unlock()
		if !confirmed {
			if err := s.confirm(ctx); err != nil {
				return err
			}
		}
		if err := s.tables.log.DropPrefix(ctx, prefix); err != nil {
			return fmt.Errorf("truncating the log: %w", err)
		}
		j.mu.Lock()
		j.segments = j.segments[1:]
		j.mu.Unlock()
	}
}
