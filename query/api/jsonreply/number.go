package jsonreply

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// numberRoom is the space that putFloat and putTimestamp need. They store whole words, so they
// may scribble past the text that they return.
const numberRoom = 40

// powersOfFive[n]<<n is 10ⁿ, as far as that fits.
var powersOfFive = [...]uint64{
	1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625,
	1220703125, 6103515625, 30517578125, 152587890625, 762939453125, 3814697265625,
	19073486328125, 95367431640625, 476837158203125, 2384185791015625,
}

// appendFloat appends f in quotes.
func appendFloat(dst []byte, f float64) []byte {
	return append(AppendNumber(append(dst, '"'), f), '"')
}

// AppendNumber appends the shortest text that reads back as f. It is JSON if f is finite.
func AppendNumber(dst []byte, f float64) []byte {
	dst = slices.Grow(dst, numberRoom)
	return dst[:len(dst)+putFloat(dst[len(dst):cap(dst)], f)]
}

func appendTimestamp(dst []byte, t int64) []byte {
	dst = slices.Grow(dst, numberRoom)
	return dst[:len(dst)+putTimestamp(dst[len(dst):cap(dst)], t)]
}

// putTimestamp writes milliseconds as seconds, with three decimals or none, and returns the length.
func putTimestamp(dst []byte, t int64) int {
	n, millis := 0, uint64(t)
	if t < 0 {
		dst[0] = '-'
		n, millis = 1, -millis
	}
	n += putInteger(dst[n:], millis/1000)
	if millis%1000 == 0 {
		return n
	}
	dst[n] = '.'
	putDigits(dst[n+1:], millis%1000, 3)
	return n + 4
}

// putFloat writes the shortest text that reads back as f, as Prometheus does, and returns its length.
func putFloat(dst []byte, f float64) int {
	abs := math.Abs(f)
	if !(abs >= 1e-6 && abs < 1<<53) && math.Float64bits(f) != 0 {
		return putRareFloat(dst, f)
	}
	n := 0
	if f < 0 {
		dst[0] = '-'
		n = 1
	}
	whole := int64(abs)
	n += putInteger(dst[n:], uint64(whole))
	if float64(whole) == abs {
		return n
	}
	fraction, decimals := shortestFraction(abs, uint64(whole))
	dst[n] = '.'
	putDigits(dst[n+1:], fraction, decimals)
	return n + 1 + decimals
}

func putRareFloat(dst []byte, f float64) int {
	format := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		format = 'e'
	}
	return len(strconv.AppendFloat(dst[:0], f, format, -1, 64))
}

// shortestFraction returns the fewest decimals that identify f, which is at least 1e-6 and lies
// strictly between whole and whole+1.
//
// f is c·2⁻ᵠ, and every number within half of 2⁻ᵠ reads back as f. Scaled by the power of ten that
// makes this interval between 1 and 10 wide, it holds at most one multiple of ten. If it does,
// that is the shortest text; if not, the integer nearest to f is. In this range of f the scaled
// values are exact in 128 bits, and the interval's ends are never integers. A power of two has a
// narrower interval, but is itself the multiple of ten.
func shortestFraction(f float64, whole uint64) (fraction uint64, decimals int) {
	raw := math.Float64bits(f)
	c, q := raw&(1<<52-1)|1<<52, 1075-int(raw>>52)
	decimals = q*78913>>18 + 1 // ⌈q·log₁₀2⌉
	five := powersOfFive[decimals]

	// The scaled f is digits + rest/2ˢʰⁱᶠᵗ, and half the interval is five/2ˢʰⁱᶠᵗ.
	shift := uint(q-decimals+1) & 63
	hi, lo := bits.Mul64(2*c, five)
	digits, rest := hi<<(-shift&63)|lo>>shift, lo&(1<<shift-1)
	digits -= whole * five << (decimals & 63)
	upper := digits + (rest+five)>>shift
	lower := int64(digits) + int64(rest-five)>>shift

	if tens := upper / 10; int64(tens*10) > lower {
		return trimZeros(tens, decimals-1)
	}
	// Adding just under a half, and one more if the digits are odd, rounds a tie to even.
	return digits + (rest+1<<((shift-1)&63)-1+digits&1)>>shift, decimals
}

// trimZeros drops up to 15 trailing zeros, which is all that a fraction can have.
func trimZeros(v uint64, width int) (uint64, int) {
	if v%10 != 0 {
		return v, width
	}
	if v%1e8 == 0 {
		v, width = v/1e8, width-8
	}
	if v%1e4 == 0 {
		v, width = v/1e4, width-4
	}
	if v%100 == 0 {
		v, width = v/100, width-2
	}
	if v%10 == 0 {
		v, width = v/10, width-1
	}
	return v, width
}

// putInteger writes v, which is below 10¹⁶, and returns the length.
func putInteger(dst []byte, v uint64) int {
	if v < 10 {
		dst[0] = '0' + byte(v)
		return 1
	}
	width := bits.Len64(v) * 1233 >> 12 // the number of digits, or one less
	if v >= powersOfFive[width]<<(width&63) {
		width++
	}
	putDigits(dst, v, width)
	return width
}

// putDigits writes v with leading zeros to a width of 1 to 24, eight digits at a time.
func putDigits(dst []byte, v uint64, width int) {
	unused := uint(-width) % 8 * 8 // bits of the first word
	switch {
	case width <= 8:
		binary.LittleEndian.PutUint64(dst, eightDigits(v)>>unused)
	case width <= 16:
		binary.LittleEndian.PutUint64(dst, eightDigits(v/1e8)>>unused)
		binary.LittleEndian.PutUint64(dst[width-8:], eightDigits(v%1e8))
	default:
		binary.LittleEndian.PutUint64(dst, eightDigits(v/1e16)>>unused)
		binary.LittleEndian.PutUint64(dst[width-16:], eightDigits(v/1e8%1e8))
		binary.LittleEndian.PutUint64(dst[width-8:], eightDigits(v%1e8))
	}
}

// eightDigits returns the text of v, which is below 10⁸, with the first digit in the lowest byte.
// It splits the word into two lanes, then four, then eight, dividing all lanes by one multiplication.
func eightDigits(v uint64) uint64 {
	high := v * 109951163 >> 40
	v = high | (v-high*1e4)<<32
	high = v * 10486 >> 20 & 0x7f_0000007f
	v = high | (v-high*100)<<16
	high = v * 103 >> 10 & 0xf_000f_000f_000f
	return high | (v-high*10)<<8 | 0x30303030_30303030
}
