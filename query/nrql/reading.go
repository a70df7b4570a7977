package nrql

import (
	"slices"
	"strings"

	"github.com/salar/salar/storage/series"
)

// reading says which series a scan takes, and as what.
type reading struct {
	at position
	// metrics is empty for every series.
	metrics []*metric
	field   string
	// presence takes each sample as it is, for the fact that it exists. The points then have the
	// value of the attribute or, if timestamp is set, their own times.
	presence  bool
	attribute *attribute
	timestamp bool
	// roles are the parts of summaries and distributions that are needed, and kinds the kinds
	// that every aggregate accepts.
	roles roleSet
	kinds metricKind
	// quantiles reads a summary's name as that of its quantiles, since the query tells them apart.
	quantiles bool
}

// view is how a reading takes the series of one form. Each worker makes its own.
type view struct {
	form
	// named says that the series belongs to the reading, and wanted that it is needed too.
	named, wanted bool
	metricName    string
	// alone says that the series does not stand for a part of something greater.
	alone bool
	// answers remembers tests that depend on the form alone.
	answers map[any]bool
}

func (v *view) remember(question any, answer func() bool) bool {
	known, found := v.answers[question]
	if !found {
		if v.answers == nil {
			v.answers = map[any]bool{}
		}
		known = answer()
		v.answers[question] = known
	}
	return known
}

func (v *view) isNamedBy(m *metric) bool {
	return v.remember(m, func() bool { return m.names(&v.form) })
}

// readKind returns the kind of the series as the query names it.
func (v *view) readKind() metricKind {
	switch {
	case !v.alone || v.role == series.Whole:
		return v.kind
	case v.cumulative || v.delta && v.role != series.Quantile:
		return counter
	}
	return gauge
}

func (r *reading) view(f form) (*view, error) {
	v := &view{form: f, named: len(r.metrics) == 0, metricName: f.name(), alone: f.role == series.Whole}
	if len(r.metrics) == 0 && f.original == "" {
		v.metricName = f.stored
	}
	for _, m := range r.metrics {
		if m.namesFamily(&f) {
			if v.named = true; m.isAmbiguous(&f) {
				return nil, r.at.errorf("%s could mean any of %s", quote(m.name), strings.Join(m.translations, ", "))
			}
		} else if m.namesPart(&f) {
			v.named, v.alone, v.metricName = true, true, f.partName()
		}
	}
	switch {
	case !v.named:
	case r.presence || v.alone:
		v.wanted = true
	case r.quantiles && f.kind == summary:
		v.alone, v.wanted = true, f.role == series.Quantile
	default:
		// An aggregate that does not accept the kind must meet some part of it to say so.
		v.wanted = r.roles.has(f.role) || f.role == series.Count && r.kinds&f.kind == 0
	}
	return v, nil
}

// selector returns the series that the reading may want.
func (r *reading) selector(d *directory) selector {
	if len(r.metrics) == 0 {
		if r.attribute != nil {
			return r.attribute.present().holds
		}
		return everything()
	}
	var names []string
	for _, m := range r.metrics {
		for _, stored := range m.candidates {
			if !r.canSpare(d, m, stored) {
				names = append(names, stored)
			}
			names = r.appendExtremes(names, d, m, stored)
		}
	}
	slices.Sort(names)
	return named(slices.Compact(names))
}

// canSpare reports whether a candidate is a part of a family that no aggregate needs, either to
// fold or to refuse.
func (r *reading) canSpare(d *directory, m *metric, stored string) bool {
	family, role := splitPart(stored)
	if r.presence || m.wildcard != nil || role == series.Whole || r.roles.has(role) || !d.isFamily(family) {
		return false
	}
	if _, ownRole := splitPart(escape(m.name)); role == ownRole {
		return false
	}
	kind := summary
	if d.has(family + suffixOf(series.Bucket)) {
		kind = distribution
	}
	return role != series.Count || r.kinds&kind != 0
}

// appendExtremes appends the hidden names that a candidate may have and an aggregate needs. Each
// costs a selector of its own, so a wildcard's many gauges get none.
func (r *reading) appendExtremes(names []string, d *directory, m *metric, stored string) []string {
	family, role := splitPart(stored)
	if r.presence || m.wildcard != nil && role == series.Whole && d.declaredType(stored) != series.Histogram {
		return names
	}
	for _, extreme := range []series.Role{series.Min, series.Max} {
		if r.roles.has(extreme) {
			names = append(names, series.HiddenName(family, extreme))
		}
	}
	return names
}

// withHidden returns the names, sorted, with those of the extremes that they may have.
func withHidden(names []string) []string {
	all := slices.Clone(names)
	for _, stored := range names {
		family, _ := splitPart(stored)
		all = append(all, series.HiddenName(family, series.Min), series.HiddenName(family, series.Max))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// fieldRoles returns the part of a summary or a distribution that holds a field.
func fieldRoles(field string) roleSet {
	switch field {
	case fieldCount:
		return rolesOf(series.Count)
	case fieldTotal:
		return rolesOf(series.Sum)
	case fieldMin:
		return rolesOf(series.Min)
	case fieldMax:
		return rolesOf(series.Max)
	}
	return 0
}

// fieldKinds returns the kinds of metric that have a field.
func fieldKinds(field string) metricKind {
	switch field {
	case "", fieldCount:
		return anyKind
	case fieldLatest:
		return gauge
	case fieldCumulative:
		return counter
	}
	return gauge | summary | distribution
}
