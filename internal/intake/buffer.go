package intake

import (
	"math/bits"
	"sync"
)

// Buffers are pooled in sizes of 1<<minClass to 1<<maxClass bytes. Larger ones are rare, and would
// pin too much memory between requests.
const (
	minClass = 12
	maxClass = 23
)

type buffer struct{ bytes []byte }

type bufferPool struct {
	classes [maxClass + 1]sync.Pool
}

func classOf(size int) int { return max(bits.Len(uint(max(size, 1)-1)), minClass) }

// capacityFor returns the capacity of the buffer that get would return.
func capacityFor(size int) int {
	if class := classOf(size); class <= maxClass {
		return 1 << class
	}
	return size
}

// get returns an empty buffer with room for size bytes.
func (p *bufferPool) get(size int) *buffer {
	if class := classOf(size); class <= maxClass {
		if b, ok := p.classes[class].Get().(*buffer); ok {
			return b
		}
	}
	return &buffer{make([]byte, 0, capacityFor(size))}
}

func (p *bufferPool) put(b *buffer) {
	if class := classOf(cap(b.bytes)); class <= maxClass {
		b.bytes = b.bytes[:0]
		p.classes[class].Put(b)
	}
}
