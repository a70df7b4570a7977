// Package regexpcost measures a regular expression before it is compiled. Its length is no guide,
// since a few bytes such as \d{1000} compile to 40 KB.
package regexpcost

import "regexp/syntax"

// Expanded returns about how many instructions a pattern compiles to, with its repeats written out.
func Expanded(pattern string) (int, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	return expandedSize(tree), nil
}

// expandedSize cannot overflow, as the parser refuses repeats that nest to over a thousand copies.
func expandedSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += expandedSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		return max(size-1, 1) * max(tree.Min, tree.Max, 1)
	}
	return size
}
