package table

import (
	"bytes"
	"slices"
)

// Range is the row keys from Start up to, not including, End. An empty End has no bound.
type Range struct{ Start, End []byte }

// PrefixRange returns the keys that start with prefix.
func PrefixRange(prefix []byte) Range {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return Range{Start: prefix, End: append(prefix[:i:i], prefix[i]+1)}
		}
	}
	return Range{Start: prefix}
}

// RowRange returns the range that holds only key.
func RowRange(key []byte) Range { return Range{Start: key, End: Successor(key)} }

// Successor returns the first key after key.
func Successor(key []byte) []byte { return append(slices.Clip(key), 0) }

// Contains reports whether key is in the range.
func (r Range) Contains(key []byte) bool { return r.EndsAfter(key) && bytes.Compare(key, r.Start) >= 0 }

// EndsAfter reports whether key comes before the end of the range.
func (r Range) EndsAfter(key []byte) bool { return len(r.End) == 0 || bytes.Compare(key, r.End) < 0 }

// IsRow reports whether the range holds exactly one key.
func (r Range) IsRow() bool {
	n := len(r.Start)
	return len(r.End) == n+1 && r.End[n] == 0 && bytes.HasPrefix(r.End, r.Start)
}

// Normalize turns any set of ranges, in place, into the sorted and disjoint ones that a Scan takes.
func Normalize(ranges []Range) []Range {
	ranges = slices.DeleteFunc(ranges, func(r Range) bool { return !r.EndsAfter(r.Start) })
	slices.SortFunc(ranges, func(a, b Range) int { return bytes.Compare(a.Start, b.Start) })
	merged := ranges[:0]
	for _, r := range ranges {
		if len(merged) == 0 || !merged[len(merged)-1].EndsAfter(r.Start) {
			merged = append(merged, r)
		} else if last := &merged[len(merged)-1]; len(last.End) > 0 && r.EndsAfter(last.End) {
			last.End = r.End
		}
	}
	return merged
}
