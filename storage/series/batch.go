package series

import (
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/zeebo/xxh3"

	"github.com/salar/salar/storage/codec"
)

// WireKey identifies a series by the bytes that it arrived in. Equal keys must mean equal
// descriptions; one series may have many keys.
type WireKey = xxh3.Uint128

// Describer parses the series that the store does not know by their keys.
type Describer interface {
	// Describe fills in the entry's description, which arrives empty. Its strings may borrow
	// memory until Append returns. An error refuses this entry alone.
	Describe(entry int, d *Description) error
}

// Batch is what every ingest format yields: entries, each a series, and their points. Where two
// points share a series and a timestamp, the one added later wins.
type Batch struct {
	tenant  string
	seed    uint64
	entries []entry
	points  []point
	// The payloads of the points that are not floats.
	histograms []codec.Histogram
	exemplars  []exemplar.Exemplar
	metadata   []Metadata
}

// entry is a series in a batch. Its points run from first to the next entry's first.
type entry struct {
	key   WireKey
	first uint32
}

type pointKind uint8

const (
	floatPoint pointKind = iota
	histogramPoint
	exemplarPoint
)

type point struct {
	t, st   int64
	v       float64
	payload uint32 // index into the batch's histograms or exemplars
	kind    pointKind
	refused bool
}

// Hash returns the key of the given bytes, under a secret seed.
func (b *Batch) Hash(wire []byte) WireKey { return xxh3.Hash128Seed(wire, b.seed) }

// AddSeries starts an entry; the points added next belong to it. Entries count from zero.
func (b *Batch) AddSeries(key WireKey) {
	e := extend(&b.entries)
	e.key.Hi, e.key.Lo, e.first = key.Hi, key.Lo, uint32(len(b.points))
}

// AddFloat adds a float sample. Its start timestamp st is zero if it has none.
func (b *Batch) AddFloat(t, st int64, v float64) {
	p := extend(&b.points)
	p.t, p.st, p.v, p.kind = t, st, v, floatPoint
}

// extend adds an element, with whatever it held before, for the caller to fill in. Appending a
// literal builds it on the stack field by field and copies it whole, which stalls the processor.
func extend[T any](s *[]T) *T {
	n := len(*s)
	if n == cap(*s) {
		*s = slices.Grow(*s, 1)
	}
	*s = (*s)[:n+1]
	return &(*s)[n]
}

// AddHistogram adds a native histogram, which the store validates.
func (b *Batch) AddHistogram(t, st int64, h codec.Histogram) {
	b.points = append(b.points, point{t: t, st: st, kind: histogramPoint, payload: uint32(len(b.histograms))})
	b.histograms = append(b.histograms, h)
}

// AddExemplar adds an exemplar, which the store validates.
func (b *Batch) AddExemplar(e exemplar.Exemplar) {
	b.points = append(b.points, point{t: e.Ts, kind: exemplarPoint, payload: uint32(len(b.exemplars))})
	b.exemplars = append(b.exemplars, e)
}

// AddMetadata adds the metadata of a metric family that comes without a series.
func (b *Batch) AddMetadata(m Metadata) { b.metadata = append(b.metadata, m) }

func (b *Batch) pointsOf(entry int) []point {
	if entry+1 < len(b.entries) {
		return b.points[b.entries[entry].first:b.entries[entry+1].first]
	}
	return b.points[b.entries[entry].first:]
}

// Entries returns the number of entries.
func (b *Batch) Entries() int { return len(b.entries) }

// Points returns the number of samples, histograms and exemplars.
func (b *Batch) Points() int { return len(b.points) }

// Reset empties the batch for another use by the same tenant.
func (b *Batch) Reset() {
	clear(b.histograms)
	clear(b.exemplars)
	clear(b.metadata)
	b.entries, b.points = b.entries[:0], b.points[:0]
	b.histograms, b.exemplars, b.metadata = b.histograms[:0], b.exemplars[:0], b.metadata[:0]
}

// Counts tallies points by kind.
type Counts struct{ Samples, Histograms, Exemplars int }

func (c *Counts) add(kind pointKind) {
	switch kind {
	case floatPoint:
		c.Samples++
	case histogramPoint:
		c.Histograms++
	case exemplarPoint:
		c.Exemplars++
	}
}

func (c Counts) plus(other Counts) Counts {
	return Counts{c.Samples + other.Samples, c.Histograms + other.Histograms, c.Exemplars + other.Exemplars}
}

func (c Counts) minus(other Counts) Counts {
	return c.plus(Counts{-other.Samples, -other.Histograms, -other.Exemplars})
}

// Result says what became of a batch.
type Result struct {
	Written Counts
	// Refusals lists, in order, the entries that lost some or all of their points.
	Refusals []Refusal
	// Err names the first refused series, or failing that metadata, and the reason.
	Err error
}

// Refusal is an entry that was not stored whole.
type Refusal struct {
	Entry  int
	Points Counts
	Reason Reason
}

// Reason is the kind of a refusal, in a form fit for a metric's label.
type Reason string

// The reasons for refusing points.
const (
	InvalidSeries Reason = "invalid_series"
	InvalidPoint  Reason = "invalid_point"
	TooOld        Reason = "too_old"
	TooNew        Reason = "too_new"
	OverLimit     Reason = "series_limit"
)
