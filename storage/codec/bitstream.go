package codec

import "encoding/binary"

const (
	// streamBytes is a power of two that holds a column of the longest codes.
	streamBytes = 16 * maxBlockSamples
	// wordBits is how many bits one unaligned load or store can move.
	wordBits = 56
)

// bitstream holds one column's bits, most significant first. Its fixed size lets a mask stand in
// for bounds checks, and lets the loops touch whole words past the last bit.
type bitstream [streamBytes + 8]byte

// window returns at least wordBits bits from a position, in the top of a word.
func (s *bitstream) window(position uint) uint64 {
	at := position >> 3 & (streamBytes - 1)
	return binary.BigEndian.Uint64(s[at:at+8]) << (position & 7)
}

// field returns from 0 to 64 bits.
func (s *bitstream) field(position, width uint) uint64 {
	low := width / 2
	high := width - low
	return s.window(position)>>(64-high)<<low | s.window(position+high)>>(64-low)
}

// load copies in the bytes that a column of at most the given bits could occupy.
func (s *bitstream) load(r *reader, bits int) {
	copy(s[:min((bits+7)/8, len(s))], r.rest)
}

// bitWriter is the state of writing to a bitstream. It is passed by value to stay in registers.
type bitWriter struct {
	recent   uint64
	position uint
}

// put writes from 1 to wordBits bits.
func (w bitWriter) put(s *bitstream, value uint64, width uint) bitWriter {
	recent := w.recent<<(width&63) | value
	at := w.position >> 3 & (streamBytes - 1)
	binary.BigEndian.PutUint64(s[at:at+8], recent<<(-(w.position&7+width)&63))
	return bitWriter{recent, w.position + width}
}

// putWide writes from 0 to 64 bits.
func (w bitWriter) putWide(s *bitstream, value uint64, width uint) bitWriter {
	if width > wordBits {
		return w.put(s, value>>32, width-32).put(s, value&(1<<32-1), 32)
	}
	if width == 0 {
		return w
	}
	return w.put(s, value, width)
}

func (w bitWriter) appendTo(dst []byte, s *bitstream) []byte {
	return append(dst, s[:(w.position+7)/8]...)
}

// appendPacked writes each value's distance from low in a fixed width of at least one bit.
func (s *bitstream) appendPacked(dst []byte, values []int64, low int64, width uint) []byte {
	var w bitWriter
	if width <= wordBits {
		for _, v := range values {
			w = w.put(s, uint64(v-low), width)
		}
	} else {
		for _, v := range values {
			w = w.putWide(s, uint64(v-low), width)
		}
	}
	return w.appendTo(append(dst, byte(width)), s)
}

func (s *bitstream) readPacked(r *reader, dst []int64) {
	width := uint(r.count(64))
	if width == 0 {
		r.fail()
		return
	}
	copy(s[:], r.take((len(dst)*int(width)+7)/8))
	if width > wordBits {
		for i := range dst {
			dst[i] = int64(s.field(uint(i)*width, width))
		}
		return
	}
	position := uint(0)
	for i := range dst {
		dst[i] = int64(s.window(position) >> (-width & 63))
		position += width
	}
}
