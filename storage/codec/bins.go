package codec

import "math/bits"

// Bins sort integers around zero into ranges for a prefix code. Zero has a symbol of its own.
// On each side come four bins of 2^grain values, then two for each doubling.
const (
	zeroBin  = alphabet / 2
	maxGrain = 61
)

// chooseGrain makes the narrowest bins about a third as wide as the values' usual size.
func chooseGrain(values []int64) uint {
	sum, nonzero := 0, 0
	for i := range min(len(values), 27) {
		v := values[probe(i, len(values))]
		sum += bits.Len64(magnitude(v))
		nonzero += oneIf(v != 0)
	}
	return uint(min(max(sum/max(nonzero, 1)-1, 0), maxGrain))
}

func binOf(v int64, grain uint) uint8 {
	sign := v >> 63
	nonzero := int64(oneIf(v != 0))
	distance := uint64((v ^ sign) - sign - nonzero)
	offsetBits := uint(bits.Len64(distance|2<<(grain&63))) - 2
	rank := int64(2*(offsetBits-grain)) + int64(distance>>(offsetBits&63)) + nonzero
	return uint8(zeroBin + (rank ^ sign) - sign)
}

// setBins gives the symbols their ranges, and reports whether all of them exist.
func (c *prefixCode) setBins(grain uint) bool {
	for s := c.first; s <= c.last; s++ {
		if s == zeroBin {
			c.base[s], c.offsetBits[s] = 0, 0
			continue
		}
		rank := uint(magnitude(int64(s-zeroBin))) - 1
		doublings := max(rank/2, 1) - 1
		offsetBits := grain + doublings
		if offsetBits > maxGrain {
			return false
		}
		nearest := int64(rank-2*doublings)<<offsetBits + 1
		if c.base[s], c.offsetBits[s] = nearest, uint8(offsetBits); s < zeroBin {
			c.base[s] = -nearest - (1<<offsetBits - 1)
		}
	}
	return true
}

// fitBins prepares to write values that lie from low to high, and returns their size in bits.
func (w *prefixWriter) fitBins(values []int64, low, high int64, grain uint) int {
	w.first, w.last = int(binOf(low, grain)), int(binOf(high, grain))
	clear(w.counts[w.first : w.last+1])
	symbols := w.symbols[:len(values)]
	if span := uint64(high - low); span < uint64(min(len(values)/2, alphabet)) {
		var table [alphabet]uint8
		for v := low; v <= high; v++ {
			table[uint8(v)] = binOf(v, grain)
		}
		for i, v := range values {
			s := table[uint8(v)]
			symbols[i] = s
			w.counts[s]++
		}
	} else {
		for i, v := range values {
			s := binOf(v, grain)
			symbols[i] = s
			w.counts[s]++
		}
	}
	w.setBins(grain)
	return w.fit()
}

func (e *Encoder) appendBinned(dst []byte, values []int64, grain uint) []byte {
	return e.bins.appendColumn(append(dst, byte(grain), byte(e.bins.first)), &e.stream, values)
}

func (d *Decoder) readBinned(r *reader, dst []int64) {
	grain := uint(r.byte())
	if !d.prefix.readLengths(r, int(r.byte())) || !d.prefix.setBins(grain) {
		r.fail()
		return
	}
	d.prefix.readValues(r, &d.stream, dst)
}
