package fanout

import (
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/storage/series"
)

// A selection's series travel as numbers. A string or a set of traits is spelled out where it first
// comes, straight after its number.

// sendListing writes the labels and traits of a selection's series.
func sendListing(out *outbox, selection scan.Selection) error {
	symbols, traits := map[string]int{}, map[*series.Traits]int{}
	for i := range selection.Len() {
		putNumbered(&out.Codec, traits, selection.Traits(i), travelTraits)
		ls := selection.Labels(i)
		wire.Int(&out.Codec, new(2*ls.Len()))
		ls.Range(func(l labels.Label) {
			putNumbered(&out.Codec, symbols, l.Name, wire.String)
			putNumbered(&out.Codec, symbols, l.Value, wire.String)
		})
		if err := out.endRecord(); err != nil {
			return err
		}
	}
	return out.flush()
}

func travelTraits(c *wire.Codec, t **series.Traits) { wire.Pointer(c, t, wire.Traits) }

func putNumbered[T comparable](c *wire.Codec, numbers map[T]int, v T, travel func(*wire.Codec, *T)) {
	number, known := numbers[v]
	if !known {
		number = len(numbers)
		numbers[v] = number
	}
	if wire.Int(c, &number); !known {
		travel(c, new(v))
	}
}

func getNumbered[T any](c *wire.Codec, known *[]T, travel func(*wire.Codec, *T)) (number uint32) {
	if wire.Int(c, &number); int(number) == len(*known) {
		*known = append(*known, *new(T))
		travel(c, &(*known)[number])
	}
	c.Check(int(number) < len(*known))
	return number
}

// listing is the labels and traits of another node's series.
type listing struct {
	symbols []string
	traits  []*series.Traits
	series  []listed
	// codes holds each series' names and values in turn, as numbers of symbols.
	codes []uint32
}

type listed struct {
	first          int
	length, traits uint32
}

// add reads a message of sendListing.
func (l *listing) add(message []byte) error {
	c := wire.Reader(message)
	for c.More() {
		s := listed{first: len(l.codes), traits: getNumbered(c, &l.traits, travelTraits)}
		wire.Int(c, &s.length)
		for i := uint32(0); i < s.length && c.Err() == nil; i++ {
			l.codes = append(l.codes, getNumbered(c, &l.symbols, wire.String))
		}
		l.series = append(l.series, s)
	}
	return c.Err()
}

func (l *listing) codesOf(i int) []uint32 { return l.codes[l.series[i].first:][:l.series[i].length] }

func (l *listing) Len() int                    { return len(l.series) }
func (l *listing) Traits(i int) *series.Traits { return l.traits[l.series[i].traits] }

func (l *listing) Labels(i int) labels.Labels {
	codes := l.codesOf(i)
	builder := labels.NewScratchBuilder(len(codes) / 2)
	for ; len(codes) > 1; codes = codes[2:] {
		builder.Add(l.symbols[codes[0]], l.symbols[codes[1]])
	}
	return builder.Labels()
}

func (l *listing) Label(i int, name string) string {
	for codes := l.codesOf(i); len(codes) > 1; codes = codes[2:] {
		if l.symbols[codes[0]] == name {
			return l.symbols[codes[1]]
		}
	}
	return ""
}
