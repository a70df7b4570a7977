package codec

import "slices"

const dictionarySlots = 2 * alphabet

// dictionary codes a column of few distinct values as their ranks in a sorted list.
type dictionary struct {
	prefixWriter
	// slots is a hash table of indexes into seen, where index zero marks a free slot.
	slots  [dictionarySlots]uint8
	seen   [alphabet]int64
	tally  [alphabet]uint16
	sorted [alphabet]int64
}

func (d *dictionary) slotOf(v int64) *uint8 {
	for at := uint64(v) * 0x9e3779b97f4a7c15 >> 55; ; at++ {
		if slot := &d.slots[at%dictionarySlots]; *slot == 0 || d.seen[*slot] == v {
			return slot
		}
	}
}

// collect finds the distinct values, and gives up early if they will be more than limit.
func (d *dictionary) collect(values []int64, limit int) (distinct int, ok bool) {
	const hopeless = 32 // this many values with hardly a repeat
	clear(d.slots[:])
	for i, v := range values {
		slot := d.slotOf(v)
		if *slot == 0 {
			if distinct++; distinct > limit || distinct == hopeless && i <= hopeless {
				return 0, false
			}
			*slot, d.seen[distinct], d.tally[distinct] = uint8(distinct), v, 0
		}
		d.symbols[i] = *slot
		d.tally[*slot]++
	}
	return distinct, distinct > 1
}

// fitValues prepares to write the values if at most limit are distinct. It returns the size of
// their ranks in bits.
func (d *dictionary) fitValues(values []int64, limit int) (bits int, ok bool) {
	distinct, ok := d.collect(values, min(limit, alphabet-1))
	if !ok {
		return 0, false
	}
	d.first, d.last = 0, distinct-1
	copy(d.sorted[:], d.seen[1:distinct+1])
	slices.Sort(d.sorted[:distinct])
	var ranks [alphabet]uint8
	for rank, v := range d.sorted[:distinct] {
		index := *d.slotOf(v)
		ranks[index], d.counts[rank], d.base[rank] = uint8(rank), d.tally[index], v
	}
	for i, index := range d.symbols[:len(values)] {
		d.symbols[i] = ranks[index]
	}
	return d.fit(), true
}

// appendRanks writes the fitted values' ranks, and returns the list for the caller to write next.
func (e *Encoder) appendRanks(dst []byte, values []int64) (_ []byte, list []int64) {
	list = e.arena.take(e.dictionary.last + 1)
	copy(list, e.dictionary.sorted[:])
	return e.dictionary.appendColumn(dst, &e.stream, values), list
}

// readDictionary reads ranks, then their list by readList.
func (d *Decoder) readDictionary(r *reader, dst []int64, readList func(*Decoder, *reader, []int64)) {
	p := &d.prefix
	// A list is at most half as long as its column, which bounds the nesting.
	if !p.readLengths(r, 0) || p.last >= len(dst)/2 {
		r.fail()
		return
	}
	for s := range p.last + 1 {
		p.base[s], p.offsetBits[s] = int64(s), 0
	}
	p.readValues(r, &d.stream, dst)
	defer d.arena.release(d.arena.used)
	list := d.arena.take(p.last + 1)
	readList(d, r, list)
	for i, rank := range dst {
		dst[i] = list[rank]
	}
}
