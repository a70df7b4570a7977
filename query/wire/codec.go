// Package wire carries the parts of a query between nodes, exactly. A type describes its form once,
// in a function that hands each of its fields to a Codec, which either writes them or fills them in.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"unsafe"
)

// ErrMalformed means that a message is not what the same description wrote.
var ErrMalformed = errors.New("malformed message from another node")

// Codec writes or reads one message. The zero value writes. After a fault it reads only zeros.
type Codec struct {
	buffer    []byte
	reading   bool
	err       error
	allocated int64
}

// Encode returns the message that a description writes.
func Encode(describe func(*Codec)) []byte {
	var c Codec
	describe(&c)
	return c.buffer
}

// Decode reads a whole message through a description.
func Decode(message []byte, describe func(*Codec)) error {
	c := Reader(message)
	if describe(c); c.More() {
		c.Check(false)
	}
	return c.err
}

// Reader returns a codec that reads.
func Reader(message []byte) *Codec { return &Codec{buffer: message, reading: true} }

// Reading reports whether the codec fills fields in.
func (c *Codec) Reading() bool { return c.reading }

// Message returns what has been written.
func (c *Codec) Message() []byte { return c.buffer }

// More reports whether anything is left to read.
func (c *Codec) More() bool { return len(c.buffer) > 0 }

// Err returns the first fault.
func (c *Codec) Err() error { return c.err }

// Allocated returns about how many bytes the values that were read take.
func (c *Codec) Allocated() int64 { return c.allocated }

// Check faults the message unless a condition holds, and reports whether all is well so far.
func (c *Codec) Check(holds bool) bool {
	if !holds && c.err == nil {
		c.buffer, c.err = nil, ErrMalformed
	}
	return c.err == nil
}

func (c *Codec) take(n int) (taken []byte) {
	if c.Check(0 <= n && n <= len(c.buffer)) {
		taken, c.buffer = c.buffer[:n:n], c.buffer[n:]
	}
	return taken
}

// Integer is any type of integer.
type Integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint32 | ~uint64
}

// Int carries an integer, in fewer bytes the nearer it is to zero.
func Int[I Integer](c *Codec, v *I) {
	if !c.reading {
		c.buffer = binary.AppendVarint(c.buffer, int64(*v))
		return
	}
	read, length := binary.Varint(c.buffer)
	if *v = 0; c.Check(length > 0) {
		*v, c.buffer = I(read), c.buffer[length:]
	}
}

// Bool carries a truth value.
func Bool(c *Codec, v *bool) {
	var n int
	if *v {
		n = 1
	}
	if Int(c, &n); c.reading {
		*v = n != 0
	}
}

// Present carries whether an optional value follows, and returns that.
func Present(c *Codec, present bool) bool {
	Bool(c, &present)
	return present
}

// Bytes carries bytes. Those that are read share the message's memory.
func Bytes[B ~[]byte](c *Codec, v *B) {
	n := len(*v)
	if Int(c, &n); c.reading {
		*v = c.take(n)
	} else {
		c.buffer = append(c.buffer, *v...)
	}
}

// String carries a string, which need not be UTF-8.
func String[S ~string](c *Codec, v *S) {
	n := len(*v)
	if Int(c, &n); c.reading {
		*v = S(c.take(n))
		c.allocated += int64(len(*v))
	} else {
		c.buffer = append(c.buffer, *v...)
	}
}

// Strings carries a list of strings.
func Strings(c *Codec, v *[]string) { Slice(c, v, String) }

// Slice carries a slice whose elements take at least a byte each. An empty one is read as nil.
func Slice[S ~[]E, E any](c *Codec, v *S, element func(*Codec, *E)) {
	n := len(*v)
	if Int(c, &n); c.reading {
		if *v = nil; n == 0 || !c.Check(0 < n && n <= len(c.buffer)) {
			return
		}
		*v = make(S, n)
		c.allocated += int64(n) * int64(unsafe.Sizeof((*v)[0]))
	}
	for i := range *v {
		element(c, &(*v)[i])
	}
}

// Map carries a map, in no particular order.
func Map[K comparable, V any](c *Codec, v *map[K]V, key func(*Codec, *K), value func(*Codec, *V)) {
	n := len(*v)
	var entry struct {
		key   K
		value V
	}
	if Int(c, &n); !c.reading {
		for entry.key, entry.value = range *v {
			key(c, &entry.key)
			value(c, &entry.value)
		}
		return
	}
	if *v = map[K]V{}; !c.Check(0 <= n && n <= len(c.buffer)) {
		return
	}
	c.allocated += 2 * int64(n) * int64(unsafe.Sizeof(entry))
	for range n {
		key(c, &entry.key)
		value(c, &entry.value)
		(*v)[entry.key] = entry.value
	}
}

// Pointer carries a value that may be missing.
func Pointer[T any](c *Codec, v **T, value func(*Codec, *T)) {
	present := Present(c, *v != nil)
	if c.reading {
		if *v = nil; present {
			*v = new(T)
			c.allocated += int64(unsafe.Sizeof(**v))
		}
	}
	if present {
		value(c, *v)
	}
}

// Float carries every bit of a float.
func Float(c *Codec, v *float64) { c.float(v, 0) }

// Floats carries a column, in which a value that repeats the one before takes a byte.
func Floats(c *Codec, v *[]float64) {
	var previous uint64
	Slice(c, v, func(c *Codec, v *float64) {
		c.float(v, previous)
		previous = math.Float64bits(*v)
	})
}

// float carries the run of bytes in which a value differs from another: first how many bytes lie
// below the run and how long it is.
func (c *Codec) float(v *float64, previous uint64) {
	if !c.reading {
		difference := math.Float64bits(*v) ^ previous
		below := bits.TrailingZeros64(difference) / 8
		difference >>= 8 * below
		length := (bits.Len64(difference) + 7) / 8
		c.buffer = binary.LittleEndian.AppendUint64(append(c.buffer, byte(below<<4|length)), difference)
		c.buffer = c.buffer[:len(c.buffer)-8+length]
		return
	}
	var run [8]byte
	if header := c.take(1); header != nil {
		copy(run[:], c.take(int(header[0]&15)))
		*v = math.Float64frombits(binary.LittleEndian.Uint64(run[:])<<(8*(header[0]>>4)) ^ previous)
	}
}
