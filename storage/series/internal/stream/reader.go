package stream

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series/internal/offheap"
)

// Blocks is the older bytes of a set's streams. They never change, so reading needs no lock.
type Blocks struct{ array offheap.Array[block] }

// Blocks returns what the streams that Get has returned so far refer to.
func (set *Set) Blocks() Blocks { return Blocks{set.blocks} }

// Reader decodes streams, reusing its memory.
type Reader struct {
	// state is the stream as it was at the place reached; its tail is not used.
	state  Stream
	blocks Blocks
	// window[start:end] holds bytes that are still to be read. A word's room is left before start.
	window     []byte
	start, end int
	// step is how many blocks the next refill takes. It starts small, since many reads stop early.
	step int
}

// Samples appends the stream's samples from mint to maxt, in the order of their arrival.
func (r *Reader) Samples(dst *codec.Samples, s *Stream, blocks Blocks, mint, maxt int64) error {
	stop := int64(math.MinInt64)
	if s.Ordered() {
		stop = mint
	}
	if s.flags&hasSamples == 0 || s.t < stop {
		return nil
	}
	first := dst.Len()
	r.open(s, blocks)
	err := r.samples(dst, stop, mint, maxt)
	dst.Pad()
	added := dst.Slice(first, dst.Len())
	slices.Reverse(added.T)
	slices.Reverse(added.V)
	slices.Reverse(added.ST)
	slices.Reverse(added.H)
	return err
}

func (r *Reader) samples(dst *codec.Samples, stop, mint, maxt int64) error {
	s := &r.state
	t, value := s.t, s.value
	for count, change := int(s.repeats), int64(0); ; {
		if count > 0 {
			v, interval := unscaled(value, s.scale), int64(s.interval)
			for ; count > 0 && t >= stop; count, t = count-1, t-interval {
				switch {
				case t < mint || t > maxt:
				case s.st == 0:
					dst.T, dst.V = append(dst.T, t), append(dst.V, v)
				default:
					dst.Append(codec.Sample{T: t, ST: s.st, V: v})
				}
			}
			if value -= change; count > 0 {
				return nil
			}
		}
		if s.st == 0 {
			t, value = r.plainSamples(dst, t, value, mint, maxt)
		}
		if r.end-r.start < 8 && !r.refill(8) && r.end == r.start {
			return nil
		}
		switch token := r.token(); {
		case token&1 == 0:
			count, change = 1, unzigzag(token>>1)
		case token&7 == tagRepeat:
			count, change = int(token>>shortTagBits), 0
		case token&7 == tagInterval:
			s.interval -= int32(unzigzag(token >> shortTagBits))
		case token&7 == tagJump:
			t -= unzigzag(token >> shortTagBits)
		case token&31 == tagStart:
			s.st -= unzigzag(token >> longTagBits)
		case token&31 == tagScale:
			s.scale, value = uint8(token>>longTagBits), int64(binary.LittleEndian.Uint64(r.payload(token)))
		case token&31 == tagExemplar:
			r.payload(token)
		case t < stop:
			return nil
		default:
			if encoded := r.payload(token); mint <= t && t <= maxt {
				h, _, err := codec.ReadHistogram(encoded)
				if err != nil {
					return err
				}
				dst.Append(codec.Sample{T: t, ST: s.st, H: h})
			}
			t -= int64(s.interval)
		}
	}
}

// plainSamples is the fast path: it appends samples for as long as nothing but their value changes.
func (r *Reader) plainSamples(dst *codec.Samples, t, value, mint, maxt int64) (nextT, nextValue int64) {
	window, end, floor := r.window, r.end, r.start+8
	interval, scale := int64(r.state.interval), r.state.scale
	times, values := dst.T, dst.V
	for end >= floor && mint <= t && t <= maxt {
		token, size := unpack(binary.LittleEndian.Uint64(window[end-8 : end]))
		if token&1 != 0 {
			break
		}
		times, values = append(times, t), append(values, unscaled(value, scale))
		end, t, value = end-size, t-interval, value-unzigzag(token>>1)
	}
	r.end, dst.T, dst.V = end, times, values
	return t, value
}

