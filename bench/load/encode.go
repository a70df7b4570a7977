// Package load encodes a fleet's scrapes as requests, before any clock starts, and sends them at
// little cost in CPU.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/prometheus/model/value"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/bench/fleet"
)

const (
	// Lanes is the number of connections. Each carries its own hosts, so every series stays in order.
	Lanes = 4
	// RequestSamples is the most samples in a request, by default.
	RequestSamples = 2000

	// By default Prometheus refuses a sample that is an hour behind its newest.
	defaultRoundSpan = 30 * time.Minute
	slabBytes        = 4 << 20
)

// Round is the request bodies of each lane for some scrapes. It ends before the next one begins.
type Round struct {
	Bodies [Lanes][][]byte
	// Samples does not count stale markers.
	Samples int
}

// Samples returns the number of samples in the rounds.
func Samples(rounds []Round) (n int) {
	for _, round := range rounds {
		n += round.Samples
	}
	return n
}

// Encoder encodes a fleet's scrapes, in order.
type Encoder struct {
	// Backfill puts all that a round has of a series together, in place of one sample at a time.
	Backfill bool
	// RoundSpan bounds how far one lane can run ahead of another. Zero is half an hour.
	RoundSpan time.Duration
	// RequestSamples, if set, takes the place of the constant.
	RequestSamples int
	// Limit, if set, is the most bytes that all the bodies may take.
	Limit int64

	fleet *fleet.Fleet
	lanes [Lanes]lane
	next  int
	bytes atomic.Int64
}

// NewEncoder returns an encoder that starts at the fleet's first scrape.
func NewEncoder(f *fleet.Fleet, protocol Protocol) *Encoder {
	e := &Encoder{fleet: f}
	for i := range e.lanes {
		e.lanes[i] = lane{encoder: e, builder: protocol.newBuilder(f.Delta)}
	}
	for i := range f.Slots() {
		l := &e.lanes[i%Lanes]
		l.slots = append(l.slots, slot{number: i})
	}
	return e
}

// Bytes returns the size of all the bodies so far.
func (e *Encoder) Bytes() int64 { return e.bytes.Load() }

// Encode returns the rounds of the next scrapes.
func (e *Encoder) Encode(ctx context.Context, scrapes int) ([]Round, error) {
	first, end := e.next, e.next+scrapes
	e.next = end
	perRound := max(1, int(cmp.Or(e.RoundSpan, defaultRoundSpan)/e.fleet.Interval))
	rounds := make([]Round, (scrapes+perRound-1)/perRound)
	samples := make([]atomic.Int64, len(rounds))

	group, ctx := errgroup.WithContext(ctx)
	for i := range e.lanes {
		group.Go(func() error {
			for r := range rounds {
				from := first + r*perRound
				bodies, n, err := e.lanes[i].encodeRound(ctx, from, min(from+perRound, end))
				if err != nil {
					return err
				}
				rounds[r].Bodies[i] = bodies
				samples[r].Add(int64(n))
			}
			return nil
		})
	}
	err := group.Wait()
	for r := range rounds {
		rounds[r].Samples = int(samples[r].Load())
	}
	return rounds, err
}

type slot struct {
	number int
	host   *fleet.Host
	add    addFunc
}

// lane cuts the stream of its hosts' samples into requests. The cuts fall at other places in each
// scrape, as a real sender's do.
type lane struct {
	encoder *Encoder
	builder builder
	slots   []slot
	run     fleet.Run

	pending int
	bodies  [][]byte
	slab    []byte
}

func (l *lane) encodeRound(ctx context.Context, first, end int) (bodies [][]byte, samples int, err error) {
	for scrape, step := first, 0; scrape < end; scrape += step {
		step = l.encoder.runLength(scrape, end)
		if limit := l.encoder.Limit; limit > 0 && l.encoder.Bytes() > limit {
			return nil, 0, fmt.Errorf("the requests take more than the limit of %s", humanize.IBytes(uint64(limit)))
		}
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		for i := range l.slots {
			s := &l.slots[i]
			l.occupy(s, scrape)
			l.run.Take(s.host, scrape, scrape+step)
			l.addRun(s)
			samples += step * len(s.host.Series)
		}
	}
	l.cut()
	bodies, l.bodies = l.bodies, nil
	return bodies, samples, nil
}

// runLength returns how many scrapes of a series go together. Hosts are replaced between runs.
func (e *Encoder) runLength(scrape, end int) int {
	if !e.Backfill {
		return 1
	}
	if every := e.fleet.ChurnEvery; every > 0 {
		return min(end-scrape, every-scrape%every)
	}
	return end - scrape
}

// occupy puts the right host in a slot. The series of one that it replaces go stale.
func (l *lane) occupy(s *slot, scrape int) {
	if s.host != nil {
		if s.host.Generation == l.encoder.fleet.Generation(s.number, scrape) {
			return
		}
		l.run.Take(s.host, scrape, scrape+1)
		l.run.Fill(math.Float64frombits(value.StaleNaN))
		l.addRun(s)
	}
	s.host = l.encoder.fleet.Host(s.number, scrape)
	s.add = l.builder.prepare(s.host)
}

func (l *lane) addRun(s *slot) {
	for i := range s.host.Instruments {
		instrument := &s.host.Instruments[i]
		samples := (instrument.End - instrument.First) * len(l.run.Times)
		if l.pending+samples > cmp.Or(l.encoder.RequestSamples, RequestSamples) {
			l.cut()
		}
		s.add(i, &l.run)
		l.pending += samples
	}
}

// cut ends a request. Bodies share slabs, since the allocator would round each up to whole pages.
func (l *lane) cut() {
	if l.pending == 0 {
		return
	}
	body := l.builder.finish()
	if cap(l.slab)-len(l.slab) < len(body) {
		l.slab = make([]byte, 0, max(slabBytes, len(body)))
	}
	l.slab = append(l.slab, body...)
	l.bodies = append(l.bodies, l.slab[len(l.slab)-len(body):])
	l.encoder.bytes.Add(int64(len(body)))
	l.pending = 0
}
