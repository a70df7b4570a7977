package codec

import "slices"

// maxBlockSamples bounds what a query decodes beyond its range at either end.
const maxBlockSamples = 1024

// Encoder writes chunks. Its zero value is ready. It holds tens of kilobytes of scratch memory,
// so keep it for many chunks, and use it from one goroutine at a time.
type Encoder struct {
	arena      arena
	lastTimes  encodedTimes
	grid       grid
	probes     [3][maxProbes]int64
	bins       prefixWriter
	dictionary dictionary
	stream     bitstream
}

// AppendChunk appends a chunk that holds s, which is not empty and whose timestamps never fall.
// Equal samples always give equal bytes.
func (e *Encoder) AppendChunk(dst []byte, s *Samples) []byte {
	n, limit := s.Len(), maxBlockSamples
	var flags byte
	if anyNonzero(s.ST) {
		flags |= withStarts
	}
	if anyNonzero(s.H) {
		flags |= withHistograms
		limit = histogramBlockLimit(s.H)
	}
	blocks := (n + limit - 1) / limit
	blockSize := (n + blocks - 1) / blocks

	head := len(dst)
	dst = e.appendTimes(dst, s.T, blockSize)
	dst[head] |= flags
	for start := 0; start < n; start += blockSize {
		part, at := s.Slice(start, min(start+blockSize, n)), len(dst)
		if flags&withStarts != 0 {
			dst = e.appendStarts(dst, part.ST, part.T)
		}
		if flags&withHistograms != 0 {
			dst = e.appendMixed(dst, &part)
		} else {
			dst = e.appendFloats(dst, bitsOf(part.V))
		}
		if start+blockSize < n {
			dst = prefixSize(dst, at)
		}
	}
	return dst
}

func anyNonzero[T comparable](column []T) bool {
	var zero T
	return slices.ContainsFunc(column, func(v T) bool { return v != zero })
}

// Decoder reads chunks. Its zero value is ready. It holds tens of kilobytes of scratch memory, and up
// to 2 MiB of timestamps, so keep it for many chunks, and use it from one goroutine at a time.
type Decoder struct {
	arena     arena
	input     reader
	blocks    []block
	lastTimes timesCache
	grid      grid
	prefix    prefixReader
	stream    bitstream
}

// Decode appends the chunk's samples from mint to maxt, both included. The histograms are the
// caller's to keep; as in Prometheus, they may share their custom bounds, which nobody changes.
// After ErrCorrupt, dst holds what it held before.
func (d *Decoder) Decode(dst *Samples, chunk []byte, mint, maxt int64) error {
	n, starts, histograms := dst.Len(), len(dst.ST), len(dst.H)
	if n == 0 {
		d.lastTimes.rewind()
	}
	if !d.decode(dst, chunk, mint, maxt) {
		dst.T, dst.V, dst.ST, dst.H = dst.T[:n], dst.V[:n], dst.ST[:starts], dst.H[:histograms]
		return ErrCorrupt
	}
	return nil
}

func (d *Decoder) decode(dst *Samples, chunk []byte, mint, maxt int64) (ok bool) {
	r := reader{rest: chunk}
	var h header
	if h.read(&r); r.failed || h.maxt < mint || h.mint > maxt {
		return !r.failed
	}
	d.blocks = h.readBlocks(&r, d.blocks[:0])
	for i := range d.blocks {
		b := &d.blocks[i]
		if r.failed || b.first > maxt {
			break
		}
		d.input = r
		if i < len(d.blocks)-1 {
			d.input = reader{rest: r.sized()}
		}
		if b.last < mint {
			continue
		}
		since := mint
		if h.flags&withStarts != 0 {
			since = b.first // starts are measured from the timestamps before them
		}
		times, known := d.blockTimes(b, h.step, since)
		if times == nil {
			return false
		}
		if from, to := within(times[known:], mint, maxt); from < to {
			if d.appendBlock(dst, &d.input, h.flags, times, known+from, known+to); !d.input.done() {
				return false
			}
		}
	}
	return !r.failed
}

// appendBlock decodes a block's values and appends its samples from one index up to another.
func (d *Decoder) appendBlock(dst *Samples, r *reader, flags byte, times []int64, from, to int) {
	defer d.arena.release(d.arena.used)
	before := dst.Len()
	if flags&withStarts != 0 {
		starts := d.arena.take(len(times))
		if d.readStarts(r, starts, times); anyNonzero(starts[from:to]) {
			dst.ST = append(padded(dst.ST, before), starts[from:to]...)
		}
	}
	dst.T = append(dst.T, times[from:to]...)
	dst.V = extend(dst.V, to-from)
	switch values := bitsOf(dst.V[before:]); {
	case flags&withHistograms != 0:
		d.readMixed(r, dst, len(times), from, to)
	case len(values) == len(times):
		d.readFloats(r, values)
	default:
		all := d.arena.take(len(times))
		d.readLastFloats(r, all, from)
		copy(values, all[from:])
	}
	dst.Pad()
}
