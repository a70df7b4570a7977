package nrql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/series"
)

// Past these sizes a selector is widened; the condition that it came from still decides.
const (
	maxTerms    = 64
	maxMatchers = 32
)

// selector tells the store which series a condition may hold for: those that meet any of its
// terms. It may admit too many, never too few.
type selector []term

type term struct {
	// names is nil for any metric.
	names    []string
	matchers []*labels.Matcher
}

func everything() selector { return selector{{}} }

func named(names []string) selector {
	if len(names) == 0 {
		return nil
	}
	return selector{{names: names}}
}

// matching selects the series in which one of the labels matches.
func matching(names []string, matchType labels.MatchType, pattern string) (s selector) {
	for _, name := range names {
		matcher, err := labels.NewMatcher(matchType, name, pattern)
		if err != nil {
			return everything()
		}
		s = append(s, term{matchers: []*labels.Matcher{matcher}})
	}
	return s
}

// among selects the series in which one of the labels has, or has not, one of the values.
func among(names, values []string, negated bool) selector {
	equal, regular := labels.MatchEqual, labels.MatchRegexp
	if negated {
		equal, regular = labels.MatchNotEqual, labels.MatchNotRegexp
	}
	if len(values) == 1 {
		return matching(names, equal, values[0])
	}
	quoted := make([]string, len(values))
	for i, v := range values {
		quoted[i] = regexp.QuoteMeta(v)
	}
	return matching(names, regular, strings.Join(quoted, "|"))
}

func (s selector) or(other selector) selector {
	if len(s)+len(other) > maxTerms {
		return everything()
	}
	joined := slices.Concat(s, other)
	if slices.ContainsFunc(joined, func(t term) bool { return t.names == nil && t.matchers == nil }) {
		return everything()
	}
	return joined
}

func (s selector) and(other selector) (product selector) {
	if len(s)*len(other) > maxTerms {
		return s
	}
	for _, a := range s {
		for _, b := range other {
			t := term{names: a.names, matchers: slices.Concat(a.matchers, b.matchers)}
			t.matchers = t.matchers[:min(len(t.matchers), maxMatchers)]
			if a.names == nil {
				t.names = b.names
			} else if b.names != nil {
				if t.names = intersect(a.names, b.names); t.names == nil {
					continue
				}
			}
			product = append(product, t)
		}
	}
	return product
}

// intersect returns the names that are in both sorted lists.
func intersect(a, b []string) (common []string) {
	for _, name := range a {
		if _, found := slices.BinarySearch(b, name); found {
			common = append(common, name)
		}
	}
	return common
}

// alternatives returns the selector in the store's form. Each name has an alternative of its own
// where that is cheap or, as for a hidden name, which is not UTF-8, the only way.
func (s selector) alternatives(withHidden bool) (all [][]*labels.Matcher) {
	const fewNames = 8
	for _, t := range s {
		var single, grouped []string
		for _, name := range t.names {
			switch _, hidden := series.SplitHiddenName(name); {
			case hidden && !withHidden:
			case hidden || len(t.names) <= fewNames:
				single = append(single, name)
			default:
				grouped = append(grouped, name)
			}
		}
		var byName selector
		for _, name := range single {
			byName = append(byName, matching([]string{model.MetricNameLabel}, labels.MatchEqual, name)...)
		}
		if grouped != nil {
			byName = append(byName, among([]string{model.MetricNameLabel}, grouped, false)...)
		}
		if t.names == nil {
			byName = matching([]string{model.MetricNameLabel}, labels.MatchNotEqual, "")
		}
		for _, name := range byName {
			all = append(all, slices.Concat(name.matchers, t.matchers))
		}
	}
	return all
}
