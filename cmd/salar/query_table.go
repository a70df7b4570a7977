package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// answerTable is the answer to a query in either language.
type answerTable struct {
	columns []string
	// rows yields each row in the same slice.
	rows  iter.Seq[[]cell]
	empty bool
	notes []string
}

type cell struct {
	text string
	// number is true only of finite numbers, which a spreadsheet may read as such.
	number bool
}

func floatCell(v model.SampleValue) cell {
	return cell{text: v.String(), number: math.Abs(float64(v)) <= math.MaxFloat64}
}

func timeCell(t model.Time) cell { return cell{text: t.Time().UTC().Format(time.RFC3339Nano)} }

func histogramCell(h *model.SampleHistogram) cell {
	parts := []string{"count:" + h.Count.String(), "sum:" + h.Sum.String()}
	for _, bucket := range h.Buckets {
		parts = append(parts, bucket.String())
	}
	return cell{text: "{" + strings.Join(parts, " ") + "}"}
}

// tabulatePromQL makes a row of each sample, with a column for each label.
func tabulatePromQL(data json.RawMessage) (*answerTable, error) {
	var reply struct {
		ResultType model.ValueType
		Result     json.RawMessage
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, err
	}
	switch reply.ResultType {
	case model.ValMatrix:
		var matrix model.Matrix
		err := json.Unmarshal(reply.Result, &matrix)
		return tabulateMatrix(matrix), err
	case model.ValVector:
		var vector model.Vector
		err := json.Unmarshal(reply.Result, &vector)
		return tabulateMatrix(matrixOfVector(vector)), err
	case model.ValScalar:
		var scalar model.Scalar
		err := json.Unmarshal(reply.Result, &scalar)
		return tabulateValue(scalar.Timestamp, floatCell(scalar.Value)), err
	case model.ValString:
		var text model.String
		err := json.Unmarshal(reply.Result, &text)
		return tabulateValue(text.Timestamp, cell{text: text.Value}), err
	default:
		return nil, fmt.Errorf("unknown result type %s", reply.ResultType)
	}
}

func tabulateValue(t model.Time, value cell) *answerTable {
	return &answerTable{columns: sampleColumns(nil), rows: slices.Values([][]cell{{timeCell(t), value}})}
}

func matrixOfVector(vector model.Vector) model.Matrix {
	matrix := make(model.Matrix, len(vector))
	for i, s := range vector {
		matrix[i] = &model.SampleStream{Metric: s.Metric}
		if s.Histogram != nil {
			matrix[i].Histograms = []model.SampleHistogramPair{{Timestamp: s.Timestamp, Histogram: s.Histogram}}
		} else {
			matrix[i].Values = []model.SamplePair{{Timestamp: s.Timestamp, Value: s.Value}}
		}
	}
	return matrix
}

func tabulateMatrix(matrix model.Matrix) *answerTable {
	all := model.Metric{}
	for _, s := range matrix {
		maps.Copy(all, s.Metric)
	}
	names := slices.Sorted(maps.Keys(all))
	rows := func(yield func([]cell) bool) {
		row := make([]cell, len(names)+2)
		for _, s := range matrix {
			for i, name := range names {
				row[i].text = string(s.Metric[name])
			}
			for t, value := range samplesInOrder(s) {
				row[len(names)], row[len(names)+1] = timeCell(t), value
				if !yield(row) {
					return
				}
			}
		}
	}
	return &answerTable{columns: sampleColumns(names), rows: rows, empty: len(matrix) == 0}
}

func samplesInOrder(s *model.SampleStream) iter.Seq2[model.Time, cell] {
	return func(yield func(model.Time, cell) bool) {
		floats, histograms := s.Values, s.Histograms
		for more := true; more && len(floats)+len(histograms) > 0; {
			if len(histograms) == 0 || len(floats) > 0 && floats[0].Timestamp < histograms[0].Timestamp {
				more, floats = yield(floats[0].Timestamp, floatCell(floats[0].Value)), floats[1:]
			} else {
				more, histograms = yield(histograms[0].Timestamp, histogramCell(histograms[0].Histogram)), histograms[1:]
			}
		}
	}
}

// sampleColumns names the columns of samples. A label that has the name of another column gains a prefix.
func sampleColumns(names []model.LabelName) []string {
	own := []string{"timestamp", "value"}
	var columns []string
	for _, name := range names {
		column := string(name)
		for taken := slices.Contains(own, column); taken; taken = slices.Contains(names, model.LabelName(column)) {
			column = "label_" + column
		}
		columns = append(columns, column)
	}
	return append(columns, own...)
}

// tabulateNRQL keeps the rows as they are, but gives each facet a column under its own name.
func tabulateNRQL(data json.RawMessage) (*answerTable, error) {
	var reply struct {
		Results  []map[string]json.RawMessage
		Metadata struct{ Columns, Facets, Messages []string }
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, err
	}
	keys, facets := reply.Metadata.Columns, reply.Metadata.Facets
	columns, facetAt := keys, -1
	if i := slices.Index(keys, "facet"); i >= 0 && len(facets) > 0 {
		columns, facetAt = slices.Concat(keys[:i], facets, keys[i+1:]), i
	}
	rows := func(yield func([]cell) bool) {
		var row []cell
		for _, result := range reply.Results {
			row = row[:0]
			for i, key := range keys {
				if i == facetAt && len(facets) > 1 {
					row = append(row, facetCells(result[key], len(facets))...)
				} else {
					row = append(row, jsonCell(result[key]))
				}
			}
			if !yield(row) {
				return
			}
		}
	}
	return &answerTable{columns: columns, rows: rows, empty: len(reply.Results) == 0, notes: reply.Metadata.Messages}, nil
}

// facetCells spreads the list of a row's facets over n cells.
func facetCells(list json.RawMessage, n int) []cell {
	var values []json.RawMessage
	_ = json.Unmarshal(list, &values) // What is missing shows as empty.
	cells := make([]cell, n)
	for i := range min(n, len(values)) {
		cells[i] = jsonCell(values[i])
	}
	return cells
}

// jsonCell shows a string without its quotes, null as nothing, and anything else as it came.
func jsonCell(raw json.RawMessage) cell {
	var text string
	if len(raw) == 0 || json.Unmarshal(raw, &text) == nil {
		return cell{text: text}
	}
	return cell{text: string(raw), number: json.Unmarshal(raw, new(float64)) == nil}
}
