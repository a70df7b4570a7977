package file

import (
	"io"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/query/export"
	"github.com/salar/salar/storage/series"
)

// destination gives records their source and the importer's labels, and holds them to the limits.
type destination struct {
	record.Sink
	report record.Report
	source string
	extra  []labels.Label
	record record.Record
}

func (im *Importer) destination(source string) record.Destination {
	return &destination{Sink: im.Sink, report: im.Report, source: source, extra: im.Labels}
}

func (d *destination) Reject(line int, reason error) { d.report.Reject(d.source, line, reason) }
func (d *destination) Note(text string)              { d.report.Note(d.source, text) }

func (d *destination) Write(r *record.Record) error {
	r.Source = d.source
	if len(d.extra) > 0 {
		set := append(d.record.Labels[:0], d.extra...)
		for _, own := range r.Labels {
			if !slices.ContainsFunc(d.extra, func(extra labels.Label) bool { return extra.Name == own.Name }) {
				set = append(set, own)
			}
		}
		d.record = *r
		d.record.Labels, r = set, &d.record
	}
	size := len(r.Traits.OriginalName)
	for _, label := range r.Labels {
		size += len(label.Name) + len(label.Value)
	}
	if size > record.MaxLabelBytes || max(len(r.Labels), len(r.Traits.Attributes)) > record.MaxLabels {
		d.Reject(r.Line, record.ErrLongLabels)
		return nil
	}
	return d.Sink.Write(r)
}

// Printer is a record.Sink that writes records as the JSON lines of an export, and stores nothing.
type Printer struct{ out *export.Writer }

// NewPrinter returns a Printer to out.
func NewPrinter(out io.Writer) *Printer {
	return &Printer{out: export.NewWriter(out)}
}

// Write implements record.Sink.
func (p *Printer) Write(r *record.Record) error {
	set := labels.NewBuilder(labels.New(slices.Clone(r.Labels)...)) // New sorts in place
	if export.HiddenSuffix(r.Traits.Role) != "" {
		set.Set(model.MetricNameLabel, series.HiddenName(set.Get(model.MetricNameLabel), r.Traits.Role))
	}
	p.out.StartSeries(set.Labels(), &r.Traits)
	if err := p.out.WriteSamples(&r.Samples); err != nil {
		return err
	}
	return p.out.WriteExemplars(r.Exemplars)
}

// WriteMetadata implements record.Sink.
func (p *Printer) WriteMetadata(m series.Metadata) error { return p.out.WriteMetadata(m) }
