package otlp

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	tagKey   = 1<<3 | wire.Bytes
	tagValue = 2<<3 | wire.Bytes

	tagString = 1<<3 | wire.Bytes
	tagBool   = 2<<3 | wire.Varint
	tagInt    = 3<<3 | wire.Varint
	tagDouble = 4<<3 | wire.Fixed64
	tagArray  = 5<<3 | wire.Bytes
	tagMap    = 6<<3 | wire.Bytes
	tagBinary = 7<<3 | wire.Bytes

	tagElements = 1<<3 | wire.Bytes // of an array or a map
)

// The limits on a value that has to be printed. The store has a lower one on the result.
const (
	maxNesting      = 32
	maxPrintedBytes = 256 << 10
)

var (
	errTooDeep = fmt.Errorf("its value is nested deeper than the limit of %d levels", maxNesting)
	errTooLong = fmt.Errorf("its value is over the limit of %d bytes", maxPrintedBytes)
)

func splitAttribute(message []byte) (key string, value []byte, err error) {
	name, rest, _ := wire.Cut(message, tagKey)
	if contents, rest, _ := wire.Cut(rest, tagValue); len(rest) == 0 {
		return wire.Borrow(name), contents, nil
	}
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagKey:
			key = r.Text()
		case tagValue:
			value = r.Bytes()
		}
	}
	return key, value, r.Err()
}

// appendAttribute parses an attribute, unless its key is among the dropped.
func appendAttribute(set translate.Set, message []byte, dropped []string) (translate.Set, error) {
	key, value, err := splitAttribute(message)
	if err != nil || slices.Contains(dropped, key) {
		return set, err
	}
	if len(set) >= ingest.MaxLabels {
		return set, translate.ErrTooMany
	}
	text, kind, err := printValue(value)
	if err != nil {
		return set, fmt.Errorf("the attribute %.200q: %w", key, err)
	}
	return append(set, translate.Attribute{Key: key, Value: text, Kind: kind}), nil
}

// variant returns a reader that stands on the one field of an AnyValue that counts, if any does.
func variant(message []byte) (chosen wire.Reader, err error) {
	r := wire.NewReader(message)
	for r.Next() {
		if r.Tag <= tagBinary {
			chosen = r
		}
	}
	return chosen, r.Err()
}

// printValue gives the text that pdata's AsString gives.
func printValue(message []byte) (string, series.AttributeKind, error) {
	if text, rest, _ := wire.Cut(message, tagString); len(rest) == 0 {
		return wire.Borrow(text), series.Text, nil
	}
	r, err := variant(message)
	switch r.Tag {
	case tagString:
		return r.Text(), series.Text, err
	case tagBool:
		return strconv.FormatBool(r.Uint != 0), series.Boolean, err
	case tagInt:
		return strconv.FormatInt(r.Int(), 10), series.Number, err
	case tagDouble:
		text, kind := translate.FormatNumber(r.Float())
		return text, kind, err
	}
	if len(message) > maxPrintedBytes {
		return "", series.Text, errTooLong
	}
	switch r.Tag {
	case tagBinary:
		return base64.StdEncoding.EncodeToString(r.Bytes()), series.Text, err
	case tagArray, tagMap:
		text, err := printJSON(message)
		return text, series.Text, err
	}
	return "", series.Text, err
}

func printJSON(message []byte) (string, error) {
	tree, err := parseTree(message, 0)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(tree)
	return strings.TrimSuffix(text.String(), "\n"), err
}

func parseTree(message []byte, depth int) (any, error) {
	if depth > maxNesting {
		return nil, errTooDeep
	}
	r, err := variant(message)
	if err != nil {
		return nil, err
	}
	switch r.Tag {
	case tagString:
		return r.Text(), nil
	case tagBool:
		return r.Uint != 0, nil
	case tagInt:
		return r.Int(), nil
	case tagDouble:
		if text, kind := translate.FormatNumber(r.Float()); kind == series.Text {
			return text, nil // JSON has no NaN and no infinities.
		}
		return r.Float(), nil
	case tagBinary:
		return r.Bytes(), nil
	case tagArray:
		return parseArray(r.Bytes(), depth+1)
	case tagMap:
		return parseMap(r.Bytes(), depth+1)
	}
	return nil, nil //nolint:nilnil // An empty value is JSON's null.
}

func parseArray(message []byte, depth int) ([]any, error) {
	elements := []any{}
	r := wire.NewReader(message)
	for r.Next() {
		if r.Tag == tagElements {
			element, err := parseTree(r.Bytes(), depth)
			if err != nil {
				return nil, err
			}
			elements = append(elements, element)
		}
	}
	return elements, r.Err()
}

func parseMap(message []byte, depth int) (map[string]any, error) {
	members := map[string]any{}
	r := wire.NewReader(message)
	for r.Next() {
		if r.Tag == tagElements {
			key, value, splitErr := splitAttribute(r.Bytes())
			member, err := parseTree(value, depth)
			if err = cmp.Or(splitErr, err); err != nil {
				return nil, err
			}
			members[key] = member
		}
	}
	return members, r.Err()
}
