// Package openmetrics reads OpenMetrics text, and Prometheus's text format, with timestamps.
package openmetrics

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/storage/codec"
)

type reader struct {
	sink   record.Destination
	record record.Record
	// series is the text that the record's labels were parsed from, which the next line often repeats.
	series string
	family family
	// ended is set while the last line read is the closing "# EOF".
	ended bool
}

// Read passes each line to the sink. Prometheus's parsers need a whole file in memory, stop at its
// first fault and truncate timestamps, so they are given only the labels.
func Read(r io.Reader, sink record.Destination) error {
	p := reader{sink: sink}
	err := record.EachLine(r, func(number int, line []byte) error {
		text := string(line)
		p.ended = text == "# EOF"
		if !utf8.ValidString(text) {
			sink.Reject(number, record.ErrNotUTF8)
			return nil
		}
		if comment, ok := strings.CutPrefix(text, "#"); ok {
			return p.readComment(number, comment)
		}
		if err := p.parseSample(number, text); err != nil {
			sink.Reject(number, err)
			return nil
		}
		return sink.Write(&p.record)
	})
	if err != nil {
		return err
	}
	if !p.ended {
		sink.Note(`the last line is not "# EOF", so the file may be cut short`)
	}
	return p.family.writeTo(sink)
}

func (p *reader) parseSample(number int, line string) error {
	series, rest := cutSeries(line)
	if err := p.setSeries(series); err != nil {
		return err
	}
	rest, exemplarText, hasExemplar := strings.Cut(rest, "#")
	v, t, timed, err := parsePoint(rest)
	if err != nil {
		return err
	}
	if !timed {
		return errors.New("the sample has no timestamp")
	}
	p.record.Line, p.record.Exemplars = number, p.record.Exemplars[:0]
	p.record.Samples.Reset()
	p.record.Samples.Append(codec.Sample{T: t, V: v})
	if hasExemplar {
		e, err := parseExemplar(strings.TrimSpace(exemplarText), t)
		if err != nil {
			return fmt.Errorf("in the exemplar: %w", err)
		}
		p.record.Exemplars = append(p.record.Exemplars, e)
	}
	return nil
}

// cutSeries splits a line after its name and labels.
func cutSeries(line string) (series, rest string) {
	i := strings.IndexAny(line, " \t{")
	if i < 0 {
		return line, ""
	}
	if !strings.HasPrefix(strings.TrimLeft(line[i:], " \t"), "{") {
		return line[:i], line[i:]
	}
	for quoted := false; i < len(line); i++ {
		switch c := line[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && c == '}':
			return line[:i+1], line[i+1:]
		}
	}
	return line, ""
}

func (p *reader) setSeries(text string) error {
	if text == p.series {
		return nil
	}
	set, err := parseLabels(text)
	if err != nil {
		return err
	}
	p.series = text
	p.record.Reset(0)
	set.Range(p.record.AddLabel)
	p.family.describe(&p.record, set.Get(model.MetricNameLabel))
	return nil
}

func parseLabels(series string) (set labels.Labels, err error) {
	if len(series) > record.MaxLabelBytes {
		return set, record.ErrLongLabels
	}
	parser := textparse.NewPromParser([]byte(series+" 0\n"), labels.NewSymbolTable(), false)
	if entry, err := parser.Next(); err != nil || entry != textparse.EntrySeries {
		return set, fmt.Errorf("%.100q is not a metric name with labels", series)
	}
	parser.Labels(&set)
	return set, nil
}

// parsePoint reads a value and an optional timestamp.
func parsePoint(text string) (v float64, t int64, timed bool, err error) {
	fields := strings.Fields(text)
	if len(fields) == 0 || len(fields) > 2 {
		return 0, 0, false, fmt.Errorf("expected a value and a timestamp, found %.60q", strings.TrimSpace(text))
	}
	if v, err = strconv.ParseFloat(fields[0], 64); err != nil {
		return 0, 0, false, fmt.Errorf("%.40q is not a number", fields[0])
	}
	if len(fields) == 1 {
		return v, 0, false, nil
	}
	number, err := strconv.ParseFloat(fields[1], 64)
	t, ok := record.EpochMillis(number)
	if err != nil || !ok {
		return 0, 0, false, fmt.Errorf("%.40q is not a time since 1970", fields[1])
	}
	return v, t, true, nil
}

func parseExemplar(text string, sampleTime int64) (e exemplar.Exemplar, err error) {
	if !strings.HasPrefix(text, "{") {
		return e, errors.New("expected labels in braces")
	}
	braces, rest := cutSeries(text)
	set, err := parseLabels("exemplar" + braces)
	if err != nil {
		return e, err
	}
	v, t, timed, err := parsePoint(rest)
	if !timed {
		t = sampleTime
	}
	return exemplar.Exemplar{Labels: labels.NewBuilder(set).Del(model.MetricNameLabel).Labels(), Value: v, Ts: t, HasTs: true}, err
}
