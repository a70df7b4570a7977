package rowkey

import "github.com/prometheus/prometheus/model/labels"

// Values returns the only values that the matchers allow for a label, or nil if they allow more
// than can be listed. Other matchers on the label may still rule some of them out.
func Values(matchers []*labels.Matcher, name string) []string {
	var fewest []string
	for _, m := range matchers {
		switch {
		case m.Name != name:
		case m.Type == labels.MatchEqual:
			return []string{m.Value}
		case m.Type == labels.MatchRegexp:
			if set := m.SetMatches(); len(set) > 0 && (fewest == nil || len(set) < len(fewest)) {
				fewest = set
			}
		}
	}
	return fewest
}

// AddBuckets adds the buckets that can hold a metric's matching series: one for each
// combination of promoted values if the matchers list them, and otherwise all.
func (l Layout) AddBuckets(set *BucketSet, tenant, metric string, matchers []*labels.Matcher) {
	targets := [][]byte{AppendMetric(nil, tenant, metric)}
	for _, name := range l.Promoted {
		values := Values(matchers, name)
		if values == nil || len(targets)*len(values) > 4*l.Buckets {
			*set = l.AllBuckets()
			return
		}
		longer := make([][]byte, 0, len(targets)*len(values))
		for _, target := range targets {
			for _, value := range values {
				longer = append(longer, AppendField(target[:len(target):len(target)], value))
			}
		}
		targets = longer
	}
	for _, target := range targets {
		set.Add(l.Bucket(target))
	}
}
