package nrql

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// directory holds the names of a tenant's metrics that are active or in a query's ranges, and finds
// among them what the query names in either spelling.
type directory struct {
	store   scan.Share
	tenant  string
	names   []string // sorted, and shared with the store
	metrics map[string]*metric

	// ctx is the query's, for looking up metadata. A look-up that fails sets fault, which fails the query.
	ctx   context.Context
	fault atomic.Pointer[error]
}

func newDirectory(ctx context.Context, store scan.Store, tenant string, timelines []timeline) (*directory, error) {
	d := &directory{ctx: ctx, store: store, tenant: tenant, metrics: map[string]*metric{}}
	for _, t := range timelines {
		names, err := store.MetricNames(ctx, series.Query{Tenant: tenant, Min: t.begin, Max: t.end() + deltaReach})
		if err != nil {
			return nil, err
		}
		if d.names != nil && !slices.Equal(d.names, names) {
			names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.names, names))))
		}
		d.names = names
	}
	return d, nil
}

// failure returns the fault of a look-up, which may be the cause of err, or else err.
func (d *directory) failure(err error) error {
	if fault := d.fault.Load(); fault != nil {
		return *fault
	}
	return err
}

func (d *directory) has(name string) bool {
	_, found := slices.BinarySearch(d.names, name)
	return found
}

// isFamily reports whether the name has the parts of a histogram or a summary.
func (d *directory) isFamily(name string) bool {
	return d.has(name+suffixOf(series.Bucket)) || d.has(name+suffixOf(series.Sum)) && d.has(name+suffixOf(series.Count))
}

// metric is a name in a query, taken as that of a metric.
type metric struct {
	name string
	// candidates are the stored names that may belong to it. Only a series' traits can settle that.
	candidates []string
	// certain says that the name cannot be an attribute's.
	certain  bool
	wildcard *regexp.Regexp
	// translations are the families that Prometheus's translation could have made of the name.
	translations []string
}

// lookup is not safe for concurrent use, unlike what it returns.
func (d *directory) lookup(name string) *metric {
	m := d.metrics[name]
	if m != nil {
		return m
	}
	m = &metric{name: name, certain: d.has(name) || d.isFamily(name)}
	d.metrics[name] = m
	switch {
	case strings.Contains(name, "%") && !m.certain:
		// Only a pattern that is too large fails to compile, and it then matches nothing.
		if m.wildcard, _ = regexp.Compile("^(?s:" + likePattern(name) + ")$"); m.wildcard != nil {
			m.certain, m.candidates = true, d.resembling(name)
		}
	case m.certain && model.LegacyValidation.IsValidMetricName(name):
		m.candidates = d.withParts(name)
	default:
		family, _ := splitPart(name)
		m.candidates = append(d.extending(family), d.withParts(name)...)
		m.candidates = slices.Compact(slices.Sorted(slices.Values(m.candidates)))
		m.translations = translationsAmong(m.candidates, escape(name))
	}
	return m
}

func (d *directory) withParts(family string) []string {
	names := []string{family, family + suffixOf(series.Bucket), family + suffixOf(series.Count), family + suffixOf(series.Sum)}
	return slices.DeleteFunc(names, func(name string) bool { return !d.has(name) })
}

// extending returns the names that begin with the words of the given one.
func (d *directory) extending(name string) (found []string) {
	words := lastingWords(name)
	for _, stored := range d.names {
		if len(words) > 0 && !strings.Contains(stored, words[len(words)-1]) {
			continue
		}
		if own := lastingWords(stored); len(own) >= len(words) && slices.Equal(own[:len(words)], words) {
			found = append(found, stored)
		}
	}
	return found
}

// resembling returns the names that hold the words of a pattern, in any case. They include every
// name that matches the pattern in some spelling.
func (d *directory) resembling(pattern string) (found []string) {
	// A pattern may hold just a piece of a word that translation moves, but it never drops one.
	words := splitWords(strings.ToLower(pattern))
	for _, stored := range d.names {
		lower := strings.ToLower(stored)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(lower, word) }) {
			found = append(found, stored)
		}
	}
	return found
}

// splitWords cuts a name where translation would put an underscore.
func splitWords(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != ':'
	})
}

// lastingWords returns the words that translation leaves in their places.
func lastingWords(name string) []string {
	return slices.DeleteFunc(splitWords(name), func(word string) bool { return word == "total" || word == "ratio" })
}

func escape(name string) string { return strings.Join(splitWords(name), "_") }

// unitSuffixes matches what translation appends for OpenTelemetry's standard units and types.
var unitSuffixes = regexp.MustCompile(`^(_(days|hours|minutes|(milli|micro|nano)?seconds|(kibi|mebi|gibi|tibi|kilo|mega|giga|tera)?bytes|` +
	`meters|volts|amperes|joules|watts|grams|celsius|hertz|percent))?(_per_(second|minute|hour|day|week|month|year))?(_total|_ratio)?$`)

func translationsAmong(candidates []string, escaped string) (families []string) {
	for _, stored := range candidates {
		family, _ := splitPart(stored)
		if stored == escaped || family == escaped {
			return []string{escaped}
		}
		if suffix, found := strings.CutPrefix(family, escaped); found && unitSuffixes.MatchString(suffix) && !slices.Contains(families, family) {
			families = append(families, family)
		}
	}
	return families
}

// likePattern turns a pattern whose wildcard is % into a regular expression.
func likePattern(pattern string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")), "%", ".*")
}

// namesFamily reports whether the name stands for the whole metric that a series belongs to.
func (m *metric) namesFamily(f *form) bool {
	switch {
	case m.wildcard != nil:
		return m.wildcard.MatchString(f.family) || f.original != "" && m.wildcard.MatchString(f.original)
	case m.name == f.family:
		return true
	case !slices.Contains(m.candidates, f.stored) && f.role != series.Min && f.role != series.Max:
		return false
	case f.original != "":
		return m.name == f.original || escape(m.name) == escape(f.original)
	}
	return slices.Contains(m.translations, f.family)
}

// namesPart reports whether the name stands for a series' own part, as x_count does.
func (m *metric) namesPart(f *form) bool {
	switch {
	case suffixOf(f.role) == "":
		return false
	case m.wildcard != nil:
		return m.wildcard.MatchString(f.stored) || m.wildcard.MatchString(f.partName())
	}
	return m.name == f.stored || m.name == f.partName()
}

func (m *metric) names(f *form) bool { return m.namesFamily(f) || m.namesPart(f) }

// isAmbiguous reports whether the name reached a series only as one of several translations.
func (m *metric) isAmbiguous(f *form) bool {
	return len(m.translations) > 1 && f.original == "" && m.name != f.family && m.name != f.stored
}
