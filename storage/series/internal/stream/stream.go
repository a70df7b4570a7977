// Package stream holds the points of many series in arrival order, lightly compressed. An
// append touches one cache line, and a repeated value only raises a counter.
package stream

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series/internal/offheap"
)

// A stream is a run of tokens of up to 56 bits, each a change of state. It is read backwards from
// the present state, so a query of the last minutes stops early. A token takes from one to eight
// bytes, and the leading zeros of its last byte say how many. Its low bits are its tag.
const (
	// Any even token is a sample, one interval after the last, whose scaled value has changed by the rest.
	tagRepeat    = 1  // so many samples, with the same interval and value
	tagInterval  = 3  // the interval changes
	tagJump      = 5  // time moves by more than an interval can hold
	tagStart     = 7  // the start timestamp changes
	tagScale     = 15 // the scale before, behind eight bytes of the value before
	tagHistogram = 23 // a sample, behind so many bytes of histogram
	tagExemplar  = 31 // behind so many bytes of exemplar

	shortTagBits = 3
	longTagBits  = 5
	tokenBits    = 56
)

// A value is held as an integer times ten to the minus scale, or at rawScale as its own bits.
const (
	maxScale = 9
	rawScale = maxScale + 1
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

const tailSize = 24

// Stream is one series' state and newest bytes: exactly a cache line.
type Stream struct {
	t, st    int64
	value    int64
	interval int32
	previous uint32 // the newest full block, counting from one

	firstDay, lastDay rowkey.Day

	repeats uint8 // samples counted but not yet written
	scale   uint8
	used    uint8
	flags   uint8
	tail    [tailSize]byte
}

const (
	hasSamples = 1 << iota
	hasExemplars
	disordered
)

// Empty reports whether the stream has no points.
func (s *Stream) Empty() bool { return s.flags == 0 }

// HasExemplars reports whether the stream has an exemplar.
func (s *Stream) HasExemplars() bool { return s.flags&hasExemplars != 0 }

// Ordered reports whether each sample was later than the one before.
func (s *Stream) Ordered() bool { return s.flags&disordered == 0 }

// Days returns the earliest and the latest day that has a point.
func (s *Stream) Days() (first, last rowkey.Day) { return s.firstDay, s.lastDay }

// LastTime returns the timestamp of the sample that arrived last.
func (s *Stream) LastTime() int64 { return s.t }

type block struct {
	bytes    [tailSize]byte
	previous uint32
}

// Set is the streams of series numbered from zero. Callers keep appends apart from Get and Blocks.
type Set struct {
	streams offheap.Array[Stream]
	blocks  offheap.Array[block]
	full    uint32
	// used has a bit for each stream with points, so that asking costs no cache miss.
	used   []uint64
	newDay bool
	warmth uint8 // keeps Warm's reads from being optimised away
}

// Get returns a copy of a series' stream, which later appends do not affect.
func (set *Set) Get(series uint32) Stream {
	if !set.streams.Has(series) {
		return Stream{}
	}
	return *set.streams.At(series)
}

// Has reports whether a series has any points.
func (set *Set) Has(series uint32) bool {
	return int(series/64) < len(set.used) && set.used[series/64]&(1<<(series%64)) != 0
}

// Warm brings a series' stream into the processor's cache. Misses overlap when they are taken
// ahead of the appends, whose branches would each wait for one.
func (set *Set) Warm(series uint32) {
	if set.streams.Has(series) {
		set.warmth |= set.streams.At(series).flags
	}
}

// ReachedNewDay reports whether, since the last call, a point may have been the first of its
// series to lie, or to start, on some day.
func (set *Set) ReachedNewDay() (reached bool) {
	reached, set.newDay = set.newDay, false
	return reached
}

// Bytes returns the memory that full blocks take.
func (set *Set) Bytes() int64 { return int64(set.full) * (tailSize + 4) }

// Free releases the set's memory. Nothing may read it afterwards.
func (set *Set) Free() {
	set.streams.Free()
	set.blocks.Free()
}

// AppendFloat adds a sample. Timestamps here and below are within ±rowkey.MaxTime.
func (set *Set) AppendFloat(series uint32, t, st int64, v float64) {
	s := set.advance(series, t, st)
	value, ok := int64(math.Float64bits(v)), true
	if s.scale != rawScale {
		value, ok = scaled(v, s.scale)
	} else if value != s.value {
		// Two tries tell whether the series has gone back to short decimals.
		_, whole := scaled(v, 0)
		_, short := scaled(v, 5)
		ok = !whole && !short
	}
	change := zigzag(value - s.value)
	if !ok || change >= 1<<(tokenBits-1) {
		set.rescale(s, v)
		value, change = s.value, 0
	}
	if change == 0 && s.repeats < math.MaxUint8 {
		s.repeats++
		return
	}
	s.value = value
	set.put(s, change<<1)
}

// AppendHistogram adds a sample in the form of codec.AppendHistogram.
func (set *Set) AppendHistogram(series uint32, t, st int64, encoded []byte) {
	s := set.advance(series, t, st)
	set.putWith(s, encoded, uint64(len(encoded))<<longTagBits|tagHistogram)
}

// AppendExemplar adds an exemplar in the form of codec.AppendExemplar.
func (set *Set) AppendExemplar(series uint32, t int64, encoded []byte) {
	s := set.touch(series, t)
	s.flags |= hasExemplars
	set.putWith(s, encoded, uint64(len(encoded))<<longTagBits|tagExemplar)
}

func (set *Set) touch(series uint32, t int64) *Stream {
	if !set.streams.Has(series) {
		set.streams.Extend(series)
	}
	s, day := set.streams.At(series), rowkey.Day(uint64(t)/rowkey.DayMillis)
	if day == s.lastDay && !s.Empty() {
		return s
	}
	if set.newDay = true; s.Empty() {
		s.firstDay = day
		set.used = append(set.used, make([]uint64, max(0, int(series/64)+1-len(set.used)))...)
		set.used[series/64] |= 1 << (series % 64)
	}
	s.firstDay, s.lastDay = min(s.firstDay, day), max(s.lastDay, day)
	return s
}

// advance writes what it takes for the next sample to have the given timestamps.
func (set *Set) advance(series uint32, t, st int64) *Stream {
	s := set.touch(series, t)
	step := t - s.t
	if step <= 0 && s.flags&hasSamples != 0 {
		s.flags |= disordered
	}
	s.flags |= hasSamples
	s.t = t
	if change := step - int64(s.interval); change != 0 {
		if step == int64(int32(step)) {
			s.interval = int32(step)
			set.put(s, zigzag(change)<<shortTagBits|tagInterval)
		} else {
			set.put(s, zigzag(change)<<shortTagBits|tagJump)
		}
	}
	if st != s.st {
		set.put(s, zigzag(st-s.st)<<longTagBits|tagStart)
		s.st = st
		set.newDay = set.newDay || st < rowkey.DayOf(t).Start()
	}
	return s
}

// rescale makes v the stream's value, at the smallest scale that holds it.
func (set *Set) rescale(s *Stream, v float64) {
	var before [8]byte
	binary.LittleEndian.PutUint64(before[:], uint64(s.value))
	set.putWith(s, before[:], uint64(s.scale)<<longTagBits|tagScale)
	s.scale, s.value = rawScale, int64(math.Float64bits(v))
	for scale := range uint8(maxScale + 1) {
		if value, ok := scaled(v, scale); ok {
			s.scale, s.value = scale, value
			break
		}
	}
}

// scaled returns v as an integer at the scale, and whether unscaled gives the same bits back.
func scaled(v float64, scale uint8) (int64, bool) {
	if scale == 0 {
		value := int64(v)
		return value, math.Float64bits(float64(value)) == math.Float64bits(v)
	}
	power := powersOfTen[scale]
	product := v * power
	value := int64(product + math.Copysign(0.5, product))
	return value, math.Abs(product) < 1<<50 && math.Float64bits(float64(value)/power) == math.Float64bits(v)
}

// put writes a token, after the repeats that came before it.
func (set *Set) put(s *Stream, token uint64) {
	if s.repeats > 0 {
		set.putRepeats(s)
	}
	word, size := pack(token)
	if s.used < tailSize-8 {
		binary.LittleEndian.PutUint64(s.tail[s.used:], word)
		s.used += size
		return
	}
	// The word goes in at the last place where it fits whole, and what overhangs starts the next tail.
	room := tailSize - s.used
	last := s.tail[tailSize-8:]
	kept := binary.LittleEndian.Uint64(last) & (1<<(64-8*room) - 1)
	binary.LittleEndian.PutUint64(last, kept|word<<(64-8*room))
	if s.used += size; size >= room {
		set.spill(s)
		binary.LittleEndian.PutUint64(s.tail[:], word>>(8*room))
		s.used = size - room
	}
}

func pack(token uint64) (word uint64, size uint8) {
	size = uint8(bits.Len64(token|1)+6) / 7
	return token | 1<<(7*size&63), size
}

func (set *Set) putRepeats(s *Stream) {
	repeats := s.repeats
	s.repeats = 0
	set.put(s, uint64(repeats)<<shortTagBits|tagRepeat)
}

// putWith writes a token behind the bytes that belong to it.
func (set *Set) putWith(s *Stream, data []byte, token uint64) {
	if s.repeats > 0 {
		set.putRepeats(s)
	}
	for len(data) > 0 {
		n := copy(s.tail[s.used:], data)
		data = data[n:]
		if s.used += uint8(n); s.used == tailSize {
			set.spill(s)
		}
	}
	set.put(s, token)
}

// spill moves a full tail to the end of the blocks, so that writes to them are sequential.
func (set *Set) spill(s *Stream) {
	set.full++
	set.blocks.Extend(set.full)
	*set.blocks.At(set.full) = block{bytes: s.tail, previous: s.previous}
	s.previous, s.used = set.full, 0
}

func zigzag(n int64) uint64   { return uint64(n<<1) ^ uint64(n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }
