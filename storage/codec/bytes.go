package codec

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"unsafe"
)

// ErrCorrupt means that bytes are not what an encoder wrote.
var ErrCorrupt = errors.New("corrupt sample data")

// reader consumes bytes. After a failure it yields zeros, so callers check once, at the end.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) byte() byte {
	if len(r.rest) == 0 {
		r.fail()
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

func (r *reader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) varint() int64 { return unzigzag(r.uvarint()) }

func (r *reader) varints(dst []int64) {
	for i := range dst {
		dst[i] = r.varint()
	}
}

// count reads a number that cannot exceed limit.
func (r *reader) count(limit int) int {
	v := r.uvarint()
	if v > uint64(limit) {
		r.fail()
		return 0
	}
	return int(v)
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// sized reads bytes that follow their length.
func (r *reader) sized() []byte { return r.take(r.count(len(r.rest))) }

func (r *reader) fixed64() uint64 {
	if b := r.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// done reports whether all the bytes, and no more, were read.
func (r *reader) done() bool { return !r.failed && len(r.rest) == 0 }

// prefixSize puts the length of dst[start:] before those bytes.
func prefixSize(dst []byte, start int) []byte {
	var size [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, binary.AppendUvarint(size[:0], uint64(len(dst)-start))...)
}

func zigzag(v int64) uint64   { return uint64(v<<1 ^ v>>63) }
func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

func magnitude(v int64) uint64 { return uint64((v ^ v>>63) - v>>63) }

// oneIf compiles to a flag move, which keeps unpredictable tests out of the branch predictor.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func toBits(v float64) int64   { return int64(math.Float64bits(v)) }
func fromBits(b int64) float64 { return math.Float64frombits(uint64(b)) }

// bitsOf views floats as their bit patterns, in which form they compare exactly.
func bitsOf(v []float64) []int64 {
	return unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(v))), len(v))
}

// equalInts is slices.Equal at the speed of the runtime's memory comparison.
func equalInts(a, b []int64) bool {
	view := func(v []int64) string {
		return unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(v))), 8*len(v))
	}
	return view(a) == view(b)
}

func fill(dst []int64, v int64) {
	if v == 0 {
		clear(dst)
		return
	}
	const byHand = 32 // past this, doubling copies are faster than single stores
	for i := range dst[:min(len(dst), byHand)] {
		dst[i] = v
	}
	for done := byHand; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

func copyReversed(dst, src []int64) {
	for i := range dst {
		dst[i] = src[len(dst)-1-i]
	}
}

// extend lengthens s by n elements of any value.
func extend[T any](s []T, n int) []T { return slices.Grow(s, n)[:len(s)+n] }

// arena lends scratch columns to nested coders, as a stack.
type arena struct {
	memory []int64
	used   int
}

// take returns n values of any content. Growing abandons the old memory to its borrowers.
func (a *arena) take(n int) []int64 {
	end := a.used + n
	if end > len(a.memory) {
		a.memory = make([]int64, 2*end)
	}
	column := a.memory[a.used:end:end]
	a.used = end
	return column
}

// release takes back all that was lent since used had the given value.
func (a *arena) release(used int) { a.used = used }
