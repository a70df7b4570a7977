package bigtable

import (
	"errors"
	"fmt"
	"slices"
	"time"

	bt "cloud.google.com/go/bigtable"

	"github.com/salar/salar/storage/table"
)

// toPredicate returns a filter that tests the cells that a scan would show: no stamp, and none that
// is condemned and waits to be collected.
func toPredicate(schema *table.Schema, predicate table.Filter, now time.Time) (bt.Filter, error) {
	var c converter
	live := familyFilter(schema.Families)
	if slices.ContainsFunc(schema.Families, hasRule) {
		live = interleave(convertAll(schema.Families, func(f table.Family) bt.Filter {
			return chain(c.appendSpared([]bt.Filter{familyFilter([]table.Family{f})}, f.GC, now))
		}))
	}
	if predicate == nil {
		return live, c.err
	}
	if _, err := table.NewEvaluator(predicate, nil); err != nil {
		return nil, err
	}
	filter := bt.ChainFilters(live, c.convert(predicate))
	return filter, c.err
}

func chain(filters []bt.Filter) bt.Filter {
	return combine(filters, bt.PassAllFilter(), bt.ChainFilters)
}

func interleave(filters []bt.Filter) bt.Filter {
	return combine(filters, bt.BlockAllFilter(), bt.InterleaveFilters)
}

// converter remembers what it could not express.
type converter struct{ err error }

// appendSpared adds the links of a chain that keeps what the rule does not condemn.
func (c *converter) appendSpared(links []bt.Filter, rule table.GCRule, now time.Time) []bt.Filter {
	if rule.MaxVersions > 0 {
		links = append(links, bt.LatestNFilter(rule.MaxVersions))
	}
	if rule.MaxAge > 0 {
		links = append(links, c.convert(table.VersionRange{Start: max(now.Add(-rule.MaxAge).UnixMicro(), 0)}))
	}
	for _, part := range rule.Union {
		links = c.appendSpared(links, part, now)
	}
	if len(rule.Intersection) > 0 {
		c.err = fmt.Errorf("a condition on a table with an intersection of GC rules: %w", errors.ErrUnsupported)
	}
	return links
}

func (c *converter) convert(filter table.Filter) bt.Filter {
	switch f := filter.(type) {
	case nil, table.BlockAll:
		return bt.BlockAllFilter()
	case table.PassAll:
		return bt.PassAllFilter()
	case table.Chain:
		return chain(convertAll(f, c.convert))
	case table.Interleave:
		return interleave(convertAll(f, c.convert))
	case table.Condition:
		return bt.ConditionFilter(c.convert(f.Predicate), c.convert(f.True), c.convert(f.False))
	case table.RowOffset:
		return bt.CellsPerRowOffsetFilter(int(f))
	case table.RowLimit:
		return bt.CellsPerRowLimitFilter(int(f))
	case table.ColumnLimit:
		return bt.LatestNFilter(int(f))
	case table.StripValue:
		return bt.StripValueFilter()
	default:
		return c.convertTest(filter)
	}
}

func (c *converter) convertTest(filter table.Filter) bt.Filter {
	switch f := filter.(type) {
	case table.KeyPattern:
		return bt.RowKeyFilter(string(f))
	case table.FamilyPattern:
		return bt.FamilyFilter(string(f))
	case table.QualifierPattern:
		return bt.ColumnFilter(string(f))
	case table.ValuePattern:
		return bt.ValueFilter(string(f))
	case table.ColumnRange:
		return bt.ColumnRangeFilter(f.Family, string(f.Qualifiers.Start), string(f.Qualifiers.End))
	case table.ValueRange:
		if len(f.End) == 0 {
			f.End = nil // The client takes only nil for no bound.
		}
		return bt.ValueRangeFilter(f.Start, f.End)
	case table.VersionRange:
		// The client rounds bounds down to a valid version, and up is what keeps the same cells.
		const up = table.VersionStep - 1
		return bt.TimestampRangeFilterMicros(bt.Timestamp(f.Start+up), bt.Timestamp(max(f.End+up, 0)))
	default:
		c.err = fmt.Errorf("a condition with %T: %w", filter, errors.ErrUnsupported)
		return bt.BlockAllFilter()
	}
}
