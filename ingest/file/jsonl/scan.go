package jsonl

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/salar/salar/ingest/internal/jsoncut"
	"github.com/salar/salar/query/export"
)

// Nearly all of a file is its two arrays of numbers. A general parser would build a node for each
// element, so the top level of a line is walked here and the arrays go straight into columns.

// cutArray splits off an array of numbers. Its elements each end in a comma or the closing bracket.
func cutArray(text string) (elements, rest string, err error) {
	text, ok := jsoncut.Expect(text, '[')
	if !ok {
		return "", "", errors.New("not an array")
	}
	switch end := strings.IndexByte(text, ']'); end {
	case -1:
		return "", "", jsoncut.ErrCutShort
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
