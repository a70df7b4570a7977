package export

import (
	"encoding/json"
	"io"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// Lines stay far below the length that an importer takes.
const (
	lineFloats     = 10_000
	lineHistograms = 100
	lineExemplars  = 1000
)

// Writer writes series as JSON lines, one Write call for each line.
type Writer struct {
	out io.Writer
	// line starts with the first head bytes, which name the current series.
	line []byte
	head int
}

// NewWriter returns a Writer to out.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

// StartSeries names the series whose points are written next.
func (w *Writer) StartSeries(set labels.Labels, t *series.Traits) {
	metric := set.Map()
	if family, hidden := series.SplitHiddenName(metric[model.MetricNameLabel]); hidden {
		metric[model.MetricNameLabel] = family + HiddenSuffix(t.Role)
	}
	w.line = appendJSON(append(w.line[:0], `{"metric":`...), metric)
	if encoded := appendJSON(nil, traitsToJSON(t)); string(encoded) != "{}" {
		w.line = append(append(w.line, `,"traits":`...), encoded...)
	}
	w.head = len(w.line)
}

// WriteSamples writes samples of the current series. A line holds floats or histograms, not both,
// so that a reader that knows only floats can take those.
func (w *Writer) WriteSamples(s *codec.Samples) error {
	isFloat := func(i int) bool { return len(s.H) == 0 || s.H[i].IsZero() }
	for start, end := 0, 0; start < s.Len(); start = end {
		floats, limit := isFloat(start), lineHistograms
		if floats {
			limit = lineFloats
		}
		for end < min(start+limit, s.Len()) && isFloat(end) == floats {
			end++
		}
		part, line := s.Slice(start, end), w.line[:w.head]
		if floats {
			line = appendArray(line, "values", part.V, AppendFloat)
		} else {
			line = appendArray(line, "histograms", part.H, func(dst []byte, h codec.Histogram) []byte {
				return appendJSON(dst, histogramToJSON(h))
			})
		}
		line = appendArray(line, "timestamps", part.T, appendInt)
		if slices.ContainsFunc(part.ST, func(start int64) bool { return start != 0 }) {
			line = appendArray(line, "starts", part.ST, appendInt)
		}
		if err := w.finish(line); err != nil {
			return err
		}
	}
	return nil
}

// WriteExemplars writes exemplars of the current series.
func (w *Writer) WriteExemplars(exemplars []exemplar.Exemplar) error {
	for part := range slices.Chunk(exemplars, lineExemplars) {
		line := appendArray(w.line[:w.head], "exemplars", part, func(dst []byte, e exemplar.Exemplar) []byte {
			return appendJSON(dst, Exemplar{Labels: e.Labels.Map(), Value: Float(e.Value), Timestamp: e.Ts})
		})
		if err := w.finish(line); err != nil {
			return err
		}
	}
	return nil
}

// WriteMetadata writes a family's metadata, and ends the current series.
func (w *Writer) WriteMetadata(m series.Metadata) error { return w.writeAlone("metadata", Metadata(m)) }

func (w *Writer) writeAlone(key string, v any) error {
	w.head = 0
	return w.finish(appendJSON(append(w.line[:0], `{"`+key+`":`...), v))
}

func (w *Writer) finish(line []byte) error {
	w.line = append(line, "}\n"...)
	_, err := w.out.Write(w.line)
	return err
}

func appendArray[T any](dst []byte, key string, values []T, appendValue func([]byte, T) []byte) []byte {
	dst = append(append(append(dst, `,"`...), key...), `":[`...)
	for i, v := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendValue(dst, v)
	}
	return append(dst, ']')
}

func appendInt(dst []byte, v int64) []byte { return strconv.AppendInt(dst, v, 10) }

func appendJSON(dst []byte, v any) []byte {
	encoded, _ := json.Marshal(v) // strings, integers and Floats cannot fail
	return append(dst, encoded...)
}
