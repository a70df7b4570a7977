package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The tag of a float column holds its form in the top three bits, and a decimal exponent below.
const (
	constantForm = iota << 5
	exactForm
	correctedForm
	singleForm
	patternForm
	runsForm
	listedForm

	exponentMask = 1<<5 - 1
	// These stand in for the exponent of a constant.
	zeroConstant = 30
	rawConstant  = 31
)

// appendFloats writes a column of 1 to maxBlockSamples floats, given as bit patterns. The long
// forms put the newest value first: most queries want recent samples, and can then stop early.
func (e *Encoder) appendFloats(dst []byte, values []int64) []byte {
	if equalInts(values[1:], values[:len(values)-1]) {
		return appendConstant(dst, values[:1])
	}
	defer e.arena.release(e.arena.used)
	if starts, ok := e.findRuns(values); ok {
		return e.appendRuns(dst, values, starts)
	}
	c, ok := findDecimal(values)
	if !ok {
		return e.appendPatterns(dst, values)
	}
	n := len(values)
	integers, corrections := e.arena.take(n), e.arena.take(n)
	corrected := c.split(integers, corrections, values)
	// Where values recur, a list pays for each one's correction only once.
	if corrected > n/32 {
		if _, ok := e.dictionary.fitValues(values, n/12); ok {
			return e.appendListed(dst, values)
		}
	}
	form := exactForm
	if c.single {
		form = singleForm
	} else if corrected > 0 {
		form = correctedForm
	}
	dst = append(dst, byte(form|c.exponent))
	if corrected > n/2 {
		dst = e.appendInts(dst, corrections) // the error of a running sum drifts
	} else if form != exactForm {
		dst = e.appendFlatInts(dst, corrections)
	}
	slices.Reverse(integers)
	return e.appendInts(dst, integers)
}

func appendConstant(dst []byte, value []int64) []byte {
	if value[0] == 0 {
		return append(dst, constantForm|zeroConstant)
	}
	if c, ok := findDecimal(value); ok && !c.single {
		var integer, correction [1]int64
		if c.split(integer[:], correction[:], value) == 0 {
			return binary.AppendVarint(append(dst, constantForm|byte(c.exponent)), integer[0])
		}
	}
	return binary.LittleEndian.AppendUint64(append(dst, constantForm|rawConstant), uint64(value[0]))
}

// appendPatterns writes floats that are not decimals. Their bit patterns rise with their size, so
// the integer predictors still apply, and the common factor removes unused low bits.
func (e *Encoder) appendPatterns(dst []byte, values []int64) []byte {
	if _, ok := e.dictionary.fitValues(values, len(values)/2); ok {
		return e.appendListed(dst, values)
	}
	reversed := e.arena.take(len(values))
	copyReversed(reversed, values)
	return e.appendInts(append(dst, patternForm), reversed)
}

func (e *Encoder) appendListed(dst []byte, values []int64) []byte {
	dst, list := e.appendRanks(append(dst, listedForm), values)
	return e.appendFloats(dst, list)
}

// findRuns returns where each run of equal values starts, if they average three values or more.
func (e *Encoder) findRuns(values []int64) (starts []int64, ok bool) {
	limit := len(values) / 3
	// Most columns that change at all change nearly always, and a few probes show it.
	var changed uint
	for i := range 12 {
		at := probe(i, len(values)-1)
		changed = changed<<1 | uint(oneIf(values[at] != values[at+1]))
	}
	if limit == 0 || bits.OnesCount(changed) > 9 {
		return nil, false
	}
	starts = e.arena.take(len(values) + 1)
	runs, previous := 0, ^values[0]
	for i, v := range values {
		starts[runs] = int64(i)
		runs += oneIf(v != previous)
		previous = v
	}
	return starts[:runs], runs <= limit
}

// appendRuns writes the length of each run but the last, then the value of each.
func (e *Encoder) appendRuns(dst []byte, values, starts []int64) []byte {
	levels := e.arena.take(len(starts))
	for i, start := range starts {
		levels[i] = values[start]
	}
	lengths := starts[:len(starts)-1]
	for i := range lengths {
		lengths[i] = starts[i+1] - starts[i]
	}
	dst = binary.AppendUvarint(append(dst, runsForm), uint64(len(lengths)))
	return e.appendFloats(e.appendFlatInts(dst, lengths), levels)
}

// readFloats fills dst with the bit patterns of a float column of its length.
func (d *Decoder) readFloats(r *reader, dst []int64) { d.readLastFloats(r, dst, 0) }

// readLastFloats is readFloats for a caller that wants only dst[from:]. Unless it wants all, the
// column must be the last in r.
func (d *Decoder) readLastFloats(r *reader, dst []int64, from int) {
	defer d.arena.release(d.arena.used)
	tag, wanted := r.byte(), dst[from:]
	form := tag &^ exponentMask
	c := decimal{exponent: int(tag & exponentMask), single: form == singleForm}
	switch form {
	case constantForm:
		fill(wanted, readConstant(r, c))
	case exactForm:
		m, column := d.readResiduals(r, d.arena.take(len(dst)), len(wanted))
		c.joinResiduals(wanted, m, column)
	case correctedForm, singleForm:
		corrections := d.takeFirstInts(r, len(dst), len(dst))
		c.join(wanted, d.takeFirstInts(r, len(dst), len(wanted)))
		for i, correction := range corrections[from:][:len(wanted)] {
			wanted[i] += correction
		}
	case patternForm:
		copyReversed(wanted, d.takeFirstInts(r, len(dst), len(wanted)))
	case runsForm:
		d.readRuns(r, dst)
	case listedForm:
		d.readDictionary(r, dst, (*Decoder).readFloats)
	default:
		r.fail()
	}
}

func readConstant(r *reader, c decimal) int64 {
	switch c.exponent {
	case zeroConstant:
		return 0
	case rawConstant:
		return int64(r.fixed64())
	default:
		var value [1]int64
		c.join(value[:], []int64{r.varint()})
		return value[0]
	}
}

func (d *Decoder) readRuns(r *reader, dst []int64) {
	defer d.arena.release(d.arena.used)
	changes := r.count(len(dst) / 3)
	lengths, levels := d.arena.take(changes), d.arena.take(changes+1)
	if d.readInts(r, lengths); r.failed {
		return
	}
	d.readFloats(r, levels)
	for i, length := range lengths {
		if uint64(length) >= uint64(len(dst)) {
			r.fail()
			return
		}
		// Overshooting a short run spares a mispredicted loop; the next run overwrites the excess.
		if v := levels[i]; length <= 8 && len(dst) >= 8 {
			dst[0], dst[1], dst[2], dst[3], dst[4], dst[5], dst[6], dst[7] = v, v, v, v, v, v, v, v
		} else {
			fill(dst[:length], v)
		}
		dst = dst[length:]
	}
	fill(dst, levels[changes])
}
