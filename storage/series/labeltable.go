package series

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/storage/series/internal/symbols"
	"github.com/salar/salar/storage/table"
)

// labelTable holds the labels of one metric's series in one bucket, as dictionary codes. The head
// and the catalog share it. It only grows, so a frozen copy can be read without a lock.
type labelTable struct {
	tenant, metric string
	symbols        symbols.Table
	shapes         []*shape
}

// shape holds the series of a table that have the same label names and traits.
type shape struct {
	table *labelTable
	// signature encodes the three fields after it.
	signature string
	lanes     laneFlags
	names     []string // sorted, without the metric's name
	traits    *Traits
	// cells holds a row for each series: a tag, whose meaning is the owner's, then a code for each name.
	cells []uint32
	// runs is set only in a catalog, and there only for the columns whose code seldom changes.
	runs [][]codeRun
}

// codeRun is the neighbouring rows with one code in a column. It ends where the next run starts.
type codeRun struct{ code, start uint32 }

// findRuns serves a shape that is complete. Its rows are in the order of their targets, so a query
// for one target then looks at a run for each, and not at every row.
func (s *shape) findRuns() {
	const fewestRows, rowsPerRun = 32, 4
	if s.rows() < fewestRows {
		return
	}
	s.runs = make([][]codeRun, s.stride())
	runs := make([]codeRun, 0, s.rows()/rowsPerRun+1)
	for column, stride := 1, s.stride(); column < stride; column++ {
		runs = runs[:0]
		for at := column; at < len(s.cells) && len(runs) < cap(runs); at += stride {
			if at == column || s.cells[at] != s.cells[at-stride] {
				runs = append(runs, codeRun{s.cells[at], uint32(at - column)})
			}
		}
		if len(runs) < cap(runs) {
			s.runs[column] = slices.Clone(runs)
		}
	}
}

// appendRowsWith appends where the rows start that have a code in a column.
func (s *shape) appendRowsWith(dst []uint32, column int, code uint32) []uint32 {
	stride := s.stride()
	if s.runs == nil || s.runs[column] == nil {
		for at := column; at < len(s.cells); at += stride {
			if s.cells[at] == code {
				dst = append(dst, uint32(at-column))
			}
		}
		return dst
	}
	runs := s.runs[column]
	for i, run := range runs {
		if run.code != code {
			continue
		}
		end := len(s.cells)
		if i+1 < len(runs) {
			end = int(runs[i+1].start)
		}
		for start := int(run.start); start < end; start += stride {
			dst = append(dst, uint32(start))
		}
	}
	return dst
}

func appendSignature(dst []byte, lanes laneFlags, sorted []labels.Label, traits *Traits) []byte {
	dst = append(dst, byte(lanes), byte(traits.Type), byte(traits.Role))
	dst = appendString(dst, traits.OriginalName)
	dst = binary.AppendUvarint(dst, uint64(len(traits.Attributes)))
	for _, a := range traits.Attributes {
		dst = append(appendString(appendString(dst, a.Label), a.Original), byte(a.Kind))
	}
	for i := range sorted {
		if sorted[i].Name != model.MetricNameLabel {
			dst = appendString(dst, sorted[i].Name)
		}
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// addShape adds an empty shape with the given signature.
func (t *labelTable) addShape(signature []byte) (*shape, error) {
	d := encoding.Decbuf{B: signature}
	s := &shape{table: t, signature: string(signature), lanes: laneFlags(d.Byte())}
	s.traits = &Traits{Type: Type(d.Byte()), Role: Role(d.Byte()), OriginalName: d.UvarintStr(), Delta: s.lanes&hasDeltas != 0}
	for n := d.Uvarint(); n > 0 && d.Err() == nil; n-- {
		a := Attribute{Label: d.UvarintStr(), Original: d.UvarintStr(), Kind: AttributeKind(d.Byte())}
		s.traits.Attributes = append(s.traits.Attributes, a)
	}
	for d.Len() > 0 && d.Err() == nil {
		s.names = append(s.names, d.UvarintStr())
	}
	if d.Err() != nil {
		return nil, corrupt("a series' traits", d.Err())
	}
	t.shapes = append(t.shapes, s)
	return s, nil
}

func corrupt(what string, cause error) error {
	return fmt.Errorf("%w: %s: %w", table.ErrCorrupt, what, cause)
}

// frozen returns a copy that later additions do not affect.
func (t *labelTable) frozen() *labelTable {
	copied, shapes := *t, make([]shape, len(t.shapes))
	copied.shapes = make([]*shape, len(shapes))
	for i, s := range t.shapes {
		shapes[i] = *s
		shapes[i].table, copied.shapes[i] = &copied, &shapes[i]
	}
	return &copied
}

func (s *shape) stride() int { return len(s.names) + 1 }
func (s *shape) rows() int   { return len(s.cells) / s.stride() }

// column returns the place of a label's code in a row, or zero if the shape lacks the label.
func (s *shape) column(name string) int { return slices.Index(s.names, name) + 1 }

// add appends a series whose sorted labels have the shape's names.
func (s *shape) add(tag uint32, sorted []labels.Label) labelRow {
	start, stride := len(s.cells), s.stride()
	s.cells = append(s.cells, tag)
	for i := range sorted {
		if sorted[i].Name == model.MetricNameLabel {
			continue
		}
		// Neighbours mostly share their values, and comparing is cheaper than hashing.
		if above := len(s.cells) - stride; above > 0 && s.table.symbols.Text(s.cells[above]) == sorted[i].Value {
			s.cells = append(s.cells, s.cells[above])
		} else {
			s.cells = append(s.cells, s.table.symbols.Intern(sorted[i].Value))
		}
	}
	return labelRow{s, uint32(start)}
}

// labelRow is one series in a shape.
type labelRow struct {
	shape *shape
	start uint32
}

func (r labelRow) tag() uint32 { return r.shape.cells[r.start] }

func (r labelRow) value(column int) string {
	return r.shape.table.symbols.Text(r.shape.cells[int(r.start)+column])
}

// get returns a label's value, or "".
func (r labelRow) get(name string) string {
	if name == model.MetricNameLabel {
		return r.shape.table.metric
	}
	if column := r.shape.column(name); column > 0 {
		return r.value(column)
	}
	return ""
}

// compare orders rows as their labels are ordered, if it can tell that quickly.
func (r labelRow) compare(other labelRow) (order int, known bool) {
	if r.shape != other.shape {
		order = strings.Compare(r.shape.table.metric, other.shape.table.metric)
		return order, order != 0 && r.shape.nameLeads() && other.shape.nameLeads()
	}
	for column, cells := 1, r.shape.cells; column < r.shape.stride(); column++ {
		if cells[int(r.start)+column] != cells[int(other.start)+column] {
			return strings.Compare(r.value(column), other.value(column)), true
		}
	}
	return 0, true
}

// nameLeads reports whether the metric's name is the first of the labels.
func (s *shape) nameLeads() bool {
	return s.table.metric != "" && (len(s.names) == 0 || s.names[0] > model.MetricNameLabel)
}

// appendLabels appends the sorted labels, the metric's name among them.
func (r labelRow) appendLabels(dst []labels.Label) []labels.Label {
	name := labels.Label{Name: model.MetricNameLabel, Value: r.shape.table.metric}
	for i, label := range r.shape.names {
		if name.Value != "" && label > name.Name {
			dst, name.Value = append(dst, name), ""
		}
		dst = append(dst, labels.Label{Name: label, Value: r.value(i + 1)})
	}
	if name.Value != "" {
		dst = append(dst, name)
	}
	return dst
}
