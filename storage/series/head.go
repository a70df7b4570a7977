package series

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series/internal/stream"
	"github.com/salar/salar/storage/table"
)

// bucket is one salt value's share of the head.
//
// Locks are taken in this order: Store.moving, bucket.tidying, Store.rewriting, bucket.maintenance,
// Store.truncating, Store.gate, journal.mu, bucket.mu.
type bucket struct {
	number int

	// mu guards the generations and their rosters. Replacing the active generation takes the
	// store's gate as well, so a writer, which holds the gate, can read the pointer freely.
	mu     sync.RWMutex
	active *generation
	sealed []*generation // oldest first
	closed bool
	// listings name the logs that may hold its points, oldest first. The last is this store's.
	listings []listing
	// left is the number of the last tenure after which the store let go of it.
	left atomic.Uint64
	// arrivals rises when a series may have got its first point on some day, and removals when
	// one may have lost its last. Both rise after the change can be seen.
	arrivals, removals atomic.Uint64

	relieving atomic.Bool // a worker has taken on its next flush
	tidying   sync.Mutex
	leaving   atomic.Bool // merges are to stop
	// maintenance is held while the bucket's rows in the tables change.
	maintenance sync.Mutex
	// moves counts the times that rows were about to go, leaving packs or rollups in their place.
	moves atomic.Uint64
	// checkpoint is the newest generation that is wholly in the tables.
	checkpoint generationID
}

// generationID is the epoch, which each adoption of buckets raises, above a running number. It
// owes nothing to a clock, so a later write always has a higher one.
type generationID uint64

const epochShift = 32

// epoch counts from one.
func (id generationID) epoch() uint32 { return uint32(id>>epochShift) + 1 }

func (id generationID) version() int64 { return int64(id) * table.VersionStep }

// generation is what a bucket took in between two seals: a stretch of the log, the same points
// in the head, and after its flush one version of each row.
type generation struct {
	id      generationID
	roster  *roster
	streams stream.Set
	opened  time.Time
	// tried says that some of it may be in the tables. The maintenance lock guards it.
	tried bool

	minTime, maxTime int64
	// logged counts its bytes in this store's log, those of failed commits included, and
	// firstSegment is where they start. The journal's lock guards both.
	logged, firstSegment uint64
	// weight is what the generation costs to keep: its memory, and a share of its log, since
	// repeated values take no memory but must be replayed all the same.
	weight atomic.Int64
	pins   atomic.Int32
}

const logBytesPerWeight = 16

func newGeneration(id generationID, r *roster, now time.Time) *generation {
	g := &generation{id: id, roster: r, opened: now, firstSegment: noPlace, minTime: math.MaxInt64, maxTime: math.MinInt64}
	g.pin()
	return g
}

func (g *generation) pin() { g.pins.Add(1) }

func (g *generation) unpin() {
	if g.pins.Add(-1) == 0 {
		g.streams.Free()
	}
}

func (b *bucket) alone() (set rowkey.BucketSet) {
	set.Add(b.number)
	return set
}

func (b *bucket) generationsLocked() []*generation { return append(slices.Clip(b.sealed), b.active) }

func (s *Store) newGeneration(r *roster) *generation {
	s.lastGeneration++
	return newGeneration(s.lastGeneration, r, s.now())
}

// seal ends the active generation of each bucket, and returns an id that is at or above theirs
// and below those of the generations that follow them.
func (s *Store) seal(buckets rowkey.BucketSet) generationID {
	s.gate.Lock()
	defer s.gate.Unlock()
	bound := s.lastGeneration
	if s.closed {
		return bound
	}
	for number := range buckets.Within(s.tenure.Load().held).All() {
		b := s.buckets[number]
		old := b.active
		next := s.newGeneration(s.nextRoster(b))
		b.mu.Lock()
		b.active = next
		if old.logged > 0 {
			b.sealed = append(b.sealed, old)
		} else {
			old.unpin()
		}
		b.mu.Unlock()
	}
	return bound
}

// quietMinutes is how long a series goes without a sample before it may leave the head.
const quietMinutes = 15

// nextRoster returns the roster for the bucket's next generation: the present one, or a new one
// without the quiet series if they are worth the copy. The gate is closed, so nothing writes.
func (s *Store) nextRoster(b *bucket) *roster {
	g, old := b.active, b.active.roster
	numbers, quiet := g.markQuiet(s.now().UnixMilli())
	if quiet == 0 || quiet < len(old.members)/8 && !s.census.crowded.Load() {
		return old
	}
	next := newRoster()
	var ident identity
	for series := range uint32(len(old.members)) {
		if numbers[series] < 0 {
			t := old.row(series).shape.table
			s.census.discharge(t.tenant, t.metric)
			continue
		}
		old.identify(series, &ident)
		number := next.add(&ident)
		numbers[series], next.members[number].lastMinute = int32(number), old.members[series].lastMinute
	}
	s.census.bytes.Add(next.bytes - old.bytes)
	s.wire.renumber(b.number, numbers)
	return next
}

// markQuiet returns -1 for each quiet member, and their count. A series that took part in the
// generation is measured against its neighbours, so that a backfill does not look quiet.
func (g *generation) markQuiet(now int64) (marks []int32, quiet int) {
	minute := func(t int64) int32 { return int32(min(t, now) / time.Minute.Milliseconds()) }
	marks = make([]int32, len(g.roster.members))
	for series := range marks {
		m, present := &g.roster.members[series], now
		if s := g.streams.Get(uint32(series)); !s.Empty() {
			m.lastMinute, present = minute(s.LastTime()), g.maxTime
		}
		if m.lastMinute < minute(present)-quietMinutes || m.lastMinute > minute(now)+quietMinutes {
			marks[series] = -1
			quiet++
		}
	}
	return marks, quiet
}

// release drops the bucket's oldest sealed generation, which is now in the tables.
func (s *Store) release(b *bucket) {
	b.mu.Lock()
	g := b.sealed[0]
	b.sealed = slices.Clone(b.sealed[1:])
	b.mu.Unlock()
	s.pressure.add(-g.weight.Load())
	g.unpin()
}
