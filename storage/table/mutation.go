package table

import (
	"encoding/binary"
	"slices"
)

// The limits of a row. A remote engine may have lower ones.
const (
	MaxKeyBytes       = 64 << 10
	MaxQualifierBytes = 16 << 10
	MaxValueBytes     = 100 << 20
)

// RowMutation is an ordered list of changes to one row.
type RowMutation struct {
	Key       []byte
	Mutations []Mutation
}

// Size returns the bytes of the key, qualifiers and values.
func (r RowMutation) Size() int {
	size := len(r.Key)
	for i := range r.Mutations {
		size += len(r.Mutations[i].Qualifier) + len(r.Mutations[i].Value)
	}
	return size
}

// Op is the kind of a Mutation.
type Op uint8

// The kinds of mutation.
const (
	// SetCell writes Value at Version.
	SetCell Op = iota
	// DeleteVersion removes the column's cell at Version.
	DeleteVersion
	// DeleteRow removes every cell of the row.
	DeleteRow
	// DeleteFamily removes the row's cells in Family.
	DeleteFamily
	// DeleteColumn removes the column's cells from Version up to, not including, EndVersion.
	DeleteColumn
	// AddToCell folds Value, a big-endian 64-bit integer, into an aggregate family's cell at Version.
	AddToCell
)

// Mutation is one change to a row.
type Mutation struct {
	Op        Op
	Family    string
	Qualifier []byte
	Version   int64
	// EndVersion is zero for no bound.
	EndVersion int64
	Value      []byte
}

// ValidateKey reports whether a row can have the key.
func ValidateKey(key []byte) error {
	if len(key) == 0 {
		return Invalidf("a row key must not be empty")
	}
	return checkSize("row key", key, MaxKeyBytes)
}

func checkSize(what string, b []byte, limit int) error {
	if len(b) > limit {
		return Invalidf("a %s of %d bytes is past the limit of %d", what, len(b), limit)
	}
	return nil
}

// ValidateRow reports whether the mutations can be applied to a row of the table.
func (s *Schema) ValidateRow(key []byte, mutations []Mutation) error {
	if err := ValidateKey(key); err != nil {
		return err
	}
	for i := range mutations {
		if err := s.validateMutation(&mutations[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Schema) validateMutation(m *Mutation) error {
	if m.Op == DeleteRow {
		return nil
	}
	family, err := s.Family(m.Family)
	switch {
	case err != nil:
		return err
	case m.Op > AddToCell:
		return Invalidf("unknown kind of mutation %d", m.Op)
	case !validVersion(m.Version) || !validVersion(m.EndVersion):
		return Invalidf("a timestamp must be microseconds since 1970 and a multiple of %d", VersionStep)
	case m.EndVersion != 0 && m.EndVersion < m.Version:
		return Invalidf("a range of timestamps must not end before it starts")
	case m.Op == SetCell && family.Aggregate != NoAggregate:
		return Invalidf("column family %q holds aggregates: add to its cells instead of setting them", m.Family)
	case m.Op == AddToCell && family.Aggregate == NoAggregate:
		return Invalidf("column family %q holds no aggregates", m.Family)
	case m.Op == AddToCell && len(m.Value) != intSize:
		return Invalidf("an aggregate takes a big-endian 64-bit integer")
	}
	if err := checkSize("column qualifier", m.Qualifier, MaxQualifierBytes); err != nil {
		return err
	}
	return checkSize("cell", m.Value, MaxValueBytes)
}

func validVersion(v int64) bool { return v >= 0 && v%VersionStep == 0 }

const intSize = 8

// EncodeInt returns the value of a cell that holds an integer.
func EncodeInt(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// DecodeInt returns the integer that a cell holds.
func DecodeInt(value []byte) (int64, error) {
	if len(value) != intSize {
		return 0, Invalidf("the cell holds %d bytes, not a 64-bit integer", len(value))
	}
	return int64(binary.BigEndian.Uint64(value)), nil
}

// Modification derives a column's next value from its newest one.
type Modification struct {
	Family    string
	Qualifier []byte
	// Append is added to the end of the value. If it is nil, the value is an integer and
	// Increment is added to that.
	Append    []byte
	Increment int64
}

// Next returns the value that follows old, which is nil if the column has no cell.
func (m Modification) Next(old []byte) ([]byte, error) {
	if m.Append != nil {
		return append(slices.Clip(old), m.Append...), nil
	}
	if old == nil {
		return EncodeInt(m.Increment), nil
	}
	n, err := DecodeInt(old)
	return EncodeInt(n + m.Increment), err
}
