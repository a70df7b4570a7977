package table

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
)

// ValidateScan reports whether a scan's ranges and families suit the table.
func (s *Schema) ValidateScan(scan Scan) error {
	for i := 1; i < len(scan.Ranges); i++ {
		if before := scan.Ranges[i-1]; before.EndsAfter(scan.Ranges[i].Start) || bytes.Compare(before.Start, before.End) > 0 {
			return Invalidf("the ranges of a scan must be sorted and disjoint")
		}
	}
	for _, name := range scan.Families {
		if _, err := s.Family(name); err != nil {
			return err
		}
	}
	return nil
}

// CompareCells orders the cells of one row as a scan visits them.
func CompareCells(a, b Cell) int {
	return cmp.Or(strings.Compare(a.Family, b.Family), bytes.Compare(a.Qualifier, b.Qualifier), cmp.Compare(b.Version, a.Version))
}

// Sieve finishes a scan for an engine that can only fetch whole rows. It applies the scan's
// families, filter and limit, counts what was seen, and hides the cells that GC rules condemn,
// however late the engine collects them.
type Sieve struct {
	scan Scan
	// families are those that the scan can return.
	families []Family
	now      int64
	filter   *Evaluator
	cells    []Cell
	visited  bool
	rows     int64
}

// NewSieve checks a scan and returns a sieve that sends its cells to visit.
func NewSieve(schema *Schema, scan Scan, now time.Time, visit func(row []byte, cell *Cell) error) (s *Sieve, err error) {
	if err := schema.ValidateScan(scan); err != nil {
		return nil, err
	}
	s = &Sieve{scan: scan, now: now.UnixMicro()}
	for _, f := range schema.Families {
		if len(scan.Families) == 0 || slices.Contains(scan.Families, f.Name) {
			s.families = append(s.families, f)
		}
	}
	if scan.Filter == nil {
		scan.Filter = PassAll{}
	}
	s.filter, err = NewEvaluator(scan.Filter, func(row []byte, cell *Cell) error {
		s.visited = true
		return visit(row, cell)
	})
	return s, err
}

// Row takes the next row, with its cells in the order of CompareCells, and may overwrite the slice.
// Cells of a family that the schema lacks are ignored. After any error the engine must stop, and
// return Outcome of it.
func (s *Sieve) Row(key []byte, cells []Cell) error {
	if s.cells = s.live(cells); len(s.cells) == 0 {
		return nil
	}
	if seen := s.scan.Seen; seen != nil {
		seen.Rows, seen.Cells = seen.Rows+1, seen.Cells+int64(len(s.cells))
	}
	s.visited = false
	if err := s.filter.Row(key, s.replay); err != nil || !s.visited {
		return err
	}
	if s.rows++; s.rows == s.scan.Limit {
		return ErrStopScan
	}
	return nil
}

func (s *Sieve) replay(next func(*Cell) error) error {
	for i := range s.cells {
		if err := next(&s.cells[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sieve) live(cells []Cell) []Cell {
	kept, newer := cells[:0], 0
	for _, c := range cells {
		if n := len(kept); n == 0 || kept[n-1].Family != c.Family || !bytes.Equal(kept[n-1].Qualifier, c.Qualifier) {
			newer = 0
		}
		i := slices.IndexFunc(s.families, func(f Family) bool { return f.Name == c.Family })
		if i >= 0 && !s.families[i].GC.Condemns(newer, s.now-c.Version) {
			kept, newer = append(kept, c), newer+1
		}
	}
	return kept
}

// Outcome returns what Scan does after the error that ended it.
func Outcome(err error) error {
	if errors.Is(err, ErrStopScan) {
		return nil
	}
	return err
}
