package nrql

import (
	"cmp"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/storage/series"
)

// metricKind is one of New Relic's types of metric. Kinds combine into sets.
type metricKind uint8

const (
	gauge metricKind = 1 << iota
	counter
	summary
	distribution

	anyKind = gauge | counter | summary | distribution
)

func (k metricKind) String() string {
	switch k {
	case gauge:
		return "gauge"
	case counter:
		return "count"
	case summary:
		return "summary"
	}
	return "distribution"
}

// roleSet is a set of the parts of a summary or a distribution.
type roleSet uint8

func rolesOf(roles ...series.Role) (set roleSet) {
	for _, role := range roles {
		set |= 1 << role
	}
	return set
}

func (s roleSet) has(role series.Role) bool { return s&(1<<role) != 0 }

func suffixOf(role series.Role) string {
	switch role {
	case series.Bucket:
		return "_bucket"
	case series.Sum:
		return "_sum"
	case series.Count:
		return "_count"
	}
	return ""
}

// splitPart returns the family and the role that a name's suffix suggests.
func splitPart(name string) (family string, role series.Role) {
	for _, role := range []series.Role{series.Bucket, series.Sum, series.Count} {
		if family, found := strings.CutSuffix(name, suffixOf(role)); found {
			return family, role
		}
	}
	return name, series.Whole
}

// form is how the series with one name and one set of traits read.
type form struct {
	// stored is the series' own name, family is that without the suffix of its role, and original
	// is the family's name before translation, if it was translated.
	stored, family, original string
	kind                     metricKind
	role                     series.Role
	// Cumulative samples read as their increases, and delta points at their starts.
	cumulative, delta bool
}

// name returns the family's name as its sender spelled it.
func (f *form) name() string { return cmp.Or(f.original, f.family) }

// partName returns the name of this series alone, as its sender would spell it.
func (f *form) partName() string { return f.name() + suffixOf(f.role) }

// formOf classifies a series by its traits or, failing those, by metadata and then by its name.
func (d *directory) formOf(stored string, traits *series.Traits, hasQuantile bool) form {
	f := form{stored: stored, family: stored, original: traits.OriginalName, kind: gauge, delta: traits.Delta}
	seriesType := traits.Type
	if seriesType == series.Unknown {
		seriesType = d.typeOf(stored, hasQuantile)
	}
	switch seriesType {
	case series.Counter:
		f.kind, f.cumulative = counter, true
	case series.Summary:
		f.kind, f.cumulative = summary, true
	case series.Histogram, series.GaugeHistogram:
		f.kind, f.cumulative = distribution, seriesType == series.Histogram
	default:
		if f.delta {
			f.kind = counter
		}
	}
	if family, hidden := series.SplitHiddenName(stored); hidden {
		f.family, f.role, f.cumulative = family, series.Max, false
		if stored == series.HiddenName(family, series.Min) {
			f.role = series.Min
		}
	} else if f.kind&(summary|distribution) != 0 && (suffixOf(traits.Role) != "" || f.original == "") {
		f.family, f.role = splitPart(stored)
	}
	if f.kind == summary && f.role == series.Whole && hasQuantile {
		f.role, f.cumulative = series.Quantile, false
	}
	f.cumulative = f.cumulative && !f.delta
	return f
}

func (d *directory) typeOf(stored string, hasQuantile bool) series.Type {
	if known := d.declaredType(stored); known != series.Unknown {
		return known
	}
	family, role := splitPart(stored)
	switch {
	case strings.HasSuffix(stored, "_total"):
		return series.Counter
	case role == series.Whole && hasQuantile && d.isFamily(stored):
		return series.Summary
	case role == series.Whole:
		return series.Unknown
	}
	switch known := d.declaredType(family); {
	case known == series.Histogram || known == series.GaugeHistogram || known == series.Summary:
		return known
	case d.has(family + suffixOf(series.Bucket)):
		return series.Histogram
	case d.isFamily(family):
		return series.Summary
	}
	return series.Counter
}

func (d *directory) declaredType(family string) series.Type {
	metadata, _, err := d.store.FamilyMetadata(d.ctx, d.tenant, family)
	if err != nil {
		d.fault.CompareAndSwap(nil, new(err))
	}
	switch metadata.Type {
	case model.MetricTypeCounter:
		return series.Counter
	case model.MetricTypeGauge, model.MetricTypeInfo, model.MetricTypeStateset:
		return series.Gauge
	case model.MetricTypeHistogram:
		return series.Histogram
	case model.MetricTypeGaugeHistogram:
		return series.GaugeHistogram
	case model.MetricTypeSummary:
		return series.Summary
	}
	return series.Unknown
}
