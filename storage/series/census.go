package series

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
)

// census counts active series and their memory, and holds new ones to the limits.
type census struct {
	memory int64 // what series and metadata may take

	series, bytes atomic.Int64
	// crowded is set when a limit refuses a series, so that quiet ones are sent away sooner.
	crowded atomic.Bool

	mu      sync.Mutex
	tenants map[string]*tenantCensus
}

type tenantCensus struct {
	series   int
	byMetric map[string]*int
	refused  map[string]int
	// version counts the changes to byMetric's keys, each of which drops the listings.
	version  uint64
	listings []nameListing
}

// Census counts a tenant's active series.
type Census struct {
	Series int
	// ByMetric is filled in only while metrics have a limit.
	ByMetric map[string]int
}

// Census returns the tenant's active series in the buckets that the store holds.
func (s *Store) Census(tenant string) (count Census) {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	t := s.census.tenants[tenant]
	if t == nil {
		return count
	}
	if count.Series = t.series; s.policy.Load().Limits.SeriesPerMetric > 0 {
		count.ByMetric = make(map[string]int, len(t.byMetric))
		for metric, series := range t.byMetric {
			count.ByMetric[metric] = *series
		}
	}
	return count
}

// maxOffenders bounds the metrics whose refusals are counted by name.
const maxOffenders = 1000

// enrol counts a new series unless a limit forbids it. Without limits it always does.
func (c *census) enrol(tenant, metric string, limits *Limits) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, err := c.tenantLocked(tenant, limits)
	if err != nil {
		return err
	}
	count := t.byMetric[metric]
	if limits != nil {
		if err := c.checkLocked(t, metric, count, limits); err != nil {
			c.crowded.Store(true)
			if _, known := t.refused[metric]; known || len(t.refused) < maxOffenders {
				t.refused[strings.Clone(metric)]++
			}
			return err
		}
	}
	if count == nil {
		count = new(int)
		t.byMetric[strings.Clone(metric)] = count
		t.metricsChanged()
	}
	*count++
	t.series++
	c.series.Add(1)
	return nil
}

// admitTenant counts a tenant if it is new, unless the limit forbids it.
func (c *census) admitTenant(tenant string, limits *Limits) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.tenantLocked(tenant, limits)
	return err
}

func (c *census) tenantLocked(tenant string, limits *Limits) (*tenantCensus, error) {
	t := c.tenants[tenant]
	if t == nil {
		if limits != nil && len(c.tenants) >= limits.Tenants {
			return nil, fmt.Errorf("the server is at its limit of %d tenants", limits.Tenants)
		}
		t = &tenantCensus{byMetric: map[string]*int{}, refused: map[string]int{}}
		c.tenants[strings.Clone(tenant)] = t
	}
	return t, nil
}

func (c *census) checkLocked(t *tenantCensus, metric string, ofMetric *int, limits *Limits) error {
	inMetric, inTenant := 0, t.series
	if ofMetric != nil {
		inMetric = *ofMetric
	}
	if others := limits.elsewhere; others != nil {
		inMetric, inTenant = inMetric+others.ByMetric[metric], inTenant+others.Series
	}
	switch {
	case limits.SeriesPerMetric > 0 && inMetric >= limits.SeriesPerMetric:
		return fmt.Errorf("its metric is at the limit of %d active series for a metric", limits.SeriesPerMetric)
	case limits.SeriesPerTenant > 0 && inTenant >= limits.SeriesPerTenant:
		return fmt.Errorf("its tenant is at the limit of %d active series for a tenant", limits.SeriesPerTenant)
	case limits.Series > 0 && c.series.Load() >= int64(limits.Series):
		return fmt.Errorf("the server is at its limit of %d active series", limits.Series)
	case c.bytes.Load() < c.memory:
		return nil
	}
	// The last eighth is kept for small metrics, so that one runaway does not lock out all others.
	if small := ofMetric == nil || int64(*ofMetric) < c.series.Load()/100; small && !c.full() {
		return nil
	}
	return fmt.Errorf("the server is at its limit of active series: %d are all that its memory limit allows", c.series.Load())
}

// full reports whether the reserve is spent too.
func (c *census) full() bool { return c.bytes.Load() >= c.memory+c.memory/8 }

// discharge forgets a series that has left the head.
func (c *census) discharge(tenant, metric string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tenants[tenant]
	count := t.byMetric[metric]
	if *count--; *count == 0 {
		delete(t.byMetric, metric)
		t.metricsChanged()
	}
	t.series--
	c.series.Add(-1)
}
