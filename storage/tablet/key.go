package tablet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/cockroachdb/pebble/v2"

	"github.com/salar/salar/storage/table"
)

// A stored key is
//
//	group | row | 0x00 | family | 0x00 | qualifier | version | trailer
//
// The trailer holds the lengths of the column and the version, so nothing is escaped and a scan
// hands out slices of the key. A key that stops after the row's 0x00 is a row bound: it sorts before
// the row's cells and is what Bloom filters hold. docs/format-engine.md has the details.
const (
	groupSize = 4
	// longColumn in the trailer means that two bytes before it hold the column's length.
	longColumn = 30
	// newestTick sorts before every version that can be stored.
	newestTick = math.MaxInt64/table.VersionStep + 1
)

// group is the prefix of one locality group: 24 bits of table id, 6 of index and 2 of flags.
// The flags are in the key because Pebble's callbacks see nothing else.
type group uint32

const (
	groupBloom group = 1 << iota
	groupFast

	groupFlagBits = 2
	tableIDShift  = 8
	maxGroups     = 1 << (tableIDShift - groupFlagBits)
	maxTableID    = 1<<(32-tableIDShift) - 2
)

func groupOf(key []byte) group { return group(binary.BigEndian.Uint32(key)) }

// appendRow appends the bound that sorts before the cells of row and after all earlier rows.
func (g group) appendRow(dst, row []byte) []byte {
	return append(append(binary.BigEndian.AppendUint32(dst, uint32(g)), row...), 0)
}

// span returns the bounds of the stored keys of a range of rows.
func (g group) span(r table.Range) pebble.KeyRange {
	last := g
	if len(r.End) == 0 {
		last++
	}
	buf := g.appendRow(make([]byte, 0, 2*(groupSize+1)+len(r.Start)+len(r.End)), r.Start)
	return pebble.KeyRange{Start: buf[:len(buf):len(buf)], End: last.appendRow(buf[len(buf):], r.End)}
}

// appendCell appends the key of a cell. A tick is a version divided by table.VersionStep.
func (g group) appendCell(dst, row []byte, family string, qualifier []byte, tick uint64) []byte {
	dst = append(append(append(g.appendRow(dst, row), family...), 0), qualifier...)
	tickSize := (bits.Len64(tick) + 7) / 8
	for i := tickSize - 1; i >= 0; i-- {
		dst = append(dst, byte(tick>>(8*i)))
	}
	columnSize := len(family) + 1 + len(qualifier)
	if columnSize >= longColumn {
		dst = binary.BigEndian.AppendUint16(dst, uint16(columnSize))
	}
	return append(dst, byte(1+min(columnSize, longColumn)<<3+tickSize))
}

func tickOf(version int64) uint64 { return uint64(version / table.VersionStep) }

// locate returns where the column and the version of a cell's key start, and where the version ends.
func locate(key []byte) (column, tick, end int) {
	end = len(key) - 1
	trailer := int(key[end]) - 1
	columnSize := trailer >> 3
	if columnSize == longColumn {
		end -= 2
		columnSize = int(key[end])<<8 | int(key[end+1])
	}
	tick = end - trailer&7
	return tick - columnSize, tick, end
}

// parseCell returns the parts of a cell's key. The column is the family, 0x00 and the qualifier.
func parseCell(key []byte) (row, column []byte, version int64) {
	columnAt, tickAt, end := locate(key)
	for _, b := range key[tickAt:end] {
		version = version<<8 | int64(b)
	}
	return key[groupSize : columnAt-1 : columnAt-1], key[columnAt:tickAt:tickAt], version * table.VersionStep
}

// rowOf returns the row of a cell's key or of a row bound.
func rowOf(key []byte) []byte { return key[groupSize : splitKey(key)-1] }

// splitKey returns the length of the key's row bound.
func splitKey(key []byte) int {
	if len(key) == 0 || key[len(key)-1] == 0 {
		return len(key)
	}
	column, _, _ := locate(key)
	return column
}

func compareKeys(a, b []byte) int {
	i, j := splitKey(a), splitKey(b)
	if c := bytes.Compare(a[:i], b[:j]); c != 0 {
		return c
	}
	return compareSuffixes(a[i:], b[j:])
}

// compareSuffixes orders the cells of a row: by column, then newest first.
func compareSuffixes(a, b []byte) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(len(a), len(b))
	}
	_, aTick, aEnd := locate(a)
	_, bTick, bEnd := locate(b)
	if c := bytes.Compare(a[:aTick], b[:bTick]); c != 0 {
		return c
	}
	if c := cmp.Compare(bEnd-bTick, aEnd-aTick); c != 0 {
		return c
	}
	return bytes.Compare(b[bTick:bEnd], a[aTick:aEnd])
}

// appendSeparator appends a short key from a up to, not including, b, for a file's index.
func appendSeparator(dst, a, b []byte) []byte {
	aRow, bRow := a[:splitKey(a)], b[:splitKey(b)]
	shared := sharedPrefix(aRow, bRow)
	if shared >= groupSize && shared+2 < min(len(aRow), len(bRow)) {
		if bound := append(append(dst, bRow[:shared+1]...), 0); bytes.Compare(bound[len(dst):], bRow) < 0 {
			return bound
		}
	}
	return append(dst, a...)
}

func sharedPrefix(a, b []byte) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// newComparer returns the order of stored keys. Pebble refuses a store made under another name.
func newComparer() *pebble.Comparer {
	return &pebble.Comparer{
		Name:                 "salar.cells.v1",
		Split:                splitKey,
		Compare:              compareKeys,
		Equal:                bytes.Equal,
		ComparePointSuffixes: compareSuffixes,
		CompareRangeSuffixes: compareSuffixes,
		AbbreviatedKey:       func(key []byte) uint64 { return pebble.DefaultComparer.AbbreviatedKey(key[:splitKey(key)]) },
		Separator:            appendSeparator,
		Successor:            func(dst, a []byte) []byte { return append(dst, a...) },
		ImmediateSuccessor:   func(dst, a []byte) []byte { return append(append(dst, a...), 0) },
	}
}
