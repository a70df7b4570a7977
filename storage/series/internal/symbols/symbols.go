// Package symbols is a pointer-free dictionary of strings.
package symbols

import (
	"hash/maphash"
	"unsafe"
)

// seed is the same for all tables, and unknown to senders.
var seed = maphash.MakeSeed()

// Table gives each distinct string a code, counting from zero. The zero value is empty.
// Strings are never moved or changed, so Len and Text stay safe on a copy of a table that grows.
type Table struct {
	// sieve is a Bloom filter with a word for every four slots.
	sieve []uint32
	// slots is open addressing. Each holds a code plus one and, in the bits that this leaves free,
	// some of the hash, so that a miss seldom reads any text.
	slots []uint32
	text  []byte
	ends  []uint32
}

// Len returns the number of strings.
func (t *Table) Len() int { return len(t.ends) }

// Bytes returns roughly the memory that the table holds.
func (t *Table) Bytes() int { return len(t.text) + 18*len(t.ends) }

// Text returns the string with the given code.
func (t *Table) Text(code uint32) string {
	start := uint32(0)
	if code > 0 {
		start = t.ends[code-1]
	}
	text := t.text[start:t.ends[code]]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// Key is a string with its hash, for looking it up in many tables.
type Key struct {
	text string
	hash uint64
	bits uint32 // of a word in a sieve
}

// KeyOf returns the key of s.
func KeyOf(s string) Key {
	hash := maphash.String(seed, s)
	return Key{s, hash, 1<<(hash>>32&31) | 1<<(hash>>37&31) | 1<<(hash>>42&31)}
}

// MayHave is true for each of the table's strings, and for a few others in a hundred. It has no loop,
// so the processor can ask many tables at once.
func (t *Table) MayHave(key Key) bool {
	return len(t.sieve) > 0 && t.sieve[key.hash&uint64(len(t.sieve)-1)]&key.bits == key.bits
}

// Find returns the code of a key's string, if it has one.
func (t *Table) Find(key Key) (code uint32, found bool) {
	if len(t.slots) == 0 {
		return 0, false
	}
	slot := *t.slot(key)
	return slot&t.mask() - 1, slot != 0
}

// Intern returns the code of s, adding a copy of it if it is new.
func (t *Table) Intern(s string) uint32 {
	if 4*len(t.ends) >= 3*len(t.slots) {
		t.grow()
	}
	key := KeyOf(s)
	slot := t.slot(key)
	if *slot == 0 {
		t.text = append(t.text, s...)
		t.ends = append(t.ends, uint32(len(t.text)))
		t.fill(slot, key, uint32(len(t.ends)-1))
	}
	return *slot&t.mask() - 1
}

func (t *Table) fill(slot *uint32, key Key, code uint32) {
	*slot = t.tag(key) | (code + 1)
	t.sieve[key.hash&uint64(len(t.sieve)-1)] |= key.bits
}

func (t *Table) mask() uint32       { return uint32(len(t.slots) - 1) }
func (t *Table) tag(key Key) uint32 { return uint32(key.hash>>32) &^ t.mask() }

func (t *Table) slot(key Key) *uint32 {
	mask, tag := t.mask(), t.tag(key)
	for i := uint32(key.hash); ; i++ {
		if slot := &t.slots[i&mask]; *slot == 0 || *slot&^mask == tag && t.Text(*slot&mask-1) == key.text {
			return slot
		}
	}
}

func (t *Table) grow() {
	size := max(8, 2*len(t.slots))
	words := make([]uint32, size+size/4)
	t.slots, t.sieve = words[:size], words[size:]
	for code := range uint32(len(t.ends)) {
		key := KeyOf(t.Text(code))
		t.fill(t.slot(key), key, code)
	}
}
