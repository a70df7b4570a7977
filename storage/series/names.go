package series

import (
	"context"
	"maps"
	"slices"

	"github.com/salar/salar/rowkey"
)

// maxListings is how many ranges of days a tenant's metric names are remembered for.
const maxListings = 4

// nameListing is the names in a tenant's head and in some days of its catalog. It holds until a
// metric enters or leaves the head, or one of the days' entries is replaced.
type nameListing struct {
	entries []*cacheEntry
	names   []string
}

// MetricNames returns a sorted list that holds the name of every metric on the query's days, and
// may hold others, such as those of active metrics. It is shared and must not be changed.
// Unlike LabelValues, it usually costs the same however many metrics there are.
func (s *Store) MetricNames(ctx context.Context, q Query) (names []string, err error) {
	if !q.clamp() {
		return nil, nil
	}
	err = s.whileServing(ctx, &filter{query: &q}, func(*tenure) (err error) {
		names, err = s.metricNames(ctx, q)
		return err
	})
	return names, err
}

func (s *Store) metricNames(ctx context.Context, q Query) ([]string, error) {
	tenant := q.Tenant
	stored := func() ([]*cacheEntry, error) {
		first, last := q.days()
		return s.namesOn(ctx, tenant, dayNumbers(daysBetween(s.directory.days(tenant), first, last)))
	}
	// The head comes first, so that a flush in between hides nothing.
	listings := s.census.listings(tenant)
	entries, err := stored()
	if err != nil {
		return nil, err
	}
	for _, known := range listings {
		if slices.Equal(known.entries, entries) {
			return known.names, nil
		}
	}
	version := s.census.version(tenant)
	names := s.namesInHead(tenant)
	if entries, err = stored(); err != nil {
		return nil, err
	}
	for _, e := range entries {
		for _, name := range e.names {
			names[name.Value()] = struct{}{}
		}
	}
	maps.DeleteFunc(names, func(name string, _ struct{}) bool {
		_, hidden := SplitHiddenName(name)
		return hidden || name == ""
	})
	listing := nameListing{entries, names.sorted()}
	s.census.remember(tenant, version, listing)
	return listing.names, nil
}

// namesOn returns the entries that list each day's metrics.
func (s *Store) namesOn(ctx context.Context, tenant string, days []rowkey.Day) ([]*cacheEntry, error) {
	return s.catalogs.get(cacheKey{tenant: tenant, names: true}, days, func(missing []rowkey.Day, into map[rowkey.Day]*cacheEntry) error {
		return s.loadMetricNames(ctx, tenant, missing, into)
	})
}

func (t *tenantCensus) metricsChanged() { t.version, t.listings = t.version+1, nil }

func (c *census) listings(tenant string) []nameListing {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tenants[tenant]; t != nil {
		return t.listings
	}
	return nil
}

// namesInHead includes the sealed generations, whose quiet series have left the census and have yet
// to reach the catalog.
func (s *Store) namesInHead(tenant string) textSet {
	names := textSet{}
	for _, b := range s.heldBuckets() {
		b.mu.RLock()
		for _, g := range b.generationsLocked() {
			for name := range g.roster.tenants[tenant] {
				names[name] = struct{}{}
			}
		}
		b.mu.RUnlock()
	}
	return names
}

// version returns that of the set of the tenant's active metrics.
func (c *census) version(tenant string) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tenants[tenant]; t != nil {
		return t.version
	}
	return 0
}

func (c *census) remember(tenant string, version uint64, listing nameListing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tenants[tenant]; t != nil && t.version == version {
		t.listings = append([]nameListing{listing}, t.listings[:min(len(t.listings), maxListings-1)]...)
	}
}
