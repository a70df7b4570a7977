package table

import "slices"

// leading returns the filter that sees a row's cells first.
func leading(filter Filter) Filter {
	if chain, ok := filter.(Chain); ok && len(chain) > 0 {
		return leading(chain[0])
	}
	return filter
}

// LeadingColumns returns a range outside of which the filter ignores cells, so that an engine can
// seek to it in a wide row, or nil.
func LeadingColumns(filter Filter) *ColumnRange {
	if columns, ok := leading(filter).(ColumnRange); ok && len(columns.Family) <= MaxFamilyNameBytes && len(columns.Qualifiers.Start) <= MaxQualifierBytes {
		return &columns
	}
	return nil
}

// FamiliesPassed returns a test that fails only for families whose cells the filter ignores, so
// that an engine can leave their locality groups unread.
func FamiliesPassed(filter Filter) func(family string) bool {
	switch first := leading(filter).(type) {
	case ColumnRange:
		return func(family string) bool { return family == first.Family }
	case FamilyPattern:
		if re := new(Evaluator).pattern(string(first)); re != nil {
			return re.MatchString
		}
	case Interleave:
		tests := make([]func(string) bool, len(first))
		for i, branch := range first {
			tests[i] = FamiliesPassed(branch)
		}
		return func(family string) bool {
			return slices.ContainsFunc(tests, func(passes func(string) bool) bool { return passes(family) })
		}
	}
	return func(string) bool { return true }
}

// Contains reports whether a cell is in the range.
func (f ColumnRange) Contains(c *Cell) bool {
	return c.Family == f.Family && f.Qualifiers.Contains(c.Qualifier)
}
