package sheet

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// numberReader reads the numbers of one file, which all have the same decimal mark.
type numberReader struct {
	// mark is '.' or ',', and zero until a number or the user shows which.
	mark byte
	// usual is the mark that goes with the file's delimiter. It reads 1.234 if nothing else does.
	usual byte
}

func newNumberReader(decimal string, delimiter rune) numberReader {
	n := numberReader{usual: '.'}
	if delimiter == ';' {
		n.usual = ','
	}
	switch decimal {
	case "point":
		n.mark = '.'
	case "comma":
		n.mark = ','
	}
	return n
}

func isMissing(cell string) bool {
	if len(cell) > 4 || cell != "" && cell[0]-'0' <= 9 {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "-", "–", "—", "na", "n/a", "#n/a", "null", "none", `\n`:
		return true
	default:
		return false
	}
}

func isNumber(cell string) bool {
	_, asPoint := readNumber(cell, '.')
	_, asComma := readNumber(cell, ',')
	return asPoint || asComma
}

// observe settles the mark if the cell shows it, and reports whether the cell is in doubt.
func (n *numberReader) observe(cell string) (doubtful bool) {
	if n.mark != 0 || !strings.ContainsAny(cell, ".,") {
		return false
	}
	_, asPoint := readNumber(cell, '.')
	_, asComma := readNumber(cell, ',')
	switch {
	case asPoint && asComma:
		return strings.IndexByte(cell, n.usual) < 0
	case asPoint:
		n.mark = '.'
	case asComma:
		n.mark = ','
	}
	return false
}

func markDoubt(cell string) error {
	return doubtf("in %q the mark could be decimal or separate thousands, and no other number shows which: pass --decimal point or --decimal comma", cell)
}

func (n *numberReader) parse(cell string) (float64, error) {
	if n.observe(cell) {
		return 0, markDoubt(cell)
	}
	if n.mark == 0 && strings.IndexByte(cell, n.usual) >= 0 && isNumber(cell) {
		n.mark = n.usual // once used it must hold, or the file would be read in two ways
	}
	v, ok := readNumber(cell, cmp.Or(n.mark, n.usual))
	switch {
	case ok:
		return v, nil
	case isNumber(cell):
		return 0, fmt.Errorf("%.40q does not have the file's decimal mark, %q; see --decimal", cell, n.mark)
	default:
		return 0, fmt.Errorf("%.40q is not a number", cell)
	}
}

// readNumber reads a number with the given decimal mark. A percent or currency sign is dropped.
func readNumber(cell string, mark byte) (v float64, ok bool) {
	if strings.ContainsAny(cell, "xX_") { // Go's own spellings, which here are identifiers
		return 0, false
	}
	if mark == '.' || !strings.Contains(cell, ".") {
		if v, err := strconv.ParseFloat(strings.Replace(cell, string(mark), ".", 1), 64); err == nil {
			return v, true
		}
	}
	sign, cell := cutSign(cell)
	whole, fraction, hasMark := strings.Cut(cell, string(mark))
	if whole, ok = ungroup(whole); !ok {
		return 0, false
	}
	if hasMark {
		whole += "." + fraction
	}
	v, err := strconv.ParseFloat(sign+whole, 64)
	return v, err == nil
}

// cutSign takes off the sign, in any of its spellings, and the units that a cell's format adds.
func cutSign(cell string) (sign, rest string) {
	isUnit := func(c rune) bool { return c == '%' || unicode.IsSpace(c) || unicode.Is(unicode.Sc, c) }
	cell = strings.TrimFunc(cell, isUnit)
	for _, around := range [][2]string{{"-", ""}, {"−", ""}, {"(", ")"}, {"", "-"}} {
		inner, before := strings.CutPrefix(cell, around[0])
		if inner, after := strings.CutSuffix(inner, around[1]); before && after {
			return "-", strings.TrimFunc(inner, isUnit)
		}
	}
	return "", strings.TrimPrefix(cell, "+")
}

// ungroup removes the marks between thousands, if they stand where such marks do.
func ungroup(whole string) (digits string, ok bool) {
	at := strings.IndexAny(whole, ".,'’ \u00a0\u202f\u2009")
	if at < 0 {
		return whole, true
	}
	mark, _ := utf8.DecodeRuneInString(whole[at:])
	groups := strings.Split(whole, string(mark))
	for i, group := range groups {
		fits := len(group) == 3 || i == 0 && len(group) > 0 && len(group) < 3 ||
			mark == ',' && i < len(groups)-1 && len(group) == 2 // lakhs and crores
		if !fits || !allDigits(group) || whole[0] == '0' {
			return "", false
		}
	}
	return strings.Join(groups, ""), true
}

func allDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}
