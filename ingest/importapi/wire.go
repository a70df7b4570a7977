// Package importapi carries an import from the command line to the server. The command parses the
// files, where their lines are known, and sends batches that cost the server little to read.
package importapi

import (
	"errors"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	// Path is where the handler is served, for POST.
	Path = "/api/v1/import/batch"
	// contentType names the version of the batch format.
	contentType = "application/vnd.salar.batch.v1"
)

// A batch is a run of operations, each a byte and its operands. The points belong to the entry
// that was opened last, and give their times as distances from the point before.
const (
	// opSeries opens an entry: a sized description, which gets the next number.
	opSeries = iota + 1
	// opSeriesAgain opens an entry: the number of an earlier description.
	opSeriesAgain
	// opFloat is a time and eight bytes.
	opFloat
	// opHistogram is a time and what codec.AppendHistogram writes.
	opHistogram
	// opStart is the start timestamp of the next point, as a distance from the time before.
	opStart
	// opExemplar is what codec.AppendExemplar writes.
	opExemplar
	// opMetadata is the family, type, help and unit, each sized.
	opMetadata
)

// maxDescriptions bounds what a small body can make the server allocate.
const maxDescriptions = 1 << 16

var errMalformed = errors.New("the import batch is malformed")

// reply is the data of a successful answer.
type reply struct {
	Samples    int `json:"samples"`
	Histograms int `json:"histograms"`
	Exemplars  int `json:"exemplars"`
	// Refusals holds the first of RefusalCount.
	Refusals     []refusal `json:"refusals,omitempty"`
	RefusalCount int       `json:"refusalCount"`
}

// noEntry is the entry of refused metadata.
const noEntry = -1

type refusal struct {
	Entry   int    `json:"entry"`
	Message string `json:"message"`
}

// A description starts with one of these, which keep its hash apart from those of other protocols.
const (
	plainMark = 'i'
	deltaMark = 'd'
)

func putDescription(e *encoding.Encbuf, set []labels.Label, t *series.Traits) {
	if t.Delta {
		e.PutByte(deltaMark)
	} else {
		e.PutByte(plainMark)
	}
	e.PutByte(byte(t.Type))
	e.PutByte(byte(t.Role))
	e.PutUvarintStr(t.OriginalName)
	e.PutUvarint(len(set))
	for _, l := range set {
		e.PutUvarintStr(l.Name)
		e.PutUvarintStr(l.Value)
	}
	e.PutUvarint(len(t.Attributes))
	for _, a := range t.Attributes {
		e.PutUvarintStr(a.Label)
		e.PutUvarintStr(a.Original)
		e.PutByte(byte(a.Kind))
	}
}

// readDescription fills in a description whose strings borrow the bytes.
func readDescription(encoded []byte, out *series.Description) error {
	d, t := &decoder{encoding.Decbuf{B: encoded}}, &out.Traits
	t.Delta = d.Byte() == deltaMark
	t.Type, t.Role = series.Type(d.enum(byte(series.Summary))), series.Role(d.enum(byte(series.Max)))
	t.OriginalName = d.text()
	for range d.count(min(d.Len(), record.MaxLabels)) {
		out.Labels = append(out.Labels, labels.Label{Name: d.text(), Value: d.text()})
	}
	for range d.count(min(d.Len(), record.MaxLabels)) {
		t.Attributes = append(t.Attributes,
			series.Attribute{Label: d.text(), Original: d.text(), Kind: series.AttributeKind(d.enum(byte(series.Boolean)))})
	}
	if d.E != nil || d.Len() > 0 {
		return errMalformed
	}
	return nil
}

func putMetadata(e *encoding.Encbuf, m series.Metadata) {
	for _, text := range []string{m.Family, string(m.Type), m.Help, m.Unit} {
		e.PutUvarintStr(text)
	}
}

// decoder adds checked lengths to Decbuf, which trusts them.
type decoder struct{ encoding.Decbuf }

func (d *decoder) count(limit int) int {
	n := d.Uvarint64()
	if d.E != nil || limit < 0 || n > uint64(limit) {
		d.E = errMalformed
		return 0
	}
	return int(n)
}

func (d *decoder) enum(last byte) byte { return byte(d.count(int(last))) }

func (d *decoder) sized() []byte {
	n := d.count(d.Len())
	if n > d.Len() {
		d.E = errMalformed
		return nil
	}
	b := d.B[:n]
	d.B = d.B[n:]
	return b
}

func (d *decoder) text() string { return wire.Borrow(d.sized()) }

func (d *decoder) metadata() series.Metadata {
	return series.Metadata{Family: d.text(), Type: model.MetricType(d.text()), Help: d.text(), Unit: d.text()}
}
