// Package wire walks protobuf messages in place. Unlike a generated decoder it builds nothing, and
// it can hand back a run of fields as the bytes that they arrived in, ready for hashing.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"unsafe"
)

// The wire types. A field's tag is its number<<3 | its wire type.
const (
	Varint  = 0
	Fixed64 = 1
	Bytes   = 2
	Fixed32 = 5
)

// ErrMalformed means that the bytes are not a protobuf message.
var ErrMalformed = errors.New("malformed protobuf")

// Reader steps through the fields of one message.
type Reader struct {
	// Tag identifies the current field, and Uint is its value if that is a number.
	Tag, Uint uint64

	message []byte
	// The current field begins at start and ends at end. If it has a length, Uint holds it.
	start, end int
	malformed  bool
}

// NewReader returns a reader that stands before the message's first field.
func NewReader(message []byte) Reader { return Reader{message: message} }

// Next moves to the next field. It returns false at the end, or at a fault that Err reports.
func (r *Reader) Next() bool { return r.end < len(r.message) && r.advance() }

func (r *Reader) advance() bool {
	b, i := r.message, r.end
	r.start = i
	tag := uint64(b[i])
	if i++; tag >= 0x80 {
		tag, i = uvarint(b, i-1)
	}
	if i >= len(b) || tag < 8 {
		return r.fail()
	}
	value := uint64(b[i])
	switch kind := tag & 7; {
	case kind == Bytes || kind == Varint:
		if i++; value >= 0x80 {
			value, i = uvarint(b, i-1)
		}
		if i > len(b) {
			return r.fail()
		}
		if kind == Bytes {
			if value > uint64(len(b)-i) {
				return r.fail()
			}
			i += int(value)
		}
	case kind == Fixed64 && len(b)-i >= 8:
		value, i = binary.LittleEndian.Uint64(b[i:]), i+8
	case kind == Fixed32 && len(b)-i >= 4:
		value, i = uint64(binary.LittleEndian.Uint32(b[i:])), i+4
	default:
		return r.fail()
	}
	r.Tag, r.Uint, r.end = tag, value, i
	return true
}

// uvarint returns the number at b[i] and the index after it, which is past len(b) on a fault.
func uvarint(b []byte, i int) (uint64, int) {
	var v uint64
	for shift := uint(0); i < len(b) && shift < 64; shift += 7 {
		c := b[i]
		i++
		v |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return v, i
		}
	}
	return 0, len(b) + 1
}

func (r *Reader) fail() bool {
	r.malformed, r.end = true, len(r.message)
	return false
}

// Err returns ErrMalformed if the reader stopped at a fault.
func (r *Reader) Err() error {
	if r.malformed {
		return ErrMalformed
	}
	return nil
}

// Bytes returns the contents of the current field, whose wire type must be Bytes.
func (r *Reader) Bytes() []byte { return r.message[r.end-int(r.Uint) : r.end] }

// Text is Bytes as a string, which borrows the message's memory.
func (r *Reader) Text() string { return Borrow(r.Bytes()) }

// Float returns the current field as a double.
func (r *Reader) Float() float64 { return math.Float64frombits(r.Uint) }

// Int returns the current field as an int64 or an sfixed64.
func (r *Reader) Int() int64 { return int64(r.Uint) }

// Sint32 returns the current field as an sint32.
func (r *Reader) Sint32() int32 { return int32(Unzigzag(uint64(uint32(r.Uint)))) }

// Run returns the current field, whose wire type must be Bytes, and the short ones with the same
// tag that follow it, all with their tags and lengths. It moves past them.
func (r *Reader) Run() []byte {
	if r.Tag < 0x80 {
		r.end = SkipRun(r.message, r.end, byte(r.Tag))
	}
	return r.message[r.start:r.end]
}

// SkipRun returns the index after the fields, from b[i] on, that have the given one-byte tag and
// fewer than 128 bytes.
func SkipRun(b []byte, i int, tag byte) int {
	for i+1 < len(b) && b[i] == tag {
		size := int(b[i+1])
		if size >= 0x80 || i+2+size > len(b) {
			break
		}
		i += 2 + size
	}
	return i
}

// Cut returns the contents of b's first field and what follows it, if that field has the given
// one-byte tag and fewer than 128 bytes.
func Cut(b []byte, tag byte) (contents, rest []byte, ok bool) {
	if len(b) < 2 || b[0] != tag || b[1] >= 0x80 || int(b[1]) > len(b)-2 {
		return nil, b, false
	}
	return b[2 : 2+b[1]], b[2+b[1]:], true
}

// Varints appends the current field of a repeated varint, packed or not. It stops once dst holds
// more than limit numbers.
func (r *Reader) Varints(dst []uint64, limit int) []uint64 {
	if len(dst) > limit {
		return dst
	}
	if r.Tag&7 != Bytes {
		return append(dst, r.Uint)
	}
	dst, ok := AppendVarints(dst, r.Bytes(), limit)
	if !ok {
		r.fail()
	}
	return dst
}

// AppendVarints is Varints for the contents of a packed field. It reports whether they are sound.
func AppendVarints(dst []uint64, packed []byte, limit int) ([]uint64, bool) {
	n, i := len(dst), 0
	room := min(n+len(packed), limit+1)
	dst = slices.Grow(dst, room-n)[:room]
	for ; i < len(packed) && n < len(dst); n++ {
		switch v := uint64(packed[i]); {
		case v < 0x80:
			dst[n], i = v, i+1
		case i+1 < len(packed) && packed[i+1] < 0x80:
			dst[n], i = v&0x7f|uint64(packed[i+1])<<7, i+2
		default:
			dst[n], i = uvarint(packed, i)
		}
	}
	return dst[:n], i <= len(packed)
}

// Fixed64s is Varints for a repeated fixed64 or double.
func (r *Reader) Fixed64s(dst []uint64, limit int) []uint64 {
	if len(dst) > limit {
		return dst
	}
	if r.Tag&7 != Bytes {
		return append(dst, r.Uint)
	}
	b := r.Bytes()
	if len(b)%8 != 0 {
		r.fail()
	}
	for ; len(b) >= 8 && len(dst) <= limit; b = b[8:] {
		dst = append(dst, binary.LittleEndian.Uint64(b))
	}
	return dst
}

// Unzigzag decodes an sint64.
func Unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

// Borrow returns a string that shares b's memory.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
