package series

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/klauspost/compress/s2"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
)

// A log record is a header, a batch's points for one bucket, the definitions of the series that
// its generation had not yet seen, and the length of those. See docs/format.md.
//
// A point starts with a byte that says what follows. Its low half is the number of a float's
// leading bytes that are kept, or one of these two kinds.
const (
	kindMask      = 0x0f
	kindHistogram = 9
	kindExemplar  = 10

	nextSeries  = 1 << 4 // the series is the one after the last
	otherSeries = 1 << 5 // a varint follows for each of these, with the change
	otherTime   = 1 << 6
	otherStart  = 1 << 7

	maxPointHeader = 1 + 3*binary.MaxVarintLen64 + 8
	trailerSize    = 4
	// A header is the bucket, the generation and the length of the rest.
	recordHeaderSize = 1 + 8 + 4
)

var errMalformedRecord = errors.New("malformed record")

// recordWriter appends records to one buffer.
type recordWriter struct {
	data        []byte
	start       int // of the open record
	series      uint32
	t, st       int64
	definitions []byte
	payload     []byte
}

func (w *recordWriter) reset() {
	*w = recordWriter{data: w.data[:0], definitions: w.definitions[:0], payload: w.payload}
}

// beginLogged opens a record that has a header, which finishLogged completes.
func (w *recordWriter) beginLogged(bucket int, id generationID) {
	w.data = append(binary.BigEndian.AppendUint64(append(w.data, byte(bucket)), uint64(id)), 0, 0, 0, 0)
}

func (w *recordWriter) finishLogged() (start, end int) {
	start, end = w.finish()
	binary.BigEndian.PutUint32(w.data[start+recordHeaderSize-4:], uint32(end-start-recordHeaderSize))
	return start, end
}

// cutRecord takes the first record from a row of the log.
func cutRecord(row []byte) (bucket int, id generationID, body, rest []byte, err error) {
	if len(row) < recordHeaderSize {
		return 0, 0, nil, nil, errMalformedRecord
	}
	size, rest := int64(binary.BigEndian.Uint32(row[recordHeaderSize-4:])), row[recordHeaderSize:]
	if size > int64(len(rest)) {
		return 0, 0, nil, nil, errMalformedRecord
	}
	return int(row[0]), generationID(binary.BigEndian.Uint64(row[1:])), rest[:size], rest[size:], nil
}

func (w *recordWriter) size() int { return len(w.data) - w.start + len(w.definitions) }

func (w *recordWriter) define(series uint32, ident *identity) {
	d := binary.AppendUvarint(w.definitions, uint64(series))
	d = appendString(appendString(d, ident.tenant), string(ident.lane))
	d = append(binary.AppendUvarint(d, uint64(len(ident.signature))), ident.signature...)
	w.definitions = rowkey.AppendCanonical(binary.AppendUvarint(d, uint64(len(ident.labels))), ident.labels)
}

func (w *recordWriter) add(series uint32, p *point, b *Batch) {
	at := len(w.data)
	data := append(slices.Grow(w.data, maxPointHeader), 0)
	var header byte
	if series == w.series+1 {
		header = nextSeries
	} else if series != w.series {
		header, data = otherSeries, binary.AppendVarint(data, int64(series)-int64(w.series))
	}
	if p.t != w.t {
		header, data = header|otherTime, binary.AppendVarint(data, p.t-w.t)
	}
	if p.st != w.st {
		header, data = header|otherStart, binary.AppendVarint(data, p.st-w.st)
	}
	w.series, w.t, w.st = series, p.t, p.st

	if p.kind == floatPoint {
		// Whole numbers and short fractions end in zero bytes.
		value := math.Float64bits(p.v)
		size := 8 - bits.TrailingZeros64(value)/8
		data[at] = header | byte(size)
		w.data = binary.BigEndian.AppendUint64(data, value)[:len(data)+size]
		return
	}
	if p.kind == histogramPoint {
		data[at], w.payload = header|kindHistogram, codec.AppendHistogram(w.payload[:0], withStoredHint(b.histograms[p.payload]))
	} else {
		data[at], w.payload = header|kindExemplar, codec.AppendExemplar(w.payload[:0], b.exemplars[p.payload])
	}
	w.data = append(binary.AppendVarint(data, int64(len(w.payload))), w.payload...)
}

// withStoredHint drops the hint "not a reset", which a late sample or a deletion can make false.
func withStoredHint(h codec.Histogram) codec.Histogram {
	if h.Int != nil && h.Int.CounterResetHint == histogram.NotCounterReset {
		h.Int = new(*h.Int)
		h.Int.CounterResetHint = histogram.UnknownCounterReset
	}
	if h.Float != nil && h.Float.CounterResetHint == histogram.NotCounterReset {
		h.Float = new(*h.Float)
		h.Float.CounterResetHint = histogram.UnknownCounterReset
	}
	return h
}

// finish closes the open record and returns its bounds in data.
func (w *recordWriter) finish() (start, end int) {
	size := 0
	if len(w.definitions) > 0 {
		w.data = slices.Grow(w.data, s2.MaxEncodedLen(len(w.definitions)))
		size = len(s2.Encode(w.data[len(w.data):cap(w.data)], w.definitions))
	}
	w.data = binary.LittleEndian.AppendUint32(w.data[:len(w.data)+size], uint32(size))
	start = w.start
	*w = recordWriter{data: w.data, start: len(w.data), definitions: w.definitions[:0], payload: w.payload}
	return start, len(w.data)
}

