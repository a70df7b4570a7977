package codec

import "encoding/binary"

// startBasis is what the start timestamps of a block are measured from.
type startBasis uint8

const (
	fromBlock    startBasis = iota // the block's first start: cumulative series keep one
	fromPrevious                   // the timestamp before: deltas usually adjoin
	fromOwn                        // the sample's own timestamp: lone deltas are often of one length
)

func chooseStartBasis(starts, times []int64) startBasis {
	var same, adjoining, sameLength int
	for i := range min(len(starts)-1, 16) {
		at := probe(i, len(starts)-1) + 1
		same += oneIf(starts[at] == starts[at-1])
		adjoining += oneIf(starts[at] == times[at-1])
		sameLength += oneIf(magnitude(times[at]-starts[at]-(times[at-1]-starts[at-1])) < magnitude(starts[at]-times[at-1]))
	}
	switch {
	case same > 0 && same >= max(adjoining, sameLength):
		return fromBlock
	case adjoining >= sameLength:
		return fromPrevious
	default:
		return fromOwn
	}
}

// origin returns the time that start i is measured from, for i above zero.
func (b startBasis) origin(starts, times []int64, i int) int64 {
	switch b {
	case fromBlock:
		return starts[0]
	case fromOwn:
		return times[i]
	default:
		return times[i-1]
	}
}

// appendStarts writes the first start on its own, since it has no sample before it.
func (e *Encoder) appendStarts(dst []byte, starts, times []int64) []byte {
	dst = binary.AppendVarint(dst, times[0]-starts[0])
	if len(starts) == 1 {
		return dst
	}
	basis := chooseStartBasis(starts, times)
	defer e.arena.release(e.arena.used)
	offsets := e.arena.take(len(starts) - 1)
	for i := range offsets {
		offsets[i] = starts[i+1] - basis.origin(starts, times, i+1)
	}
	return e.appendInts(append(dst, byte(basis)), offsets)
}

func (d *Decoder) readStarts(r *reader, starts, times []int64) {
	starts[0] = times[0] - r.varint()
	if len(starts) == 1 {
		return
	}
	basis := startBasis(r.count(int(fromOwn)))
	d.readInts(r, starts[1:])
	for i := 1; i < len(starts); i++ {
		starts[i] += basis.origin(starts, times, i)
	}
}
