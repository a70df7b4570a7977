package codec

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

const (
	alphabet      = 256
	maxCodeLength = 10
)

// prefixCode is a canonical Huffman code in which each symbol stands for a range of integers:
// its code is followed by the value's offset in that range.
type prefixCode struct {
	// Only the symbols from first to last have meaningful entries below.
	first, last int
	// length is zero for a symbol that does not occur.
	length [alphabet]uint8
	// base and offsetBits give each symbol's range.
	base       [alphabet]int64
	offsetBits [alphabet]uint8

	// The fields below are derived by assign.
	code [alphabet]uint16
	// width is the length of code and offset together. Read as one number and added to bias,
	// they give the value, so that the hot loops never separate them.
	width           [alphabet]uint8
	bias            [alphabet]int64
	longest, widest uint
}

// assign numbers the codes in order of length, then of symbol.
func (c *prefixCode) assign() {
	var perLength, next [16]uint16
	for _, length := range c.length[c.first : c.last+1] {
		perLength[length&15]++
	}
	for length := 1; length < maxCodeLength; length++ {
		next[length+1] = (next[length] + perLength[length]) << 1
	}
	var longest, widest uint8
	for s := c.first; s <= c.last; s++ {
		length := c.length[s] & 15
		if length == 0 {
			continue
		}
		c.code[s] = next[length]
		next[length]++
		c.width[s] = length + c.offsetBits[s]
		c.bias[s] = c.base[s] - int64(c.code[s])<<(c.offsetBits[s]&63)
		longest, widest = max(longest, length), max(widest, c.width[s])
	}
	c.longest, c.widest = uint(longest), uint(widest)
}

// prefixWriter builds the code for one column and writes the column in it.
type prefixWriter struct {
	prefixCode
	counts  [alphabet]uint16
	symbols [maxBlockSamples]uint8
	// Scratch for fit.
	order, tree [alphabet]uint32
}

// fit chooses the code lengths for the counts, of which at least two are not zero. It returns
// about how many bits the column will take.
func (w *prefixWriter) fit() (bits int) {
	used := 0
	for s := w.first; s <= w.last; s++ {
		w.length[s] = 0
		w.order[uint8(used)] = uint32(w.counts[s])<<8 | uint32(s)
		used += oneIf(w.counts[s] > 0)
	}
	order, tree := w.order[:used], w.tree[:used]
	slices.Sort(order)
	// Raising the rarest counts flattens the tree until it is shallow enough.
	for floor := uint32(1); ; floor *= 2 {
		for i, entry := range order {
			tree[i] = max(entry>>8, floor)
		}
		if weightsToDepths(tree); tree[0] <= maxCodeLength {
			break
		}
	}
	for i, entry := range order {
		s := uint8(entry)
		w.length[s] = uint8(tree[i])
		bits += int(entry>>8) * int(w.length[s]+w.offsetBits[s])
	}
	return bits + 5*used + 32
}

// weightsToDepths replaces rising weights with their depths in a Huffman tree, in place, by the
// method of Moffat and Katajainen.
func weightsToDepths(tree []uint32) {
	n := len(tree)
	// Each inner node takes the two lightest leaves or nodes; a taken node keeps its parent's index.
	leaf, node := 0, 0
	for parent := range n - 1 {
		var weight uint32
		for range 2 {
			if leaf < n && (node == parent || tree[leaf] <= tree[node]) {
				weight += tree[leaf]
				leaf++
			} else {
				weight += tree[node]
				tree[node] = uint32(parent)
				node++
			}
		}
		tree[parent] = weight
	}
	tree[n-2] = 0
	for i := n - 3; i >= 0; i-- {
		tree[i] = tree[tree[i]] + 1
	}
	// At each depth, the places that inner nodes leave go to the heaviest leaves.
	node, leaf = n-2, n-1
	for depth, places := uint32(0), 1; places > 0; depth++ {
		inner := 0
		for ; node >= 0 && tree[node] == depth; node-- {
			inner++
		}
		for ; places > inner; places-- {
			tree[leaf] = depth
			leaf--
		}
		places = 2 * inner
	}
}

// appendLengths writes a nibble for each symbol. Those above maxCodeLength skip 2 to 32 symbols.
func (w *prefixWriter) appendLengths(dst []byte, stream *bitstream) []byte {
	var out bitWriter
	absent := 0
	for _, length := range w.length[w.first : w.last+1] {
		if length == 0 {
			absent++
			continue
		}
		for power := 15 - maxCodeLength; absent > 1; {
			if absent < 1<<power {
				power--
				continue
			}
			out = out.put(stream, uint64(maxCodeLength+power), 4)
			absent -= 1 << power
		}
		out = out.put(stream, uint64(length), uint(4+4*absent))
		absent = 0
	}
	return out.appendTo(dst, stream)
}

