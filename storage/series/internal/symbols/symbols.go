// Package symbols is a pointer-free dictionary of strings.
package symbols

import (
	"hash/maphash"
	"unsafe"
)

// Table gives each distinct string a code, counting from zero. The zero value is empty.
// Strings are never moved or changed, so Len and Text stay safe on a copy of a table that grows.
type Table struct {
	text  []byte
	ends  []uint32
	slots []uint32 // open addressing: a code plus one
	seed  maphash.Seed
}

// Len returns the number of strings.
func (t *Table) Len() int { return len(t.ends) }

// Bytes returns roughly the memory that the table holds.
func (t *Table) Bytes() int { return len(t.text) + 16*len(t.ends) }

// Text returns the string with the given code.
func (t *Table) Text(code uint32) string {
	start := uint32(0)
	if code > 0 {
		start = t.ends[code-1]
	}
	text := t.text[start:t.ends[code]]
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// Find returns the code of s, if it has one.
func (t *Table) Find(s string) (code uint32, found bool) {
	if len(t.slots) == 0 {
		return 0, false
	}
	slot := *t.slot(s)
	return slot - 1, slot != 0
}

// Intern returns the code of s, adding a copy of it if it is new.
func (t *Table) Intern(s string) uint32 {
	if 4*len(t.ends) >= 3*len(t.slots) {
		t.grow()
	}
	slot := t.slot(s)
	if *slot == 0 {
		t.text = append(t.text, s...)
		t.ends = append(t.ends, uint32(len(t.text)))
		*slot = uint32(len(t.ends))
	}
	return *slot - 1
}

func (t *Table) slot(s string) *uint32 {
	mask := uint64(len(t.slots) - 1)
	for i := maphash.String(t.seed, s); ; i++ {
		if slot := &t.slots[i&mask]; *slot == 0 || t.Text(*slot-1) == s {
			return slot
		}
	}
}

func (t *Table) grow() {
	t.seed = maphash.MakeSeed()
	t.slots = make([]uint32, max(8, 2*len(t.slots)))
	for code := range uint32(len(t.ends)) {
		*t.slot(t.Text(code)) = code + 1
	}
}
