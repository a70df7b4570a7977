package jsonreply

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"unsafe"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
)

const (
	// pointsPerBatch points are written between checks of the buffer's size.
	pointsPerBatch = 1024
	// pointRoom is the space that writing one point may touch.
	pointRoom = len(stamp{}.text) + numberRoom + len(`"]`)
	maxStamps = 1 << 15
)

// Encoder appends JSON to a buffer that is sent whenever it has grown large.
type Encoder struct {
	buf []byte
	// stamps remembers the text of recent timestamps. Its length is a power of two. A slot is
	// checked before use, so it stays useful from one reply to the next.
	stamps []stamp
	// spill sends the buffer and empties it.
	spill func(*Encoder)
}

// stamp is the text that comes before a point's value: `,[1700000000.123,"`.
type stamp struct {
	t      int64
	length int
	text   [32]byte
}

func (s *stamp) set(t int64) {
	var scratch [2 + numberRoom]byte
	text := append(appendTimestamp(append(scratch[:0], ",["...), t), `,"`...)
	s.t, s.length = t, copy(s.text[:], text)
}

// Raw appends text that is already JSON.
func (e *Encoder) Raw(text string) { e.buf = append(e.buf, text...) }

// String appends a quoted string, escaping only what JSON requires.
func (e *Encoder) String(s string) {
	const hex = "0123456789abcdef"
	buf := append(e.buf, '"')
	done := 0
	for i := plainWords(s); i < len(s); i++ {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		buf, done = append(buf, s[done:i]...), i+1
		switch c {
		case '"', '\\':
			buf = append(buf, '\\', c)
		case '\n':
			buf = append(buf, `\n`...)
		case '\r':
			buf = append(buf, `\r`...)
		case '\t':
			buf = append(buf, `\t`...)
		default:
			buf = append(buf, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	e.buf = append(append(buf, s[done:]...), '"')
}

// plainWords returns the length of a start of s that needs no escapes, testing eight bytes at a time.
func plainWords(s string) int {
	const ones = 0x01010101_01010101
	if len(s) < 8 {
		return 0
	}
	text := unsafe.Slice(unsafe.StringData(s), len(s))
	for at := 0; at < len(s); at += 8 {
		// A byte's top bit rises if subtracting takes it below zero.
		w := binary.LittleEndian.Uint64(text[min(at, len(s)-8):])
		if ((w-' '*ones)|(w^'"'*ones-ones)|(w^'\\'*ones-ones))&^w&(0x80*ones) != 0 {
			return at
		}
	}
	return len(s)
}

// Labels appends labels as an object.
func (e *Encoder) Labels(set labels.Labels) {
	if set.IsEmpty() {
		e.Raw("{}")
		return
	}
	separator := byte('{')
	set.Range(func(l labels.Label) {
		e.buf, separator = append(e.buf, separator), ','
		e.String(l.Name)
		e.buf = append(e.buf, ':')
		e.String(l.Value)
	})
	e.buf = append(e.buf, '}')
}

// Exemplars appends a series' exemplars as an object.
func (e *Encoder) Exemplars(series labels.Labels, exemplars []exemplar.Exemplar) {
	e.Raw(`{"seriesLabels":`)
	e.Labels(series)
	e.Raw(`,"exemplars":[`)
	for i, ex := range exemplars {
		e.separate(i)
		e.Raw(`{"labels":`)
		e.Labels(ex.Labels)
		e.buf = appendFloat(append(e.buf, `,"value":`...), ex.Value)
		e.buf = appendTimestamp(append(e.buf, `,"timestamp":`...), ex.Ts)
		e.Raw("}")
	}
	e.Raw("]}")
}

// separate starts element i of a list.
func (e *Encoder) separate(i int) {
	e.spillIfFull()
	if i > 0 {
		e.buf = append(e.buf, ',')
	}
}

func (e *Encoder) spillIfFull() {
	if len(e.buf) >= spillBytes {
		e.spill(e)
	}
}

func (e *Encoder) sample(s *promql.Sample) {
	e.Raw(`{"metric":`)
	e.Labels(s.Metric)
	if s.H != nil {
		e.Raw(`,"histogram":`)
		e.histogramPoint(s.T, s.H)
		e.Raw("}")
		return
	}
	e.buf = appendTimestamp(append(e.buf, `,"value":[`...), s.T)
	e.buf = append(appendFloat(append(e.buf, ','), s.F), "]}"...)
}

func (e *Encoder) series(s *promql.Series, grid Grid) {
	e.Raw(`{"metric":`)
	e.Labels(s.Metric)
	if len(s.Floats) > 0 {
		e.Raw(`,"values":`)
		e.floatPoints(s.Floats, grid)
	}
	if len(s.Histograms) > 0 {
		e.Raw(`,"histograms":[`)
		for i, p := range s.Histograms {
			e.separate(i)
			e.histogramPoint(p.T, p.H)
		}
		e.Raw("]")
	}
	e.Raw("}")
}

// floatPoints appends a list of at least one point.
func (e *Encoder) floatPoints(points []promql.FPoint, grid Grid) {
	slots := len(points)
	if grid.Step > 0 {
		slots = int((points[len(points)-1].T-grid.Start)/grid.Step) + 1
	}
	if slots = min(max(slots, 1), maxStamps); slots > len(e.stamps) {
		e.stamps = make([]stamp, 1<<bits.Len(uint(slots-1)))
	}
	for first := 0; first < len(points); first += pointsPerBatch {
		e.spillIfFull()
		start := len(e.buf)
		e.floatBatch(points[first:min(first+pointsPerBatch, len(points))], first, grid)
		if first == 0 {
			e.buf[start] = '[' // in place of the first point's comma
		}
	}
	e.Raw("]")
}

// floatBatch appends points, each after a comma. The first one's stamp is probably in the slot.
func (e *Encoder) floatBatch(points []promql.FPoint, slot int, grid Grid) {
	buf := slices.Grow(e.buf, len(points)*pointRoom)
	n, buf := len(buf), buf[:cap(buf)]
	mask := len(e.stamps) - 1
	// The newest value that was formatted, and where its text is.
	last, lastAt, lastLength := ^math.Float64bits(points[0].F), 0, 0
	for _, p := range points {
		s := &e.stamps[slot&mask]
		if s.t != p.T || s.length == 0 {
			if grid.Step > 0 {
				slot = int((p.T - grid.Start) / grid.Step)
			}
			if s = &e.stamps[slot&mask]; s.t != p.T || s.length == 0 {
				s.set(p.T)
			}
		}
		slot++
		copy32(buf[n:], s.text[:])
		n += s.length

		if raw := math.Float64bits(p.F); raw == last {
			copy32(buf[n:], buf[lastAt:])
		} else {
			last, lastAt, lastLength = raw, n, putFloat(buf[n:], p.F)
		}
		n += lastLength
		*(*[2]byte)(buf[n:]) = [2]byte{'"', ']'}
		n += 2
	}
	e.buf = buf[:n]
}

// copy32 copies in halves, which compile to plain moves; a longer copy would be a call. If dst
// lies inside the source, the bytes before it still arrive intact.
func copy32(dst, src []byte) {
	*(*[16]byte)(dst) = *(*[16]byte)(src)
	*(*[16]byte)(dst[16:]) = *(*[16]byte)(src[16:])
}

func (e *Encoder) histogramPoint(t int64, h *histogram.FloatHistogram) {
	buf := appendTimestamp(append(e.buf, '['), t)
	buf = appendFloat(append(buf, `,{"count":`...), h.Count)
	buf = appendFloat(append(buf, `,"sum":`...), h.Sum)
	before, after := `,"buckets":[[`, "}]"
	for it := h.AllBucketIterator(); it.Next(); {
		bucket := it.At()
		if bucket.Count == 0 {
			continue
		}
		buf = strconv.AppendInt(append(buf, before...), boundaryRule(bucket), 10)
		for _, f := range [...]float64{bucket.Lower, bucket.Upper, bucket.Count} {
			buf = appendFloat(append(buf, ','), f)
		}
		before, after = "],[", "]]}]"
	}
	e.buf = append(buf, after...)
}

// boundaryRule is the API's code for which of its ends a bucket includes.
func boundaryRule(b histogram.Bucket[float64]) int64 {
	switch {
	case b.LowerInclusive && b.UpperInclusive:
		return 3
	case b.LowerInclusive:
		return 1
	case b.UpperInclusive:
		return 0
	}
	return 2
}
