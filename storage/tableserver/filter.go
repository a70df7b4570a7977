package tableserver

import (
	"bytes"
	"context"
	"strings"

	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/proto"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/storage/table"
)

const maxLabelBytes = 15

// toFilter converts a request's filter; it returns nil if there is none.
func toFilter(ctx context.Context, f *btpb.RowFilter) (table.Filter, error) {
	if f.GetFilter() == nil {
		return nil, nil
	}
	if size := proto.Size(f); size > maxFilterBytes {
		return nil, table.Invalidf("a filter of %d bytes is past the limit of %d", size, maxFilterBytes)
	}
	var c filterConverter
	node := c.convert(f, 0)
	c.require(c.patterns <= maxPatternSize, "a filter's patterns, with repeats written out, are past the limit of %d characters", maxPatternSize)
	if c.err != nil {
		return nil, c.err
	}
	return node.filter, intake.FromContext(ctx).Reserve(c.patterns * patternWeight)
}

// filterConverter keeps the first fault that it finds.
type filterConverter struct {
	err error
	// conditions is the number of conditions around the filter being converted.
	conditions int
	// patterns is the size of the patterns so far.
	patterns int
}

func (c *filterConverter) pattern(text []byte) []byte {
	c.patterns += patternSize(text)
	return text
}

type filterNode struct {
	filter table.Filter
	// copies is the most cells that one cell can become.
	copies  int
	labeled bool
}

func (c *filterConverter) require(ok bool, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = table.Invalidf(format, args...)
	}
}

func (c *filterConverter) convert(f *btpb.RowFilter, depth int) (node filterNode) {
	if c.require(depth <= maxFilterDepth, "a filter is nested past the limit of %d levels", maxFilterDepth); c.err != nil {
		return filterNode{}
	}
	switch kind := f.GetFilter().(type) {
	case *btpb.RowFilter_Chain_:
		node = c.chain(kind.Chain.GetFilters(), depth+1)
	case *btpb.RowFilter_Interleave_:
		node = c.interleave(kind.Interleave.GetFilters(), depth+1)
	case *btpb.RowFilter_Condition_:
		node = c.condition(kind.Condition, depth+1)
	default:
		node = filterNode{filter: c.leaf(f), copies: 1, labeled: f.GetApplyLabelTransformer() != ""}
	}
	c.require(node.copies <= maxFilterCopies, "a filter's interleaves repeat each cell past the limit of %d times", maxFilterCopies)
	return node
}

func (c *filterConverter) chain(filters []*btpb.RowFilter, depth int) filterNode {
	node := filterNode{copies: 1}
	var chain table.Chain
	for _, f := range filters {
		link := c.convert(f, depth)
		c.require(!node.labeled || !link.labeled, "a chain can hold only one apply_label_transformer")
		chain = append(chain, link.filter)
		node.copies, node.labeled = min(node.copies*link.copies, maxFilterCopies+1), node.labeled || link.labeled
	}
	node.filter = chain
	return node
}

func (c *filterConverter) interleave(filters []*btpb.RowFilter, depth int) (node filterNode) {
	var interleave table.Interleave
	for _, f := range filters {
		branch := c.convert(f, depth)
		interleave = append(interleave, branch.filter)
		node.copies, node.labeled = node.copies+branch.copies, node.labeled || branch.labeled
	}
	node.filter, node.copies = interleave, max(node.copies, 1)
	return node
}

func (c *filterConverter) condition(f *btpb.RowFilter_Condition, depth int) filterNode {
	c.conditions++
	defer func() { c.conditions-- }()
	branch := func(f *btpb.RowFilter) filterNode {
		if f == nil {
			return filterNode{}
		}
		return c.convert(f, depth)
	}
	predicate, ifTrue, ifFalse := c.convert(f.GetPredicateFilter(), depth), branch(f.GetTrueFilter()), branch(f.GetFalseFilter())
	return filterNode{
		filter:  table.Condition{Predicate: predicate.filter, True: ifTrue.filter, False: ifFalse.filter},
		copies:  max(predicate.copies, ifTrue.copies, ifFalse.copies),
		labeled: ifTrue.labeled || ifFalse.labeled,
	}
}

