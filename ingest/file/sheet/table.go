package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/ingest/file/record"
)

type labelColumn struct {
	index int
	name  string
}

type valueColumn struct {
	index int
	// labels are added to those of the row.
	labels []labels.Label
}

// table says what each column of a file is, and how its cells are spelt.
type table struct {
	layout
	// clockColumn, unless -1, holds the time of day that goes with the dates of the time column.
	clockColumn int
	labels      []labelColumn
	values      []valueColumn
	// width is the number of cells up to the last that is used, and keyWidth the number that a row
	// must have: a wide one may leave off its last values.
	width, keyWidth int

	times   timeReader
	numbers numberReader
	// The first cells that cannot be read until another settles their spelling.
	doubtfulTime, doubtfulNumber row
}

func newTable(head []byte, opts Options, notes record.Destination) (*table, error) {
	found, err := findLayout(head, opts.TimeColumn)
	if err != nil {
		return nil, err
	}
	if !utf8.ValidString(strings.Join(found.header, "")) {
		return nil, fmt.Errorf("line %d: %w", found.headerLine, record.ErrNotUTF8)
	}
	t := &table{layout: found, times: newTimeReader(opts), numbers: newNumberReader(opts.Decimal, found.delimiter)}
	t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return slices.EqualFunc(r.cells, t.header, strings.EqualFold) })
	if err := t.assignColumns(opts, notes); err != nil {
		return nil, fmt.Errorf("line %d: %w", t.headerLine, err)
	}
	if len(t.rows) == 0 {
		notes.Note("the table has no rows")
	}
	for _, r := range t.rows {
		t.observe(r.line, r.cells)
	}
	t.rows = nil
	return t, nil
}

func (t *table) assignColumns(opts Options, notes record.Destination) error {
	names := make([]string, len(t.header))
	for i, heading := range t.header {
		names[i] = normalize(heading)
	}
	for _, wanted := range opts.LabelColumns {
		if !slices.Contains(names, normalize(wanted)) {
			return fmt.Errorf("--label-column: there is no column %q", wanted)
		}
	}
	t.clockColumn = slices.IndexFunc(names, func(name string) bool { return timeRank(name) == 2 })
	if t.clockColumn == t.timeColumn || !t.mostly(t.clockColumn, isClock, false) {
		t.clockColumn = -1
	}
	valueAt := slices.Index(names, "value")
	t.keyWidth = max(t.timeColumn, t.clockColumn, valueAt) + 1
	for i, name := range names {
		isLabel := valueAt >= 0 || !t.mostly(i, isNumber, true) ||
			slices.ContainsFunc(opts.LabelColumns, func(wanted string) bool { return normalize(wanted) == name })
		switch {
		case i == t.timeColumn || i == t.clockColumn || i == valueAt:
		case name == "" || timeRank(name) > 0 && t.mostly(i, looksLikeDate, false):
			if t.mostly(i, func(string) bool { return true }, false) {
				notes.Note(fmt.Sprintf("column %d (%.60q) is left out: it has no name, or is a second column of times", i+1, t.header[i]))
			}
		case isLabel:
			t.labels, t.keyWidth = append(t.labels, labelColumn{i, name}), max(t.keyWidth, i+1)
		default:
			t.values, t.width = append(t.values, valueColumn{i, wideLabels(t.header[i], opts.Metric)}), i+1
		}
	}
	t.width = max(t.width, t.keyWidth)
	if valueAt >= 0 {
		if err := t.nameLongMetric(valueAt, opts.Metric); err != nil {
			return err
		}
	}
	return t.checkColumns(names)
}

// mostly reports whether at least half of a column's cells pass a test, or ifEmpty if it has none.
func (t *table) mostly(column int, test func(string) bool, ifEmpty bool) bool {
	passed, present := 0, 0
	for _, r := range t.rows {
		if cell := cellAt(r.cells, column); !isMissing(cell) {
			if present++; test(cell) {
				passed++
			}
		}
	}
	return present == 0 && ifEmpty || present > 0 && 2*passed >= present
}

// wideLabels returns the labels of a column of values. Its heading may be a whole series, as in
// up{job="api"}.
func wideLabels(heading, prefix string) (set []labels.Label) {
	name := normalize(heading)
	if strings.HasSuffix(heading, "}") {
		if parsed, err := parser.NewParser(parser.Options{}).ParseMetric(heading); err == nil {
			name = parsed.Get(model.MetricNameLabel)
			labels.NewBuilder(parsed).Del(model.MetricNameLabel).Labels().Range(func(l labels.Label) { set = append(set, l) })
		}
	}
	if prefix != "" && name != "" {
		prefix += "_"
	}
	return append(set, labels.Label{Name: model.MetricNameLabel, Value: prefix + name})
}

// nameLongMetric takes the metric's name from the option, or else from a column.
func (t *table) nameLongMetric(valueAt int, metric string) error {
	t.values = []valueColumn{{index: valueAt}}
	if metric != "" {
		t.values[0].labels = []labels.Label{{Name: model.MetricNameLabel, Value: metric}}
		t.labels = slices.DeleteFunc(t.labels, func(c labelColumn) bool { return c.name == model.MetricNameLabel })
		return nil
	}
	for _, name := range []string{model.MetricNameLabel, "metric", "metric_name", "metricname", "name"} {
		if i := slices.IndexFunc(t.labels, func(c labelColumn) bool { return c.name == name }); i >= 0 {
			t.labels[i].name = model.MetricNameLabel
			return nil
		}
	}
	return errors.New(`the table has a "value" column but none called "metric": name its metric with --metric`)
}

func (t *table) checkColumns(names []string) error {
	if len(t.values) == 0 {
		return errors.New(`no column is called "value" or holds numbers`)
	}
	seen := map[string]int{}
	for i, name := range names {
		key := name
		if strings.HasSuffix(t.header[i], "}") {
			key = t.header[i]
		}
		if first, ok := seen[key]; ok && name != "" {
			return fmt.Errorf("columns %d and %d (%.60q and %.60q) have the same name; rename one", first+1, i+1, t.header[first], t.header[i])
		}
		seen[key] = i
	}
	return nil
}

func (t *table) timeText(cells []string) string {
	if clock := cellAt(cells, t.clockColumn); clock != "" {
		return cellAt(cells, t.timeColumn) + " " + clock
	}
	return cellAt(cells, t.timeColumn)
}

// observe learns the file's spellings from a row.
func (t *table) observe(line int, cells []string) {
	if text := t.timeText(cells); t.times.observe(text) && t.doubtfulTime.line == 0 {
		t.doubtfulTime = row{line, []string{text}}
	}
	for _, column := range t.values {
		if cell := cellAt(cells, column.index); t.numbers.observe(cell) && t.doubtfulNumber.line == 0 {
			t.doubtfulNumber = row{line, []string{cell}}
		}
	}
}

// doubt returns why the rows observed so far cannot be read yet, or nil.
func (t *table) doubt() error {
	var timeErr, numberErr error
	if r := t.doubtfulTime; r.line > 0 && t.times.order == "" {
		timeErr = fmt.Errorf("line %d: %w", r.line, orderDoubt(r.cells[0]))
	}
	if r := t.doubtfulNumber; r.line > 0 && t.numbers.mark == 0 {
		numberErr = fmt.Errorf("line %d: %w", r.line, markDoubt(r.cells[0]))
	}
	return cmp.Or(timeErr, numberErr)
}