// appendColumn writes the fitted code and then the values, whose symbols are in w.symbols. Those at
// even indexes come first, then the odd: a reader follows both lanes at once, since finding where
// one code ends takes longer than all else that it does.
func (w *prefixWriter) appendColumn(dst []byte, stream *bitstream, values []int64) []byte {
	dst = w.appendLengths(dst, stream)
	w.assign()
	out := w.putLane(stream, bitWriter{}, values, 0)
	dst = binary.AppendUvarint(dst, uint64(out.position))
	return w.putLane(stream, out, values, 1).appendTo(dst, stream)
}

func (w *prefixWriter) putLane(stream *bitstream, out bitWriter, values []int64, lane uint) bitWriter {
	if w.widest <= wordBits {
		for i := lane; i < uint(len(values)); i += 2 {
			s := w.symbols[i%maxBlockSamples]
			out = out.put(stream, uint64(values[i]-w.bias[s]), uint(w.width[s]))
		}
		return out
	}
	for i := lane; i < uint(len(values)); i += 2 {
		s := w.symbols[i]
		out = out.put(stream, uint64(w.code[s]), uint(w.length[s]))
		out = out.putWide(stream, uint64(values[i]-w.base[s]), uint(w.offsetBits[s]))
	}
	return out
}

// prefixReader reads what a prefixWriter wrote.
type prefixReader struct {
	prefixCode
	// table maps the next bits of the stream to symbol<<8 | width.
	table [1 << maxCodeLength]uint16
}

// readLengths reads nibbles until the code is complete, so every bit string has a meaning.
func (p *prefixReader) readLengths(r *reader, first int) bool {
	s, room := first, 1<<maxCodeLength
	var pair byte
	for i := 0; room > 0; i++ {
		if pair <<= 4; i%2 == 0 {
			pair = r.byte()
		}
		length, run := pair>>4, 1
		if length > maxCodeLength {
			length, run = 0, 1<<(length-maxCodeLength)
		}
		if s+run > alphabet {
			break
		}
		if p.length[s] = length; length > 0 {
			room -= 1 << (maxCodeLength - length)
		} else {
			clear(p.length[s : s+run])
		}
		s += run
	}
	if p.first, p.last = first, s-1; room != 0 {
		r.fail()
	}
	return !r.failed
}

// readValues fills dst, once the lengths are read and the symbols' ranges set.
func (p *prefixReader) readValues(r *reader, stream *bitstream, dst []int64) {
	p.assign()
	for s := p.first; s <= p.last; s++ {
		if p.length[s] == 0 {
			continue
		}
		spare := (p.longest - uint(p.length[s])) & 15
		entry, entries := uint16(s)<<8|uint16(p.width[s]), p.table[int(p.code[s])<<spare:][:1<<spare]
		for ; len(entries) >= 4; entries = entries[4:] {
			binary.NativeEndian.PutUint64((*[8]byte)(unsafe.Pointer(&entries[0]))[:], uint64(entry)*0x0001_0001_0001_0001)
		}
		for i := range entries {
			entries[i] = entry
		}
	}
	odd := r.count(8 * streamBytes / 2)
	stream.load(r, odd+len(dst)/2*int(p.widest))
	lanes, done := [2]uint{0, uint(odd)}, 0
	if p.widest+p.longest <= wordBits {
		done = len(dst) &^ 1
		lanes[0], lanes[1] = p.readPairs(stream, dst, lanes[1])
	}
	for i := done; i < len(dst); i++ {
		dst[i], lanes[i&1] = p.readOne(stream, lanes[i&1])
	}
	r.take(int(lanes[1]+7) / 8)
}

// readPairs finds each code in the window that was loaded for the value before it in its lane,
// which takes the load off the chain of dependent instructions that bounds this loop.
func (p *prefixReader) readPairs(stream *bitstream, dst []int64, odd uint) (evenEnd, oddEnd uint) {
	const tableMask = 1<<maxCodeLength - 1
	drop, even := -p.longest&63, uint(0)
	evenAhead, oddAhead := stream.window(even), stream.window(odd)
	for i := 1; i < len(dst); i += 2 {
		entry, window := uint(p.table[evenAhead>>drop&tableMask]), stream.window(even)
		evenAhead, even = window<<(entry&63), even+entry&0xff
		dst[i-1] = p.bias[entry>>8] + int64(window>>(-entry&63))

		entry, window = uint(p.table[oddAhead>>drop&tableMask]), stream.window(odd)
		oddAhead, odd = window<<(entry&63), odd+entry&0xff
		dst[i] = p.bias[entry>>8] + int64(window>>(-entry&63))
	}
	return even, odd
}

func (p *prefixReader) readOne(stream *bitstream, position uint) (v int64, next uint) {
	window := stream.window(position)
	entry := uint(p.table[window>>(-p.longest&63)&(1<<maxCodeLength-1)])
	s, width := entry>>8, entry&0xff
	if width <= wordBits {
		return p.bias[s] + int64(window>>(-width&63)), position + width
	}
	return p.base[s] + int64(stream.field(position+uint(p.length[s]), uint(p.offsetBits[s]))), position + width
}
