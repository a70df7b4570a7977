// Package slab hands out short-lived values from memory that is reused between requests.
package slab

const (
	firstChunk = 64
	maxChunk   = 1 << 14
)

// Slab allocates from its newest chunk. A full chunk is left to the garbage collector, so a slab
// pins little however much passes through it. The zero value is ready for use.
type Slab[T any] struct{ chunk []T }

// Make returns n zero values, or nil for none.
func (s *Slab[T]) Make(n int) []T {
	if n == 0 {
		return nil
	}
	if n > cap(s.chunk)-len(s.chunk) {
		s.chunk = make([]T, 0, max(n, firstChunk, min(2*cap(s.chunk), maxChunk)))
	}
	start := len(s.chunk)
	s.chunk = s.chunk[:start+n]
	return s.chunk[start : start+n : start+n]
}

// New returns a zero value.
func (s *Slab[T]) New() *T { return &s.Make(1)[0] }

// Copy returns a copy of the values.
func (s *Slab[T]) Copy(values []T) []T {
	dst := s.Make(len(values))
	copy(dst, values)
	return dst
}

// Reset takes back everything that the slab handed out.
func (s *Slab[T]) Reset() {
	clear(s.chunk)
	s.chunk = s.chunk[:0]
}
