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
	chain []*block
	bytes []byte
}

// Samples appends the stream's samples from mint to maxt, in the order of their arrival.
func (r *Reader) Samples(dst *codec.Samples, s *Stream, blocks Blocks, mint, maxt int64) error {
	if s.flags&hasSamples == 0 || s.Ordered() && s.t < mint {
		return nil
	}
	return decode(r.gather(s, blocks), dst, nil, mint, maxt)
}

// Exemplars appends the stream's exemplars from mint to maxt, in the order of their arrival.
func (r *Reader) Exemplars(dst *[]exemplar.Exemplar, s *Stream, blocks Blocks, mint, maxt int64) error {
	if !s.HasExemplars() {
		return nil
	}
	return decode(r.gather(s, blocks), nil, dst, mint, maxt)
}

// gather returns the stream's tokens in one piece, with room behind them for a whole word.
func (r *Reader) gather(s *Stream, blocks Blocks) []byte {
	r.chain = r.chain[:0]
	for i := s.previous; i != 0; {
		b := blocks.array.At(i)
		r.chain, i = append(r.chain, b), b.previous
	}
	size := len(r.chain) * tailSize
	r.bytes = slices.Grow(r.bytes[:0], size+tailSize+16)[:size]
	for i, b := range r.chain {
		*(*[tailSize]byte)(r.bytes[size-(i+1)*tailSize:]) = b.bytes
	}
	r.bytes = append(r.bytes, s.tail[:s.used]...)
	if s.repeats > 0 {
		word, n := pack(uint64(s.repeats)<<shortTagBits | tagRepeat)
		r.bytes = binary.LittleEndian.AppendUint64(r.bytes, word)[:len(r.bytes)+int(n)]
	}
	return r.bytes
}

// cursor is the state that tokens change.
type cursor struct {
	t, st, interval, value int64
	scale                  uint8
}

func (c *cursor) float() float64 {
	switch c.scale {
	case 0:
		return float64(c.value)
	case rawScale:
		return math.Float64frombits(uint64(c.value))
	}
	return float64(c.value) / powersOfTen[c.scale]
}

// decode appends to samples or to exemplars, whichever is not nil.
func decode(data []byte, samples *codec.Samples, exemplars *[]exemplar.Exemplar, mint, maxt int64) error {
	var c cursor
	for at := 0; at < len(data); {
		word := binary.LittleEndian.Uint64(data[at : at+8])
		size := bits.TrailingZeros64(word)&7 + 1
		token := word << ((64 - 8*size) & 63) >> ((64 - 7*size) & 63)
		at += size

		count := 1
		switch {
		case token&1 == 0:
			c.value += unzigzag(token >> 1)
		case token&7 == tagRepeat:
			count = int(token >> shortTagBits)
		case token&7 == tagInterval:
			c.interval += unzigzag(token >> shortTagBits)
			continue
		case token&7 == tagJump:
			c.t += unzigzag(token >> shortTagBits)
			continue
		default:
			n, err := c.rare(token, data[at:], samples, exemplars, mint, maxt)
			if err != nil {
				return err
			}
			at += n
			continue
		}
		if samples == nil {
			continue
		}
		for v := c.float(); count > 0; count-- {
			switch c.t += c.interval; {
			case c.t < mint || c.t > maxt:
			case c.st == 0:
				samples.T, samples.V = append(samples.T, c.t), append(samples.V, v)
			default:
				samples.Append(codec.Sample{T: c.t, ST: c.st, V: v})
			}
		}
	}
	if samples != nil {
		samples.Pad()
	}
	return nil
}

// rare handles a token with a long tag, and returns how many of the bytes after it are its own.
func (c *cursor) rare(token uint64, rest []byte, samples *codec.Samples, exemplars *[]exemplar.Exemplar, mint, maxt int64) (int, error) {
	operand := token >> longTagBits
	switch token % (1 << longTagBits) {
	case tagStart:
		c.st += unzigzag(operand)
		return 0, nil
	case tagScale:
		c.scale, c.value = uint8(operand), int64(binary.LittleEndian.Uint64(rest))
		return 8, nil
	case tagHistogram:
		if c.t += c.interval; samples != nil && mint <= c.t && c.t <= maxt {
			h, _, err := codec.ReadHistogram(rest[:operand])
			if err != nil {
				return 0, err
			}
			samples.Append(codec.Sample{T: c.t, ST: c.st, H: h})
		}
	case tagExemplar:
		if exemplars != nil {
			e, _, err := codec.ReadExemplar(rest[:operand])
			if err != nil {
				return 0, err
			}
			if mint <= e.Ts && e.Ts <= maxt {
				*exemplars = append(*exemplars, e)
			}
		}
	}
	return int(operand), nil
}
