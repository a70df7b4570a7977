package codec

import "math"

const (
	// maxExponent is that of the largest power of ten that a float64 holds exactly.
	maxExponent = 22
	// Adding rounder to a float smaller than maxScaled leaves the nearest integer in its low bits.
	rounder   = 3 << 51
	maxScaled = 1 << 51
)

// decimal maps floats to integers by a power of ten. What the mapping loses, be it a unit in the
// last place or the whole of a NaN, is kept as a correction to add to the bit pattern.
type decimal struct {
	exponent int
	// single rounds to float32 on the way back, as the values' source did.
	single bool
}

// findDecimal looks for the exponent that makes a few probes integers, or nearly so.
func findDecimal(values []int64) (_ decimal, ok bool) {
	var buffer [16]float64
	probes, single := buffer[:0], true
	for i := range min(len(values), len(buffer)) {
		if len(values) > len(buffer) {
			i = probe(i, len(values))
		}
		if v := fromBits(values[i]); v != 0 && v-v == 0 { // zeros, NaNs and infinities say nothing
			probes = append(probes, v)
			single = single && float64(float32(v)) == v
		}
	}
	// Sums drift from their decimal values by many units in the last place.
	exponent, ok := findExponent(probes, 0x1p-38, maxScaled)
	if single && (!ok || exponent > 3) {
		if short, ok := findExponent(probes, 0x1p-24, 1<<22); ok {
			return decimal{exponent: short, single: true}, true
		}
	}
	return decimal{exponent: exponent}, ok
}

// findExponent weighs the digits that every value pays for against the probes that miss an
// integer by more than the relative tolerance.
func findExponent(probes []float64, tolerance, limit float64) (best int, ok bool) {
	const digitCost, missCost = 10, 150 // in thirds of a bit
	least, allowed := math.MaxInt, len(probes)/4
	for exponent := 0; exponent <= maxExponent; exponent++ {
		digits := exponent * digitCost * len(probes)
		if digits >= least {
			break
		}
		scale, misses := math.Pow10(exponent), 0
		for _, v := range probes {
			scaled := math.Abs(v * scale)
			miss := math.Abs(scaled - (scaled + rounder - rounder))
			if scaled >= limit || miss > scaled*tolerance || miss > 0.125 {
				if misses++; misses > allowed {
					break
				}
			}
		}
		if cost := digits + misses*missCost; misses <= allowed && cost < least {
			best, least, ok = exponent, cost, true
		}
	}
	return best, ok
}

// split fills the integers of the bit patterns and counts those that need correcting. If any
// does, it fills the corrections too.
func (c decimal) split(integers, corrections, values []int64) (corrected int) {
	integers, corrections = integers[:len(values)], corrections[:len(values)]
	if c == (decimal{}) && splitWhole(integers, values) {
		return 0
	}
	scale := math.Pow10(c.exponent)
	var integer int64 // a value out of range repeats it, to disturb its neighbours least
	for i, pattern := range values {
		if scaled := fromBits(pattern) * scale; math.Abs(scaled) < maxScaled {
			integer = toBits(scaled+rounder) - toBits(rounder)
		}
		near := float64(integer)
		if c.exponent > 0 {
			near /= scale
		}
		if c.single {
			near = float64(float32(near))
		}
		correction := pattern - toBits(near)
		integers[i], corrections[i] = integer, correction
		corrected += oneIf(correction != 0)
	}
	return corrected
}

// splitWhole is the short way for the commonest column, whose values are all integers.
func splitWhole(integers, values []int64) (ok bool) {
	for i, pattern := range values {
		integer := int64(fromBits(pattern))
		if toBits(float64(integer)) != pattern {
			return false
		}
		integers[i] = integer
	}
	return true
}

// join turns integers, newest first, into uncorrected bit patterns, oldest first. It divides
// because only division rounds as parsing the decimal does.
func (c decimal) join(dst, integers []int64) {
	scale, last := math.Pow10(c.exponent), len(dst)-1
	integers = integers[:len(dst)]
	switch {
	case c.single:
		for i := range dst {
			dst[i] = toBits(float64(float32(float64(integers[last-i]) / scale)))
		}
	case c.exponent > 0:
		for i := range dst {
			dst[i] = toBits(float64(integers[last-i]) / scale)
		}
	default:
		for i := range dst {
			dst[i] = toBits(float64(integers[last-i]))
		}
	}
}

// joinResiduals restores a column and joins it, in one pass where the model is the usual one.
func (c decimal) joinResiduals(dst []int64, m model, column []int64) {
	if m.predictor != delta || c.single || len(dst) != len(column) {
		m.restore(column)
		c.join(dst, column)
		return
	}
	center, factor, scale := m.center, int64(m.factor), math.Pow10(c.exponent)
	v, residuals := column[0], column[1:]
	dst[len(residuals)] = toBits(float64(v) / scale)
	if c.exponent > 0 {
		for i, at := 0, len(residuals)-1; at >= 0; i, at = i+1, at-1 {
			v += residuals[i]*factor + center
			dst[at] = toBits(float64(v) / scale)
		}
		return
	}
	for i, at := 0, len(residuals)-1; at >= 0; i, at = i+1, at-1 {
		v += residuals[i]*factor + center
		dst[at] = toBits(float64(v))
	}
}
