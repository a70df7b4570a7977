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
		dst = prefixSize(e.appendAges(dst, times[start:end]), len(dst))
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

// appendAges writes how long before the last each time is, newest first.
func (e *Encoder) appendAges(dst []byte, times []int64) []byte {
	defer e.arena.release(e.arena.used)
	ages, last := e.arena.take(len(times)), len(times)-1
	for i := range ages {
		ages[i] = times[last] - times[last-i]
	}
	return e.appendInts(dst, ages)
}

// block describes a run of samples that is decoded as a whole.
type block struct {
	count       int
	first, last int64
	// times is the column of ages. It is empty if the timestamps are regular.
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
	// decoded has room for all the timestamps, and holds those from index known.
	decoded []int64
	known   int
}

func (t *decodedTimes) reaches(since int64) bool { return t.known == 0 || t.decoded[t.known] < since }

// timesCache keeps the timestamps of each block that went into the last column. The next series
// mostly has the same, however many chunks it spans.
type timesCache struct {
	blocks []decodedTimes
	used   int
}

const maxCachedBlocks = 256

func (c *timesCache) rewind() { c.used = 0 }

// next returns the place of the column's next block. Those past the limit share one.
func (c *timesCache) next() *decodedTimes {
	if c.used = min(c.used+1, maxCachedBlocks); c.used > len(c.blocks) {
		c.blocks = append(c.blocks, decodedTimes{})
	}
	return &c.blocks[c.used-1]
}

// blockTimes returns the timestamps of a block, or nil if they are damaged. Those
// before index known are not decoded, and are all earlier than since.
func (d *Decoder) blockTimes(b *block, step uint64, since int64) (times []int64, known int) {
	t := d.lastTimes.next()
	if t.count == b.count && t.first == b.first && t.last == b.last && bytes.Equal(t.times, b.times) && t.reaches(since) {
		return t.decoded, t.known
	}
	t.count, t.decoded = 0, extend(t.decoded[:0], b.count)
	// The first try supposes an even pace, with a margin.
	t.known = 0
	if since > b.first {
		share := float64(uint64(since-b.first)) / float64(uint64(b.last-b.first))
		t.known = max(int(share*float64(b.count))-16, 0)
	}
	for {
		if !d.readLastTimes(b, step, t.decoded[t.known:]) {
			return nil, 0
		}
		if t.reaches(since) {
			break
		}
		t.known = 0
	}
	t.block = block{count: b.count, first: b.first, last: b.last, times: append(t.times[:0], b.times...)}
	return t.decoded, t.known
}

// readLastTimes fills times with the last timestamps of a block.
func (d *Decoder) readLastTimes(b *block, step uint64, times []int64) (ok bool) {
	if len(b.times) == 0 {
		t := b.last - int64(step)*int64(len(times)-1)
		for i := range times {
			times[i] = t
			t += int64(step)
		}
		return true
	}
	defer d.arena.release(d.arena.used)
	r := reader{rest: b.times}
	ages, last, previous := d.takeFirstInts(&r, b.count, len(times)), b.last, b.first
	for i := range times {
		t := last - ages[len(times)-1-i]
		if t < previous {
			return false
		}
		times[i], previous = t, t
	}
	return r.done() && previous == last && (times[0] == b.first || len(times) < b.count)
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
