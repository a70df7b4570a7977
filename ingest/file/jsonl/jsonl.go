// Package jsonl reads the JSON lines that VictoriaMetrics and Salar export.
package jsonl

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/valyala/fastjson"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/ingest/internal/jsoncut"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/query/export"
	"github.com/salar/salar/storage/series"
)

// Read passes each line to the sink. Unit is that of the timestamps, "s" or "ms". If it is empty
// they are milliseconds, and one that looks like seconds stops the reading.
func Read(r io.Reader, unit string, sink record.Destination) error {
	if unit != "" && unit != "s" && unit != "ms" {
		return errors.New("in JSON lines, --time-unit can only be s or ms")
	}
	var p parser
	return record.EachLine(r, func(number int, line []byte) error {
		p.record.Reset(number)
		p.metadata = nil
		if err := p.parse(wire.Borrow(line)); err != nil {
			sink.Reject(number, err)
			return nil
		}
		if times := p.record.Samples.T; unit == "" && len(times) > 0 && looksLikeSeconds(times[0]) {
			return fmt.Errorf("line %d: as milliseconds, the timestamp %d is in early 1970: pass --time-unit s or ms", number, times[0])
		} else if unit == "s" {
			p.fromSeconds()
		}
		if p.metadata != nil {
			if err := sink.WriteMetadata(series.Metadata(*p.metadata)); err != nil || len(p.record.Labels) == 0 {
				return err
			}
		}
		return sink.Write(&p.record)
	})
}

// looksLikeSeconds covers the years 1985 to 2128.
func looksLikeSeconds(t int64) bool { return t > 5e8 && t < 5e9 }

func (p *parser) fromSeconds() {
	// What would overflow stays far enough out to be refused.
	scale := func(t *int64) { *t = max(-1e15, min(*t, 1e15)) * 1000 }
	for _, times := range [][]int64{p.record.Samples.T, p.record.Samples.ST} {
		for i := range times {
			scale(&times[i])
		}
	}
	for i := range p.record.Exemplars {
		scale(&p.record.Exemplars[i].Ts)
	}
}

// parser holds the current line. Its strings borrow the line's memory.
type parser struct {
	record   record.Record
	metadata *export.Metadata
	labels   fastjson.Parser
}

func (p *parser) parse(line string) error {
	if !utf8.ValidString(line) {
		return record.ErrNotUTF8
	}
	hasPoints := false
	rest, err := jsoncut.Members(line, func(key, text string) (rest string, err error) {
		switch s := &p.record.Samples; key {
		case "values":
			s.V, rest, err = appendValues(s.V[:0], text)
		case "timestamps":
			s.T, rest, err = appendTimes(s.T[:0], text)
		case "starts":
			s.ST, rest, err = appendTimes(s.ST[:0], text)
		default:
			if text, rest, err = jsoncut.Value(text); err == nil {
				err = p.parseMember(key, text)
			}
		}
		if hasPoints = hasPoints || key == "timestamps" || key == "exemplars"; err != nil {
			return "", fmt.Errorf("%.40q: %w", key, err)
		}
		return rest, nil
	})
	switch {
	case err == nil && rest != "":
		return errors.New("the line is not one JSON object")
	case err != nil || p.metadata != nil && !hasPoints:
		return err
	case len(p.record.Labels) == 0:
		return errors.New(`no "metric" with labels`)
	case !hasPoints:
		return errors.New(`no "timestamps"`)
	}
	p.unhide()
	return p.alignColumns()
}

func (p *parser) parseMember(key, text string) (err error) {
	switch key {
	case "metric":
		return p.parseLabels(text)
	case "traits":
		p.record.Traits, err = export.ParseTraits([]byte(text))
		return err
	case "histograms":
		return p.parseHistograms(text)
	case "exemplars":
		return p.parseExemplars(text)
	case "metadata":
		if err = json.Unmarshal([]byte(text), &p.metadata); err == nil && p.metadata != nil && p.metadata.Family == "" {
			p.metadata = nil // another program's use of the key
		}
		return err
	case "error":
		return fmt.Errorf("the export is incomplete: %.300s", text)
	default:
		return nil
	}
}

func (p *parser) parseLabels(text string) error {
	parsed, err := p.labels.Parse(text)
	if err != nil {
		return err
	}
	object, err := parsed.Object()
	if err != nil {
		return err
	}
	p.record.Labels = p.record.Labels[:0]
	object.Visit(func(name []byte, v *fastjson.Value) {
		switch v.Type() {
		case fastjson.TypeString:
			p.record.AddLabel(labels.Label{Name: wire.Borrow(name), Value: wire.Borrow(v.GetStringBytes())})
		case fastjson.TypeNumber, fastjson.TypeTrue, fastjson.TypeFalse:
			p.record.AddLabel(labels.Label{Name: wire.Borrow(name), Value: v.String()})
		case fastjson.TypeNull:
		default:
			err = fmt.Errorf("the label %.100q is not text", name)
		}
	})
	return err
}

func (p *parser) parseHistograms(text string) error {
	var list []json.RawMessage
	if err := json.Unmarshal([]byte(text), &list); err != nil {
		return err
	}
	for _, item := range list {
		h, err := export.ParseHistogram(item)
		if err != nil {
			return err
		}
		p.record.Samples.H = append(p.record.Samples.H, h)
	}
	return nil
}

func (p *parser) parseExemplars(text string) error {
	var list []export.Exemplar
	if err := json.Unmarshal([]byte(text), &list); err != nil {
		return err
	}
	for _, e := range list {
		for name, value := range e.Labels {
			if len(name)+len(value) > record.MaxLabelBytes {
				return record.ErrLongLabels
			}
		}
		p.record.Exemplars = append(p.record.Exemplars,
			exemplar.Exemplar{Labels: labels.FromMap(e.Labels), Value: float64(e.Value), Ts: e.Timestamp, HasTs: true})
	}
	return nil
}

// unhide gives a hidden series its family's name, under which the store expects it.
func (p *parser) unhide() {
	suffix := export.HiddenSuffix(p.record.Traits.Role)
	for i, l := range p.record.Labels {
		if l.Name == model.MetricNameLabel {
			p.record.Labels[i].Value = strings.TrimSuffix(l.Value, suffix)
		}
	}
}

func (p *parser) alignColumns() error {
	s := &p.record.Samples
	switch {
	case len(s.V) > 0 && len(s.H) > 0:
		return errors.New(`both "values" and "histograms"; give each its own line`)
	case len(s.V)+len(s.H) != len(s.T):
		return fmt.Errorf("%d values for %d timestamps", len(s.V)+len(s.H), len(s.T))
	case len(s.ST) > 0 && len(s.ST) != len(s.T):
		return fmt.Errorf("%d starts for %d timestamps", len(s.ST), len(s.T))
	}
	s.V = append(s.V, make([]float64, len(s.H))...)
	return nil
}
