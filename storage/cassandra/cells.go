package cassandra

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/salar/salar/storage/table"
)

// columns are a row's cells as two CQL maps: one for the default locality group and one for the
// rest. A whole row is thus one CQL row, which no page boundary can cut. A map's key is the
// family's place in the sorted schema (1 byte), the qualifier, and the version, inverted (8).
// Its value is a tag and the cell's value, or a reference to it.
type columns [2]raw

const (
	lengthBytes  = 4
	versionBytes = 8
	// cellFraming is what a map holds for a cell beside its qualifier and value.
	cellFraming = 2*lengthBytes + 1 + versionBytes + 1
	// cellWeight stands for what a cell costs Cassandra beyond its bytes.
	cellWeight = 256
)

// The tags.
const (
	valueTag byte = iota
	referenceTag
)

func columnOf(f *table.Family) int { return min(len(f.LocalityGroup), 1) }

func (c columns) size() int { return len(c[0]) + len(c[1]) }

func (c columns) cellsWeight() (weight int64) {
	for _, column := range c {
		if len(column) >= lengthBytes {
			weight += int64(len(column)) + cellWeight*int64(binary.BigEndian.Uint32(column))
		}
	}
	return weight
}

// encode returns maps of the cells or, without values, sets of their keys.
func (t *Table) encode(cells []table.Cell, values bool) (encoded columns) {
	for _, c := range cells {
		family := slices.IndexFunc(t.schema.Families, func(f table.Family) bool { return f.Name == c.Family })
		column := &encoded[columnOf(&t.schema.Families[family])]
		b := slices.Grow(*column, lengthBytes+cellFraming+len(c.Qualifier)+len(c.Value))
		if len(b) == 0 {
			b = binary.BigEndian.AppendUint32(b, 0)
		}
		binary.BigEndian.PutUint32(b, binary.BigEndian.Uint32(b)+1)
		b = binary.BigEndian.AppendUint32(b, uint32(1+len(c.Qualifier)+versionBytes))
		b = binary.BigEndian.AppendUint64(append(append(b, byte(family)), c.Qualifier...), ^uint64(c.Version))
		if values {
			tag := valueTag
			if c.Label == referenceLabel {
				tag = referenceTag
			}
			b = append(append(binary.BigEndian.AppendUint32(b, uint32(1+len(c.Value))), tag), c.Value...)
		}
		*column = b
	}
	return encoded
}

// decode overwrites cells with a row's, in the order of a scan. They share the record's bytes.
func (t *Table) decode(cells []table.Cell, r *record) ([]table.Cell, error) {
	cells = cells[:0]
	for _, column := range r.columns {
		for rest := column[min(lengthBytes, len(column)):]; len(rest) > 0; {
			var key, value []byte
			key, rest = cutElement(rest)
			value, rest = cutElement(rest)
			end := len(key) - versionBytes
			if end < 1 || int(key[0]) >= len(t.schema.Families) || len(value) == 0 || value[0] != valueTag && len(value) != 1+referenceBytes {
				return nil, fmt.Errorf("%w: row %q of table %q", table.ErrCorrupt, r.key, t.schema.Name)
			}
			version := int64(^binary.BigEndian.Uint64(key[end:]))
			cells = append(cells, table.Cell{Family: t.schema.Families[key[0]].Name, Qualifier: key[1:end:end], Version: version, Value: value[1:]})
			if value[0] == referenceTag {
				cells[len(cells)-1].Label = referenceLabel
			}
		}
	}
	slices.SortFunc(cells, table.CompareCells)
	return cells, nil
}

func (c columns) hasReferences() bool {
	for _, column := range c {
		for rest := column[min(lengthBytes, len(column)):]; len(rest) > 0; {
			var value []byte
			_, rest = cutElement(rest)
			if value, rest = cutElement(rest); len(value) > 0 && value[0] == referenceTag {
				return true
			}
		}
	}
	return false
}

// cutElement returns nil if b does not start with a length and that many bytes.
func cutElement(b []byte) (element, rest []byte) {
	if len(b) < lengthBytes || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-lengthBytes) {
		return nil, nil
	}
	end := lengthBytes + int(binary.BigEndian.Uint32(b))
	return b[lengthBytes:end:end], b[end:]
}

// mutate applies mutations to sorted cells, in place.
func mutate(cells []table.Cell, mutations []table.Mutation) []table.Cell {
	for i := range mutations {
		m := &mutations[i]
		if m.Op != table.SetCell {
			cells = slices.DeleteFunc(cells, func(c table.Cell) bool { return deletes(m, &c) })
			continue
		}
		cell := cellOf(m)
		if at, found := slices.BinarySearchFunc(cells, cell, table.CompareCells); found {
			cells[at] = cell
		} else {
			cells = slices.Insert(cells, at, cell)
		}
	}
	return cells
}

func cellOf(m *table.Mutation) table.Cell {
	return table.Cell{Family: m.Family, Qualifier: m.Qualifier, Version: m.Version, Value: m.Value}
}

func deletes(m *table.Mutation, c *table.Cell) bool {
	switch {
	case m.Op == table.DeleteRow:
		return true
	case m.Family != c.Family:
		return false
	case m.Op == table.DeleteFamily:
		return true
	case !bytes.Equal(m.Qualifier, c.Qualifier):
		return false
	case m.Op == table.DeleteColumn:
		return c.Version >= m.Version && (m.EndVersion == 0 || c.Version < m.EndVersion)
	default:
		return m.Op == table.DeleteVersion && c.Version == m.Version
	}
}
