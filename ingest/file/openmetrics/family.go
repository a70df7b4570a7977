package openmetrics

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/storage/series"
)

// family is what the latest TYPE, HELP and UNIT lines said.
type family struct {
	series.Metadata
	kind series.Type
}

func (p *reader) readComment(number int, comment string) error {
	keyword, rest, _ := strings.Cut(strings.TrimSpace(comment), " ")
	if keyword != "TYPE" && keyword != "HELP" && keyword != "UNIT" {
		return nil
	}
	name, text := cutName(strings.TrimSpace(rest))
	if p.series = ""; name != p.family.Family {
		if err := p.family.writeTo(p.sink); err != nil {
			return err
		}
		p.family = family{Metadata: series.Metadata{Family: name, Type: model.MetricTypeUnknown}}
	}
	switch keyword {
	case "HELP":
		p.family.Help = text
		if strings.Contains(text, `\`) {
			p.family.Help = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\"`, `"`).Replace(text)
		}
	case "UNIT":
		p.family.Unit = text
	default:
		if !p.family.setType(model.MetricType(text)) {
			p.sink.Reject(number, fmt.Errorf("%.40q is not a metric type", text))
		}
	}
	return nil
}

func cutName(text string) (name, rest string) {
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		name, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		return name, strings.TrimSpace(text[len(quoted):])
	}
	name, rest, _ = strings.Cut(text, " ")
	return name, strings.TrimSpace(rest)
}

func (f *family) setType(t model.MetricType) (ok bool) {
	switch t {
	case model.MetricTypeCounter:
		f.kind = series.Counter
	case model.MetricTypeGauge, model.MetricTypeInfo, model.MetricTypeStateset:
		f.kind = series.Gauge
	case model.MetricTypeHistogram:
		f.kind = series.Histogram
	case model.MetricTypeGaugeHistogram:
		f.kind = series.GaugeHistogram
	case model.MetricTypeSummary:
		f.kind = series.Summary
	case model.MetricTypeUnknown, "untyped":
		f.kind, t = series.Unknown, model.MetricTypeUnknown
	default:
		return false
	}
	f.Type = t
	return true
}

func (f *family) writeTo(sink record.Destination) error {
	if f.Family == "" {
		return nil
	}
	return sink.WriteMetadata(f.Metadata)
}

// describe gives the traits to a series of the family, and leaves any other alone.
func (f *family) describe(r *record.Record, name string) {
	suffix, ok := strings.CutPrefix(name, f.Family)
	if !ok {
		return
	}
	hasParts := f.kind == series.Histogram || f.kind == series.GaugeHistogram || f.kind == series.Summary
	switch {
	case hasParts && suffix == "_bucket":
		r.Traits.Role = series.Bucket
		normalizeBound(r, model.BucketLabel)
	case hasParts && (suffix == "_sum" || suffix == "_gsum"):
		r.Traits.Role = series.Sum
	case hasParts && (suffix == "_count" || suffix == "_gcount"):
		r.Traits.Role = series.Count
	case f.kind == series.Summary && suffix == "":
		r.Traits.Role = series.Quantile
		normalizeBound(r, model.QuantileLabel)
	case suffix != "" && (suffix != "_total" || f.kind != series.Counter) && (suffix != "_info" || f.Type != model.MetricTypeInfo):
		return
	}
	r.Traits.Type = f.kind
}

// normalizeBound spells a bound as a scrape by Prometheus does, so that history joins its series.
func normalizeBound(r *record.Record, name string) {
	for i, l := range r.Labels {
		if l.Name != name {
			continue
		}
		if bound, err := strconv.ParseFloat(l.Value, 64); err == nil {
			r.Labels[i].Value = labels.FormatOpenMetricsFloat(bound)
		}
	}
}
