package table

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The limits of a schema.
const (
	MaxFamilies        = 100
	MaxFamilyNameBytes = 64
)

// Schema describes a table.
type Schema struct {
	Name     string   `json:"name"`
	Families []Family `json:"families,omitempty"`
	// Log declares that rows are written once, read only in recovery and dropped by prefix.
	Log bool `json:"log,omitempty"`
	// PartitionPrefix is the number of leading key bytes that most scans hold fixed.
	PartitionPrefix int `json:"partitionPrefix,omitempty"`
	// Conditional declares that the table takes conditional writes.
	Conditional bool `json:"conditional,omitempty"`
	// Bloom asks for Bloom filters, which speed up reads of single rows and cost ten bits a row.
	Bloom bool `json:"bloom,omitempty"`
	// Protected refuses the deletion of the table and of its families.
	Protected bool `json:"protected,omitempty"`
	// Splits are row keys at which tablets always divide.
	Splits [][]byte `json:"splits,omitempty"`
}

// Family is a set of columns that share their storage settings.
type Family struct {
	Name string `json:"name"`
	// LocalityGroup names the families that are stored together.
	LocalityGroup string `json:"localityGroup,omitempty"`
	// Compression also stores the family apart from those that choose otherwise.
	Compression Compression `json:"compression,omitempty"`
	GC          GCRule      `json:"gc,omitzero"`
	// Aggregate makes each cell a running aggregate, changed only by AddToCell.
	Aggregate Aggregate `json:"aggregate,omitempty"`
}

// Compression is a family's trade between disk space and CPU.
type Compression uint8

// The kinds of compression.
const (
	CompressSmall Compression = iota
	CompressFast
)

// Aggregate is how a cell of an aggregate family takes in a big-endian 64-bit integer.
type Aggregate uint8

// The kinds of aggregate.
const (
	NoAggregate Aggregate = iota
	Sum
	Min
	Max
)

// Combine returns the aggregate of two values.
func (a Aggregate) Combine(x, y int64) int64 {
	switch a {
	case Min:
		return min(x, y)
	case Max:
		return max(x, y)
	default:
		return x + y
	}
}

// Family returns the named family, or an error that wraps ErrNotFound.
func (s *Schema) Family(name string) (*Family, error) {
	for i := range s.Families {
		if s.Families[i].Name == name {
			return &s.Families[i], nil
		}
	}
	return nil, fmt.Errorf("column family %.100q: %w", name, ErrNotFound)
}

// Validate reports whether a table can have the schema.
func (s *Schema) Validate() error {
	if s.Name == "" {
		return Invalidf("a table needs a name")
	}
	if len(s.Families) > MaxFamilies {
		return Invalidf("%d column families are past the limit of %d", len(s.Families), MaxFamilies)
	}
	for i, f := range s.Families {
		if f.Name == "" || len(f.Name) > MaxFamilyNameBytes || strings.ContainsFunc(f.Name, notInFamilyName) {
			return Invalidf("column family %.100q: use 1 to %d letters, digits or any of -_.", f.Name, MaxFamilyNameBytes)
		}
		if slices.ContainsFunc(s.Families[:i], func(g Family) bool { return g.Name == f.Name }) {
			return fmt.Errorf("column family %q: %w", f.Name, ErrExists)
		}
	}
	for _, key := range s.Splits {
		if err := ValidateKey(key); err != nil {
			return err
		}
	}
	return nil
}

func notInFamilyName(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("-_.", r)
}

// GCRule says which cells are garbage: those that any of its parts condemns. The zero rule keeps all.
type GCRule struct {
	// MaxVersions condemns all but that many of a column's newest cells.
	MaxVersions int `json:"maxVersions,omitempty"`
	// MaxAge condemns cells whose version, as a time in microseconds, is older.
	MaxAge time.Duration `json:"maxAge,omitempty"`
	// Union condemns what any of its rules does.
	Union []GCRule `json:"union,omitempty"`
	// Intersection condemns what all of its rules do.
	Intersection []GCRule `json:"intersection,omitempty"`
}

// IsZero reports whether the rule has no parts.
func (r *GCRule) IsZero() bool {
	return r.MaxVersions == 0 && r.MaxAge == 0 && len(r.Union) == 0 && len(r.Intersection) == 0
}

// Condemns reports whether a cell is garbage, given how many newer cells its column has and its
// age in microseconds. If it is, so is every older cell of the column.
func (r *GCRule) Condemns(newer int, age int64) bool {
	if r.MaxVersions > 0 && newer >= r.MaxVersions || r.MaxAge > 0 && age > r.MaxAge.Microseconds() {
		return true
	}
	for i := range r.Union {
		if r.Union[i].Condemns(newer, age) {
			return true
		}
	}
	for i := range r.Intersection {
		if !r.Intersection[i].Condemns(newer, age) {
			return false
		}
	}
	return len(r.Intersection) > 0
}
