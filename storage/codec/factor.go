package codec

import (
	"math"
	"math/bits"
)

// divisor tests for and takes out a factor by multiplying with its inverse modulo 2^64.
type divisor struct {
	twos            int
	inverse, cutoff uint64
}

func newDivisor(factor uint64) divisor {
	twos := bits.TrailingZeros64(factor)
	odd := factor >> twos
	inverse := odd // right in three bits; each of Newton's steps doubles that
	for range 5 {
		inverse *= 2 - odd*inverse
	}
	return divisor{twos: twos, inverse: inverse, cutoff: math.MaxUint64 / factor}
}

func (d divisor) divides(u uint64) bool { return bits.RotateLeft64(u*d.inverse, -d.twos) <= d.cutoff }

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// removeFactor divides values, which are not all zero, by their greatest common factor.
func removeFactor(values []int64) (factor uint64) {
	d := divisor{inverse: 1} // divides only zero
	for _, v := range values {
		if d.divides(magnitude(v)) {
			continue
		}
		if factor = gcd(magnitude(v), factor); factor == 1 {
			return 1
		}
		d = newDivisor(factor)
	}
	for i, v := range values {
		values[i] = v >> (d.twos & 63) * int64(d.inverse)
	}
	return factor
}
