package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// The flags in a chunk's first byte.
const (
	manySamples = 1 << iota
	manyBlocks
	irregular
	withStarts
	withHistograms
	unknownFlags
)

// header is the start of a chunk.
type header struct {
	flags            byte
	count, blockSize int
	mint, maxt       int64
	// step is the distance between timestamps, unless they are irregular.
	step uint64
}

func (h *header) read(r *reader) {
	*h = header{flags: r.byte(), count: 1}
	h.mint = int64(r.uvarint())
	var span, overflow uint64
	if h.flags&manySamples != 0 {
		h.count = r.count(math.MaxInt32)
		if span = r.uvarint(); h.flags&irregular == 0 {
			h.step = span
			overflow, span = bits.Mul64(h.step, uint64(h.count-1))
		}
	}
	h.maxt, h.blockSize = h.mint+int64(span), h.count
	if h.flags&manyBlocks != 0 {
		h.blockSize = r.count(h.count)
	}
	// Each block takes at least a byte, which bounds what a damaged count can claim.
	if h.flags >= unknownFlags || overflow != 0 || h.maxt < h.mint || h.blockSize < 1 ||
		h.blockSize > maxBlockSamples || (h.count-1)/h.blockSize >= len(r.rest) {
		r.fail()
	}
}

// Bounds returns the first and last timestamps of a chunk, from its header alone.
func Bounds(chunk []byte) (mint, maxt int64, err error) {
	r := reader{rest: chunk}
	var h header
	if h.read(&r); r.failed {
		return 0, 0, ErrCorrupt
	}
	return h.mint, h.maxt, nil
}

// encodedTimes is the start of the last chunk written, up to its values. Series that were scraped
// together share it.
type encodedTimes struct {
	times     []int64
	blockSize int
	bytes     []byte
}

// appendTimes writes the header and the timestamps of all blocks.
func (e *Encoder) appendTimes(dst []byte, times []int64, blockSize int) []byte {
	last := &e.lastTimes
	if blockSize != last.blockSize || !equalInts(times, last.times) {
		last.times, last.blockSize = append(last.times[:0], times...), blockSize
		last.bytes = e.encodeTimes(last.bytes[:0], times, blockSize)
	}
	return append(dst, last.bytes...)
}

func (e *Encoder) encodeTimes(dst []byte, times []int64, blockSize int) []byte {
	n, regular := len(times), isRegular(times)
	flags := oneIf(n > 1)*manySamples | oneIf(n > blockSize)*manyBlocks | oneIf(!regular)*irregular
	dst = binary.AppendUvarint(append(dst, byte(flags)), uint64(times[0]))
	if n == 1 {
		return dst
	}
	reach := times[n-1]
	if regular {
		reach = times[1]
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(n)), uint64(reach-times[0]))
	if n > blockSize {
		dst = binary.AppendUvarint(dst, uint64(blockSize))
	}
	for start := 0; start < n && !regular; start += blockSize {
		end := min(start+blockSize, n)
		if start > 0 {
			dst = binary.AppendUvarint(dst, uint64(times[start]-times[start-1]))
		}
		if end < n {
			dst = binary.AppendUvarint(dst, uint64(times[end-1]-times[start]))
		}
		dst = prefixSize(e.appendOffsets(dst, times[start:end], times[start]), len(dst))
	}
	return dst
}

func isRegular(times []int64) bool {
	if len(times) < 3 {
		return true
	}
	step, expected := times[1]-times[0], times[0]
	for _, t := range times {
		if t != expected {
			return false
		}
		expected += step
	}
	return true
}

// appendOffsets writes the distances of times from an origin.
func (e *Encoder) appendOffsets(dst []byte, times []int64, origin int64) []byte {
	defer e.arena.release(e.arena.used)
	offsets := e.arena.take(len(times))
	for i, t := range times {
		offsets[i] = t - origin
	}
	return e.appendInts(dst, offsets)
}

// block describes a run of samples that is decoded as a whole.
type block struct {
	count       int
	first, last int64
	// times is the column of offsets from first. It is empty if the timestamps are regular.
	times []byte
}

// readBlocks reads the timestamp section without decoding its columns.
func (h *header) readBlocks(r *reader, blocks []block) []block {
	previous := h.mint
	for start := 0; start < h.count && !r.failed; start += h.blockSize {
		b := block{count: min(h.blockSize, h.count-start), first: h.mint, last: h.maxt}
		if h.flags&irregular == 0 {
			b.first += int64(h.step) * int64(start)
			b.last = b.first + int64(h.step)*int64(b.count-1)
		} else {
			if start > 0 {
				b.first = previous + int64(r.uvarint())
			}
			if start+b.count < h.count {
				b.last = b.first + int64(r.uvarint())
			}
			if b.times = r.sized(); len(b.times) == 0 || b.first < previous || b.last < b.first {
				r.fail()
			}
		}
		blocks, previous = append(blocks, b), b.last
	}
	return blocks
}

// decodedTimes remembers the timestamps of a block. Its count is zero while it holds none.
type decodedTimes struct {
	block
	decoded []int64
}

// blockTimes returns the timestamps of a chunk's i-th block, or nil if they are damaged.
func (d *Decoder) blockTimes(i int, b *block, step uint64) []int64 {
	known := &d.lastTimes[i%len(d.lastTimes)]
	if known.count == b.count && known.first == b.first && known.last == b.last && bytes.Equal(known.times, b.times) {
		return known.decoded
	}
	known.count = 0
	known.decoded = extend(known.decoded[:0], b.count)
	if len(b.times) == 0 {
		times, t := known.decoded, b.first
		for i := range times {
			times[i] = t
			t += int64(step)
		}
	} else if !d.readIrregular(b, known.decoded) {
		return nil
	}
	known.block = block{count: b.count, first: b.first, last: b.last, times: append(known.times[:0], b.times...)}
	return known.decoded
}

func (d *Decoder) readIrregular(b *block, times []int64) (ok bool) {
	r := reader{rest: b.times}
	d.readInts(&r, times)
	first, previous := b.first, b.first
	for i, offset := range times {
		t := first + offset
		if t < previous {
			return false
		}
		times[i], previous = t, t
	}
	return r.done() && times[0] == first && previous == b.last
}

// within returns the indexes of the times from mint to maxt.
func within(times []int64, mint, maxt int64) (from, to int) {
	to = len(times)
	if times[to-1] > maxt {
		to, _ = slices.BinarySearch(times, maxt+1)
	}
	if times[0] < mint {
		from, _ = slices.BinarySearch(times[:to], mint)
	}
	return from, to
}