func splitRecord(record []byte) (points, definitions []byte, err error) {
	end := len(record) - trailerSize
	if end < 0 || int64(binary.LittleEndian.Uint32(record[end:])) > int64(end) {
		return nil, nil, errMalformedRecord
	}
	split := end - int(binary.LittleEndian.Uint32(record[end:]))
	return record[:split], record[split:end], nil
}

// readDefinitions visits a record's definitions, in borrowed memory.
func readDefinitions(compressed []byte, visit func(series uint32, ident *identity) error) error {
	if len(compressed) == 0 {
		return nil
	}
	data, err := s2.Decode(nil, compressed)
	if err != nil {
		return err
	}
	d := encoding.Decbuf{B: data}
	text := func() string { b := d.UvarintBytes(); return unsafe.String(unsafe.SliceData(b), len(b)) }
	var ident identity
	var checked string
	for d.Len() > 0 {
		series := d.Uvarint32()
		ident = identity{tenant: text(), lane: lane(text()), signature: d.UvarintBytes(), labels: ident.labels[:0], scratch: ident.scratch}
		for n := d.Uvarint(); n > 0 && d.Err() == nil; n-- {
			l := labels.Label{Name: text(), Value: text()}
			if l.Name == model.MetricNameLabel {
				ident.metric = l.Value
			}
			ident.labels = append(ident.labels, l)
		}
		if d.Err() != nil {
			return d.Err()
		}
		if checked == "" || checked != string(ident.signature) {
			s, err := new(labelTable).addShape(ident.signature)
			if err != nil {
				return err
			}
			checked = s.signature
		}
		ident.hash()
		if err := visit(series, &ident); err != nil {
			return err
		}
	}
	return nil
}

// loggedPoint is a point as a record has it.
type loggedPoint struct {
	t, st   int64
	series  uint32
	kind    uint8
	payload span
}

// pointReader reads a record's points.
type pointReader struct {
	data          []byte
	at            int
	series, t, st int64
}

// read fills dst, or as much of it as there are points left.
func (r *pointReader) read(dst []loggedPoint) (n int, err error) {
	data, at := r.data, r.at
	for ; n < len(dst) && at < len(data); n++ {
		header := data[at]
		at++
		r.series += int64(header / nextSeries & 1)
		if header&otherSeries != 0 {
			at = addVarint(&r.series, data, at)
		}
		if header&otherTime != 0 {
			at = addVarint(&r.t, data, at)
		}
		if header&otherStart != 0 {
			at = addVarint(&r.st, data, at)
		}
		kind := header & kindMask
		size := int64(kind)
		if kind > 8 {
			size = 0
			at = addVarint(&size, data, at)
		}
		if kind > kindExemplar || size < 0 || size > int64(len(data)-at) {
			return 0, errMalformedRecord
		}
		p := &dst[n]
		p.t, p.st, p.series, p.kind = r.t, r.st, uint32(r.series), kind
		p.payload.start, p.payload.end = at, at+int(size)
		at += int(size)
	}
	r.at = at
	return n, nil
}

// addVarint returns the place after the varint, which is past the end of data if it is malformed.
func addVarint(field *int64, data []byte, at int) int {
	change, n := binary.Varint(data[min(at, len(data)):])
	if *field += change; n <= 0 {
		return len(data) + 1
	}
	return at + n
}

// apply adds a record's points to the generation, and returns the weight that it gained. In a
// replay, numbers takes the record's series to those of the present roster, plus one.
func (g *generation) apply(data []byte, numbers []uint32) (int64, error) {
	before, r := g.streams.Bytes(), pointReader{data: data}
	var buffer [32]loggedPoint
	for r.at < len(data) {
		n, err := r.read(buffer[:])
		if err != nil {
			return 0, err
		}
		points := buffer[:n]
		for i := range points {
			p := &points[i]
			if numbers != nil {
				if int(p.series) >= len(numbers) || numbers[p.series] == 0 {
					return 0, errMalformedRecord
				}
				p.series = numbers[p.series] - 1
			}
			g.streams.Warm(p.series)
		}
		for i := range points {
			p := &points[i]
			g.minTime, g.maxTime = min(g.minTime, p.t), max(g.maxTime, p.t)
			switch p.kind {
			case kindHistogram:
				g.streams.AppendHistogram(p.series, p.t, p.st, p.payload.of(data))
			case kindExemplar:
				g.streams.AppendExemplar(p.series, p.t, p.payload.of(data))
			default:
				g.streams.AppendFloat(p.series, p.t, p.st, leadingBytes(data[p.payload.start:], int(p.kind)))
			}
		}
	}
	gained := g.streams.Bytes() - before + int64(len(data))/logBytesPerWeight + 1
	g.weight.Add(gained)
	return gained, nil
}

// leadingBytes returns the float whose first size bytes start data, and whose others are zero.
func leadingBytes(data []byte, size int) float64 {
	if len(data) < 8 {
		var padded [8]byte
		copy(padded[:], data)
		return math.Float64frombits(binary.BigEndian.Uint64(padded[:]) &^ (math.MaxUint64 >> (8 * size)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(data) &^ (math.MaxUint64 >> (8 * size)))
}
