package codec

import (
	"encoding/binary"
	"math"
)

// A lone float is a uvarint whose low two bits say what the rest is.
const (
	wholeScalar = iota
	thousandthsScalar
	powerOfTwoScalar
	rawScalar
)

func appendScalar(dst []byte, v float64) []byte {
	const mantissaBits = 52
	pattern := math.Float64bits(v)
	if math.Abs(v) < 1<<40 {
		if whole := int64(v); math.Float64bits(float64(whole)) == pattern {
			return binary.AppendUvarint(dst, zigzag(whole)<<2+wholeScalar)
		}
		if scaled := int64(math.Round(v * 1000)); math.Float64bits(float64(scaled)/1000) == pattern {
			return binary.AppendUvarint(dst, zigzag(scaled)<<2|thousandthsScalar)
		}
	}
	if pattern&(1<<mantissaBits-1) == 0 {
		return binary.AppendUvarint(dst, pattern>>mantissaBits<<2|powerOfTwoScalar)
	}
	return binary.LittleEndian.AppendUint64(append(dst, rawScalar), pattern)
}

func (r *reader) scalar() float64 {
	switch u := r.uvarint(); u & 3 {
	case wholeScalar:
		return float64(unzigzag(u >> 2))
	case thousandthsScalar:
		return float64(unzigzag(u>>2)) / 1000
	case powerOfTwoScalar:
		return math.Float64frombits(u >> 2 << 52)
	default:
		return math.Float64frombits(r.fixed64())
	}
}

func appendScalars(dst []byte, values []float64) []byte {
	for _, v := range values {
		dst = appendScalar(dst, v)
	}
	return dst
}

func (r *reader) scalars(dst []float64) []float64 {
	for i := range dst {
		dst[i] = r.scalar()
	}
	return dst
}
