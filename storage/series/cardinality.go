package series

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
)

// Tally is a name and how many of something it has.
type Tally struct {
	Name  string
	Count int
}

// Cardinality describes a tenant's active series. Each list holds the largest first.
type Cardinality struct {
	Series, LabelPairs int
	// MinTime is the start of the first day with an unflushed sample, and MaxTime the latest of the
	// series' last samples. Both are zero if there are none.
	MinTime, MaxTime int64

	SeriesByMetric, ValuesByLabel, BytesByLabel, SeriesByLabelPair []Tally
	// RefusedByMetric counts the new series that a limit turned away.
	RefusedByMetric []Tally
}

// Cardinality describes the tenant's active series, with at most limit entries in each list.
func (s *Store) Cardinality(tenant string, limit int) Cardinality {
	return s.Tallies(tenant, s.layout.AllBuckets()).Cardinality(limit)
}

// Tallies are the counts behind a Cardinality. Unlike that, those of different buckets add up.
type Tallies struct {
	Series           int
	MinTime, MaxTime int64
	Pairs            map[labels.Label]int
	// Refused belongs to the store as a whole, and not to its buckets.
	Refused map[string]int
}

// NewTallies returns the tallies of no series.
func NewTallies() *Tallies {
	return &Tallies{MinTime: math.MaxInt64, MaxTime: math.MinInt64, Pairs: map[labels.Label]int{}, Refused: map[string]int{}}
}

// Add takes in the tallies of other buckets.
func (c *Tallies) Add(other *Tallies) {
	c.Series, c.MinTime, c.MaxTime = c.Series+other.Series, min(c.MinTime, other.MinTime), max(c.MaxTime, other.MaxTime)
	for pair, count := range other.Pairs {
		c.Pairs[pair] += count
	}
	for metric, count := range other.Refused {
		c.Refused[metric] += count
	}
}

// Tallies counts the tenant's active series in some buckets.
func (s *Store) Tallies(tenant string, buckets rowkey.BucketSet) *Tallies {
	c := NewTallies()
	for number := range buckets.All() {
		b := s.buckets[number]
		var tables []*labelTable
		b.mu.RLock()
		for metric, t := range b.active.roster.tenants[tenant] {
			if _, hidden := SplitHiddenName(metric); !hidden {
				tables = append(tables, t.frozen())
			}
		}
		for _, g := range b.generationsLocked() {
			c.addTimes(g, tenant)
		}
		b.mu.RUnlock()
		for _, t := range tables {
			c.Series += countPairs(c.Pairs, t)
		}
	}
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	if t := s.census.tenants[tenant]; t != nil {
		maps.Copy(c.Refused, t.refused)
	}
	return c
}

// Cardinality picks at most limit entries for each list.
func (c *Tallies) Cardinality(limit int) Cardinality {
	pairs, top := c.Pairs, Cardinality{Series: c.Series, LabelPairs: len(c.Pairs), RefusedByMetric: largest(c.Refused, limit)}
	if c.MinTime <= c.MaxTime {
		top.MinTime, top.MaxTime = c.MinTime, c.MaxTime
	}
	byMetric, values, size, byPair := map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	least := 0
	if counts := slices.Sorted(maps.Values(pairs)); 0 < limit && limit < len(counts) {
		least = counts[len(counts)-limit]
	}
	for l, count := range pairs {
		values[l.Name]++
		size[l.Name] += (len(l.Name) + len(l.Value)) * count
		if l.Name == model.MetricNameLabel {
			byMetric[l.Value] = count
		}
		if count >= least {
			byPair[l.Name+"="+l.Value] = count
		}
	}
	top.SeriesByMetric, top.ValuesByLabel = largest(byMetric, limit), largest(values, limit)
	top.BytesByLabel, top.SeriesByLabelPair = largest(size, limit), largest(byPair, limit)
	return top
}

func (c *Tallies) addTimes(g *generation, tenant string) {
	for _, t := range g.roster.tenants[tenant] {
		for _, s := range t.shapes {
			for start := 0; start < len(s.cells); start += s.stride() {
				if stream := g.streams.Get(s.cells[start]); !stream.Empty() {
					first, _ := stream.Days()
					c.MinTime, c.MaxTime = min(c.MinTime, first.Start()), max(c.MaxTime, stream.LastTime())
				}
			}
		}
	}
}

// countPairs adds up the table's series for each label, and returns how many it has.
func countPairs(pairs map[labels.Label]int, t *labelTable) int {
	counted := map[uint32]bool{} // A series whose traits changed has two rows.
	for _, s := range t.shapes {
		for start := 0; start < len(s.cells); start += s.stride() {
			row := labelRow{s, uint32(start)}
			if counted[row.tag()] {
				continue
			}
			counted[row.tag()] = true
			for i, name := range s.names {
				pairs[labels.Label{Name: name, Value: row.value(i + 1)}]++
			}
		}
	}
	pairs[labels.Label{Name: model.MetricNameLabel, Value: t.metric}] += len(counted)
	return len(counted)
}

func largest(counts map[string]int, limit int) []Tally {
	tallies := make([]Tally, 0, len(counts))
	for name, count := range counts {
		tallies = append(tallies, Tally{strings.ToValidUTF8(name, ":"), count})
	}
	slices.SortFunc(tallies, func(a, b Tally) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Name, b.Name)) })
	return tallies[:min(len(tallies), max(limit, 0))]
}
