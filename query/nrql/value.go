package nrql

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/salar/salar/query/api/jsonreply"
)

type valueKind uint8

// The kinds of value, in the order in which they sort.
const (
	nullValue valueKind = iota
	booleanValue
	numberValue
	textValue
	// labelValue is text whose sender had no other type, so it may stand for a number or a boolean.
	labelValue
	// listValue holds a JSON array as its text.
	listValue
)

// value is an attribute's value or a cell of the answer. The zero value is null.
type value struct {
	kind   valueKind
	number float64
	text   string
}

const valueBytes = int64(unsafe.Sizeof(value{}))

// numberOf returns a number, or null for one that JSON cannot hold.
func numberOf(number float64) value {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return value{}
	}
	return value{kind: numberValue, number: number}
}

func textOf(text string) value {
	if text == "" {
		return value{}
	}
	return value{kind: textValue, text: text}
}

func listOf(items []value) value {
	text := []byte{'['}
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = item.appendJSON(text)
	}
	return value{kind: listValue, text: string(append(text, ']'))}
}

func (v value) asNumber() (float64, bool) {
	if v.kind == labelValue {
		number, err := strconv.ParseFloat(v.text, 64)
		return number, err == nil && !math.IsNaN(number)
	}
	return v.number, v.kind == numberValue
}

func (v value) isText() bool { return v.kind == textValue || v.kind == labelValue }

// canonical returns the one form that all equal values share.
func (v value) canonical() value {
	if v.isText() {
		return textOf(v.text)
	}
	return value{kind: v.kind, number: v.number}
}

// compareValues orders by kind, then by content. Labels that read as numbers sort as numbers.
func compareValues(a, b value) int {
	for _, v := range []*value{&a, &b} {
		if v.kind != labelValue {
			continue
		}
		if number, ok := v.asNumber(); ok {
			v.kind, v.number = numberValue, number
		} else {
			v.kind = textValue
		}
	}
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text))
}

func (v value) appendJSON(dst []byte) []byte {
	switch v.kind {
	case booleanValue:
		return strconv.AppendBool(dst, v.number != 0)
	case numberValue:
		return appendNumber(dst, v.number)
	case textValue, labelValue:
		return appendString(dst, v.text)
	case listValue:
		return append(dst, v.text...)
	}
	return append(dst, "null"...)
}

// appendNumber appends the shortest form that reads back as the same finite number.
func appendNumber(dst []byte, number float64) []byte {
	if number == 0 { // whatever its sign
		return append(dst, '0')
	}
	return jsonreply.AppendNumber(dst, number)
}

func appendString(dst []byte, text string) []byte {
	if !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&'
	}) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // Every string has a JSON form.
	return append(dst, quoted...)
}