// leaf converts the filters that neither hold others nor test a part of a cell.
func (c *filterConverter) leaf(f *btpb.RowFilter) table.Filter {
	switch kind := f.GetFilter().(type) {
	case nil:
		return table.PassAll{}
	case *btpb.RowFilter_PassAllFilter:
		c.require(kind.PassAllFilter, "pass_all_filter must be true if it is set")
		return table.PassAll{}
	case *btpb.RowFilter_BlockAllFilter:
		c.require(kind.BlockAllFilter, "block_all_filter must be true if it is set")
		return table.BlockAll{}
	case *btpb.RowFilter_Sink:
		c.require(kind.Sink && c.conditions == 0, "sink must be true if it is set, and cannot be inside a condition")
		return table.Sink{}
	case *btpb.RowFilter_RowSampleFilter:
		c.require(kind.RowSampleFilter > 0 && kind.RowSampleFilter < 1, "row_sample_filter must be between 0 and 1")
		return table.RowSample(kind.RowSampleFilter)
	case *btpb.RowFilter_CellsPerRowOffsetFilter:
		c.require(kind.CellsPerRowOffsetFilter >= 0, "cells_per_row_offset_filter must not be negative")
		return table.RowOffset(kind.CellsPerRowOffsetFilter)
	case *btpb.RowFilter_CellsPerRowLimitFilter:
		c.require(kind.CellsPerRowLimitFilter > 0, "cells_per_row_limit_filter must be positive")
		return table.RowLimit(kind.CellsPerRowLimitFilter)
	case *btpb.RowFilter_CellsPerColumnLimitFilter:
		c.require(kind.CellsPerColumnLimitFilter > 0, "cells_per_column_limit_filter must be positive")
		return table.ColumnLimit(kind.CellsPerColumnLimitFilter)
	case *btpb.RowFilter_StripValueTransformer:
		c.require(kind.StripValueTransformer, "strip_value_transformer must be true if it is set")
		return table.StripValue{}
	case *btpb.RowFilter_ApplyLabelTransformer:
		label := kind.ApplyLabelTransformer
		valid := label != "" && len(label) <= maxLabelBytes && strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
		c.require(valid, "label %.40q: use 1 to %d lower-case letters, digits or hyphens", label, maxLabelBytes)
		return table.ApplyLabel(label)
	default:
		return c.test(f)
	}
}

func (c *filterConverter) test(f *btpb.RowFilter) table.Filter {
	switch kind := f.GetFilter().(type) {
	case *btpb.RowFilter_RowKeyRegexFilter:
		c.require(len(kind.RowKeyRegexFilter) > 0, "row_key_regex_filter must not be empty")
		return table.KeyPattern(c.pattern(kind.RowKeyRegexFilter))
	case *btpb.RowFilter_FamilyNameRegexFilter:
		return table.FamilyPattern(c.pattern([]byte(kind.FamilyNameRegexFilter)))
	case *btpb.RowFilter_ColumnQualifierRegexFilter:
		return table.QualifierPattern(c.pattern(kind.ColumnQualifierRegexFilter))
	case *btpb.RowFilter_ValueRegexFilter:
		return table.ValuePattern(c.pattern(kind.ValueRegexFilter))
	case *btpb.RowFilter_ValueBitmaskFilter:
		return table.ValueMask(kind.ValueBitmaskFilter.GetMask())
	case *btpb.RowFilter_TimestampRangeFilter:
		r := kind.TimestampRangeFilter
		return table.VersionRange{Start: r.GetStartTimestampMicros(), End: r.GetEndTimestampMicros()}
	case *btpb.RowFilter_ColumnRangeFilter:
		r := kind.ColumnRangeFilter
		if qualifiers, ok := toRange(r.GetStartQualifierClosed(), r.GetStartQualifierOpen(), r.GetEndQualifierClosed(), r.GetEndQualifierOpen()); ok {
			return table.ColumnRange{Family: r.GetFamilyName(), Qualifiers: qualifiers}
		}
	case *btpb.RowFilter_ValueRangeFilter:
		r := kind.ValueRangeFilter
		if values, ok := toRange(r.GetStartValueClosed(), r.GetStartValueOpen(), r.GetEndValueClosed(), r.GetEndValueOpen()); ok {
			return table.ValueRange(values)
		}
	default:
		c.err = unimplemented("this kind of filter")
	}
	return table.BlockAll{}
}

// toRange converts bounds that are nil where they are not set. It reports false for a range that
// ends before the empty string, which a table.Range cannot express.
func toRange(startClosed, startOpen, endClosed, endOpen []byte) (table.Range, bool) {
	r := table.Range{Start: startClosed, End: endOpen}
	if startOpen != nil {
		r.Start = table.Successor(startOpen)
	}
	if endClosed != nil {
		r.End = table.Successor(endClosed)
	}
	return r, r.End == nil || len(r.End) > 0
}

// toRowRange converts a range of row keys, in which an empty end is no bound.
func toRowRange(r *btpb.RowRange) (table.Range, error) {
	start, end := r.GetStartKeyClosed(), r.GetEndKeyOpen()
	rows := table.Range{Start: start, End: end}
	if open := r.GetStartKeyOpen(); len(open) > 0 {
		start, rows.Start = open, table.Successor(open)
	}
	if closed := r.GetEndKeyClosed(); len(closed) > 0 {
		end, rows.End = closed, table.Successor(closed)
	}
	if len(end) > 0 && bytes.Compare(start, end) > 0 {
		return rows, table.Invalidf("a range of rows must not end before it starts")
	}
	return rows, nil
}

// toRanges converts a row set; an empty one is the whole table.
func toRanges(set *btpb.RowSet) ([]table.Range, error) {
	ranges := make([]table.Range, 0, len(set.GetRowKeys())+len(set.GetRowRanges()))
	for _, key := range set.GetRowKeys() {
		ranges = append(ranges, table.RowRange(key))
	}
	for _, r := range set.GetRowRanges() {
		rows, err := toRowRange(r)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, rows)
	}
	if len(ranges) == 0 {
		return []table.Range{{}}, nil
	}
	return table.Normalize(ranges), nil
}
