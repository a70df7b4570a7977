package export

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/value"

	"github.com/salar/salar/storage/series"
)

// Float is a float64 in JSON, with every bit: a number, null for a stale marker, "Infinity",
// "-Infinity", "NaN", or "NaN:" and the bits of any other NaN in hexadecimal.
type Float float64

const nanPrefix = "NaN:"

// AppendFloat appends the JSON of a Float.
func AppendFloat(dst []byte, v float64) []byte {
	switch bits, size := math.Float64bits(v), math.Abs(v); {
	case size < 1<<53 && bits == math.Float64bits(float64(int64(v))):
		return strconv.AppendInt(dst, int64(v), 10)
	case size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(dst, v, 'f', -1, 64)
	case size <= math.MaxFloat64:
		return strconv.AppendFloat(dst, v, 'g', -1, 64)
	case v > 0:
		return append(dst, `"Infinity"`...)
	case v < 0:
		return append(dst, `"-Infinity"`...)
	case bits == value.StaleNaN:
		return append(dst, "null"...)
	case bits == value.NormalNaN:
		return append(dst, `"NaN"`...)
	default:
		return fmt.Appendf(dst, `"%s%016x"`, nanPrefix, bits)
	}
}

// ParseFloat reads the JSON of a Float. It also takes numbers in quotes.
func ParseFloat(text string) (float64, error) {
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		text = text[1 : len(text)-1]
	}
	if v, err := strconv.ParseFloat(text, 64); err == nil {
		return v, nil
	}
	if text == "null" {
		return math.Float64frombits(value.StaleNaN), nil
	}
	if digits, ok := strings.CutPrefix(text, nanPrefix); ok {
		if bits, err := strconv.ParseUint(digits, 16, 64); err == nil && math.IsNaN(math.Float64frombits(bits)) {
			return math.Float64frombits(bits), nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a number", text)
}

// MarshalJSON implements json.Marshaler.
func (f Float) MarshalJSON() ([]byte, error) { return AppendFloat(nil, float64(f)), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (f *Float) UnmarshalJSON(text []byte) error {
	v, err := ParseFloat(string(text))
	*f = Float(v)
	return err
}

// Exemplar is an exemplar in JSON.
type Exemplar struct {
	Labels    map[string]string `json:"labels"`
	Value     Float             `json:"value"`
	Timestamp int64             `json:"timestamp"`
}

// Metadata is series.Metadata in JSON.
type Metadata struct {
	Family string           `json:"family"`
	Type   model.MetricType `json:"type,omitempty"`
	Help   string           `json:"help,omitempty"`
	Unit   string           `json:"unit,omitempty"`
}

// traits is series.Traits in JSON.
type traits struct {
	Type         string      `json:"type,omitempty"`
	Role         string      `json:"role,omitempty"`
	Delta        bool        `json:"delta,omitempty"`
	OriginalName string      `json:"originalName,omitempty"`
	Attributes   []attribute `json:"attributes,omitempty"`
}

type attribute struct {
	Label    string `json:"label"`
	Original string `json:"original,omitempty"`
	Kind     string `json:"kind,omitempty"`
}

// names lists an enumeration's words in order of value, with commas between. Zero has none.
type names string

const (
	typeNames names = ",gauge,counter,updowncounter,histogram,gaugehistogram,summary"
	roleNames names = ",bucket,sum,count,quantile,min,max"
	kindNames names = ",number,boolean"
	hintNames names = ",reset,notreset,gauge"
)

func nameOf[T ~uint8](list names, v T) string {
	for name := range strings.SplitSeq(string(list), ",") {
		if v == 0 {
			return name
		}
		v--
	}
	return ""
}

// valueOf looks up a word, and sets *err if there is no such.
func valueOf[T ~uint8](list names, word string, err *error) (v T) {
	for name := range strings.SplitSeq(string(list), ",") {
		if name == word {
			return v
		}
		v++
	}
	*err = fmt.Errorf("%.40q is none of %s", word, list[1:])
	return 0
}

func traitsToJSON(t *series.Traits) traits {
	out := traits{Type: nameOf(typeNames, t.Type), Role: nameOf(roleNames, t.Role), Delta: t.Delta, OriginalName: t.OriginalName}
	for _, a := range t.Attributes {
		out.Attributes = append(out.Attributes, attribute{a.Label, a.Original, nameOf(kindNames, a.Kind)})
	}
	return out
}

// ParseTraits reads the JSON of a series' traits.
func ParseTraits(text []byte) (series.Traits, error) {
	var in traits
	err := json.Unmarshal(text, &in)
	out := series.Traits{
		Type: valueOf[series.Type](typeNames, in.Type, &err), Role: valueOf[series.Role](roleNames, in.Role, &err),
		Delta: in.Delta, OriginalName: in.OriginalName,
	}
	for _, a := range in.Attributes {
		kind := valueOf[series.AttributeKind](kindNames, a.Kind, &err)
		out.Attributes = append(out.Attributes, series.Attribute{Label: a.Label, Original: a.Original, Kind: kind})
	}
	return out, err
}

// HiddenSuffix returns what follows the family's name in the exported name of a series with this
// role, if the role is a hidden one. It keeps such series apart in a store that knows no roles.
func HiddenSuffix(role series.Role) string {
	if role == series.Min || role == series.Max {
		return "_" + nameOf(roleNames, role)
	}
	return ""
}
