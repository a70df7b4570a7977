package codec

import (
	"encoding/binary"
	"math/bits"
)

// scheme is how the residuals of an integer column are written.
type scheme uint8

const (
	allZero scheme = iota
	varints
	packed
	binned
	sparse
	listed
)

const (
	// minCoded is the fewest residuals that can repay the table of a prefix code.
	minCoded = 20
	// A prefix code is not tried on a column that it could shorten by only a few bytes.
	minSaving = 160
)

// appendInts writes a column of 1 to maxBlockSamples integers. The reader must know its length.
func (e *Encoder) appendInts(dst []byte, values []int64) []byte {
	return e.appendModeled(dst, values, e.chooseModel(values))
}

// appendFlatInts is appendInts for values that say nothing about their successors.
func (e *Encoder) appendFlatInts(dst []byte, values []int64) []byte {
	return e.appendModeled(dst, values, flatModel(values))
}

func (e *Encoder) appendModeled(dst []byte, values []int64, m model) []byte {
	defer e.arena.release(e.arena.used)
	residuals := e.arena.take(len(values) - m.predictor.seeds())
	nonzero := m.subtract(residuals, values)
	switch {
	case nonzero == 0:
		return m.appendHeader(dst, allZero, values)
	case len(residuals) >= minCoded && 10*nonzero <= 3*len(residuals):
		// A prefix code spends a whole bit on each zero.
		return e.appendSparse(m.appendHeader(dst, sparse, values), residuals, nonzero)
	default:
		m.factor = removeFactor(residuals)
		return e.appendDense(dst, values, residuals, m)
	}
}

func (e *Encoder) appendDense(dst []byte, values, residuals []int64, m model) []byte {
	n := len(residuals)
	var low, high int64 // zero is in range, being where the center fell
	for _, v := range residuals {
		low, high = min(low, v), max(high, v)
	}
	width := bits.Len64(uint64(high - low))
	packedSize := n*width + 8
	if n < minCoded {
		if varintBits(residuals) < packedSize {
			return appendVarints(m.appendHeader(dst, varints, values), residuals)
		}
	} else if grain := chooseGrain(residuals); width > 1 && n*(width-leastBits(grain)) >= minSaving {
		size := e.bins.fitBins(residuals, low, high, grain)
		if e.listingBeats(min(size, packedSize), residuals, width) {
			dst, list := e.appendRanks(m.appendHeader(dst, listed, values), residuals)
			return e.appendInts(dst, list)
		}
		// Packed bits are read twice as fast, which is worth a fiftieth of the size.
		if size+size/50 < packedSize {
			return e.appendBinned(m.appendHeader(dst, binned, values), residuals, grain)
		}
	}
	m.center += low * int64(m.factor)
	return e.stream.appendPacked(m.appendHeader(dst, packed, values), residuals, low, uint(width))
}

// leastBits is a low estimate of the size of a value in bins of the given grain.
func leastBits(grain uint) int { return int(grain) + 1 + 2*oneIf(grain > 0) }

// listingBeats fits a dictionary to binned residuals and reports whether it takes fewer bits. It
// tries only if zero is far more common than it would be in a smooth distribution of that size.
func (e *Encoder) listingBeats(size int, residuals []int64, width int) bool {
	n, zeros := len(residuals), int(e.bins.counts[zeroBin])
	if width < 4 || zeros < 3 || zeros<<min(size/n, 16) < 2*n {
		return false
	}
	rankSize, ok := e.dictionary.fitValues(residuals, n/3)
	distinct := e.dictionary.last + 1
	return ok && rankSize+distinct*(width-bits.Len(uint(distinct))+3)+32 < size
}

func varintBits(values []int64) (size int) {
	for _, v := range values {
		size += (bits.Len64(zigzag(v)|1) + 6) / 7 * 8
	}
	return size
}

func appendVarints(dst []byte, values []int64) []byte {
	for _, v := range values {
		dst = binary.AppendVarint(dst, v)
	}
	return dst
}

// appendSparse writes the nonzero residuals and the number of zeros before each.
func (e *Encoder) appendSparse(dst []byte, residuals []int64, nonzero int) []byte {
	gaps, exceptions := e.arena.take(nonzero+1), e.arena.take(nonzero)
	found := 0
	for i, v := range residuals {
		gaps[found] = int64(i)
		found += oneIf(v != 0)
	}
	next := int64(0)
	for i := range exceptions {
		at := gaps[i]
		exceptions[i], gaps[i], next = residuals[at], at-next, at+1
	}
	dst = binary.AppendUvarint(dst, uint64(nonzero))
	return e.appendFlatInts(e.appendFlatInts(dst, gaps[:nonzero]), exceptions)
}

// readInts fills dst from an integer column of its length.
func (d *Decoder) readInts(r *reader, dst []int64) { d.readFirstInts(r, dst, len(dst)) }

// takeFirstInts returns the first of a column of n values, in memory from the arena.
func (d *Decoder) takeFirstInts(r *reader, n, want int) []int64 {
	column := d.arena.take(n)
	d.readFirstInts(r, column, want)
	return column[:want]
}

// readFirstInts is readInts for a caller that wants only the first values. Unless it wants all,
// the column must be the last in r, since its end is not found.
func (d *Decoder) readFirstInts(r *reader, dst []int64, want int) {
	m, column := d.readResiduals(r, dst, want)
	m.restore(column)
}

// readResiduals is readFirstInts without the last step. It returns what the model is to restore.
func (d *Decoder) readResiduals(r *reader, dst []int64, want int) (model, []int64) {
	m, s := readHeader(r, dst)
	if r.failed {
		return model{}, dst[:want]
	}
	seeds := m.predictor.seeds()
	want = max(want, seeds)
	residuals, wanted := dst[seeds:], dst[seeds:want]
	switch s {
	case allZero:
		clear(wanted)
	case varints:
		r.varints(wanted)
	case packed:
		d.stream.readPacked(r, wanted)
	case binned:
		d.readBinned(r, wanted)
	case sparse:
		d.readSparse(r, residuals, len(wanted))
	case listed:
		d.readDictionary(r, residuals, (*Decoder).readInts)
	default:
		r.fail()
	}
	if want < len(dst) {
		r.rest = nil
	}
	return m, dst[:want]
}

func (d *Decoder) readSparse(r *reader, dst []int64, want int) {
	defer d.arena.release(d.arena.used)
	nonzero := r.count(len(dst) / 2)
	gaps, exceptions := d.arena.take(nonzero), d.arena.take(nonzero)
	d.readInts(r, gaps)
	d.readInts(r, exceptions)
	clear(dst[:want])
	for i, gap := range gaps {
		if uint64(gap) >= uint64(len(dst)) {
			r.fail()
			return
		}
		if want -= int(gap) + 1; want < 0 {
			return
		}
		dst[gap] = exceptions[i]
		dst = dst[gap+1:]
	}
}
