package jsonl

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/salar/salar/query/export"
)

// Nearly all of a file is its two arrays of numbers. A general parser would build a node for each
// element, so the top level of a line is walked here and the arrays go straight into columns.

var (
	errNotObject = errors.New("the line is not one JSON object")
	errCutShort  = errors.New("the line ends too soon")
)

func skipSpace(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// expect consumes a punctuation mark and the space around it.
func expect(text string, mark byte) (rest string, ok bool) {
	if text = skipSpace(text); text == "" || text[0] != mark {
		return text, false
	}
	return skipSpace(text[1:]), true
}

// eachMember walks the object that is the whole line. The visitor consumes each value.
func eachMember(line string, visit func(key, text string) (rest string, err error)) error {
	rest, more := expect(line, '{')
	if !more {
		return errNotObject
	}
	for more && strings.HasPrefix(rest, `"`) {
		key, after, _ := strings.Cut(rest[1:], `"`)
		text, ok := expect(after, ':')
		if !ok {
			return errNotObject
		}
		after, err := visit(key, text)
		if err != nil {
			return err
		}
		rest, more = expect(after, ',')
	}
	if rest == "" {
		return errCutShort
	}
	if rest != "}" {
		return errNotObject
	}
	return nil
}

// cutValue splits off the JSON value at the start of text, without checking it.
func cutValue(text string) (value, rest string, err error) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}'):
			return text[:i], text[i:], nil
		case c == '}' || c == ']':
			depth--
		}
	}
	return "", "", errCutShort
}

// cutArray splits off an array of numbers. Its elements each end in a comma or the closing bracket.
func cutArray(text string) (elements, rest string, err error) {
	text, ok := expect(text, '[')
	if !ok {
		return "", "", errors.New("not an array")
	}
	switch end := strings.IndexByte(text, ']'); end {
	case -1:
		return "", "", errCutShort
	case 0:
		return "", text[1:], nil
	default:
		return text[:end+1], text[end+1:], nil
	}
}

func endsElement(c byte) bool { return c == ',' || c == ']' }

// cutElement is the slow way to an element, for the spellings that the loops below do not know.
func cutElement(elements string) (element, rest string) {
	end := strings.IndexByte(elements, ',')
	if end < 0 {
		end = len(elements) - 1
	}
	return strings.TrimSpace(elements[:end]), elements[end+1:]
}

// digits continues a number with the digits from text[i], of which the last is not one.
func digits(text string, i int, n uint64) (uint64, int) {
	for ; text[i]-'0' <= 9; i++ {
		n = n*10 + uint64(text[i]-'0')
	}
	return n, i
}

func appendValues(dst []float64, text string) (_ []float64, rest string, err error) {
	// Up to this many digits make an exact float64, so one division rounds as strconv would.
	const exactDigits = 15
	text, rest, err = cutArray(text)
	for text != "" {
		n, end := digits(text, 0, 0)
		count, decimals := end, 0
		if text[end] == '.' {
			n, end = digits(text, end+1, n)
			count, decimals = end-1, end-1-count
		}
		if endsElement(text[end]) && count > 0 && count <= exactDigits {
			dst, text = append(dst, float64(int64(n))/math.Pow10(decimals)), text[end+1:]
			continue
		}
		var element string
		element, text = cutElement(text)
		v, err := export.ParseFloat(element)
		if err != nil {
			return dst, "", err
		}
		dst = append(dst, v)
	}
	return dst, rest, err
}

func appendTimes(dst []int64, text string) (_ []int64, rest string, err error) {
	const safeDigits = 18
	text, rest, err = cutArray(text)
	for text != "" {
		if n, end := digits(text, 0, 0); endsElement(text[end]) && end > 0 && end <= safeDigits {
			dst, text = append(dst, int64(n)), text[end+1:]
			continue
		}
		var element string
		element, text = cutElement(text)
		t, ok := parseTime(strings.Trim(element, `"`))
		if !ok {
			return dst, "", fmt.Errorf("%.40q is not a whole number of milliseconds", element)
		}
		dst = append(dst, t)
	}
	return dst, rest, err
}

func parseTime(text string) (millis int64, ok bool) {
	if t, err := strconv.ParseInt(text, 10, 64); err == nil {
		return t, true
	}
	t, err := strconv.ParseFloat(text, 64)
	return int64(t), err == nil && t == math.Trunc(t) && math.Abs(t) < 1<<53
}