// Snapshot is a stream that can be read while its set grows.
type Snapshot struct {
	Stream
	Blocks
}

// MaxWarmed is the most streams that Warm takes.
const MaxWarmed = 32

// Warm brings whole streams into the processor's cache. Each is a chain of blocks far apart, so
// following many at once takes little longer than following one.
func Warm(snapshots []Snapshot) {
	var next [MaxWarmed]uint32
	for i := range snapshots {
		next[i] = snapshots[i].previous
	}
	for more := uint32(1); more != 0; {
		more = 0
		for i := range snapshots {
			if next[i] != 0 {
				next[i] = snapshots[i].array.At(next[i]).previous
				more |= next[i]
			}
		}
	}
}

// Exemplars appends the stream's exemplars from mint to maxt, the last to arrive first.
func (r *Reader) Exemplars(dst *[]exemplar.Exemplar, s *Stream, blocks Blocks, mint, maxt int64) error {
	if !s.HasExemplars() {
		return nil
	}
	for r.open(s, blocks); r.refill(8) || r.end > r.start; {
		switch token := r.token(); token & 31 {
		case tagScale, tagHistogram:
			r.payload(token)
		case tagExemplar:
			e, _, err := codec.ReadExemplar(r.payload(token))
			if err != nil {
				return err
			}
			if mint <= e.Ts && e.Ts <= maxt {
				*dst = append(*dst, e)
			}
		}
	}
	return nil
}

const maxStep = 64

func (r *Reader) open(s *Stream, blocks Blocks) {
	if r.window == nil {
		r.window = make([]byte, 2*maxStep*tailSize)
	}
	r.state, r.blocks, r.step = *s, blocks, 1
	r.start, r.end = len(r.window)-int(s.used), len(r.window)
	copy(r.window[r.start:], s.tail[:])
}

// refill brings in older blocks, and reports whether the window then holds need bytes.
func (r *Reader) refill(need int) bool {
	held := r.end - r.start
	if held >= need || r.state.previous == 0 {
		return held >= need
	}
	count := max(r.step, (need-held+tailSize-1)/tailSize)
	r.step = min(2*r.step, maxStep)
	if room := 8 + count*tailSize; r.start < room {
		unread := r.window[r.start:r.end]
		if len(r.window) < room+held {
			r.window = make([]byte, 2*(room+held))
		}
		r.start, r.end = len(r.window)-held, len(r.window)
		copy(r.window[r.start:], unread)
	}
	for ; count > 0 && r.state.previous != 0; count-- {
		b := r.blocks.array.At(r.state.previous)
		r.start -= tailSize
		*(*[tailSize]byte)(r.window[r.start:]), r.state.previous = b.bytes, b.previous
	}
	return r.end-r.start >= need
}

func (r *Reader) token() uint64 {
	token, size := unpack(binary.LittleEndian.Uint64(r.window[r.end-8:]))
	r.end -= size
	return token
}

// unpack returns the token that ends a word, and its size.
func unpack(word uint64) (token uint64, size int) {
	size = 65 - bits.Len64(word|1)
	return word << (size & 63) >> ((64 - 7*size) & 63), size
}

// payload returns the bytes that belong to a token, which are valid until the next refill.
func (r *Reader) payload(token uint64) []byte {
	size := int(token >> longTagBits)
	if token&31 == tagScale {
		size = 8
	}
	r.refill(size)
	r.end -= size
	return r.window[r.end:][:size]
}

func unscaled(value int64, scale uint8) float64 {
	switch scale {
	case 0:
		return float64(value)
	case rawScale:
		return math.Float64frombits(uint64(value))
	}
	return float64(value) / powersOfTen[scale]
}
