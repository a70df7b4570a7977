package series

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"unique"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/zeebo/xxh3"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// daysPerLoad bounds the days whose catalogs are read, and held, at once.
const daysPerLoad = 64

// catalogCache keeps decoded catalogs. Days with the same series share one, which also tells a
// query that it has nothing new to match.
type catalogCache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[cacheKey, *cacheEntry]
	shared  map[content]*sharedCatalog
	// invalidations lets a load see that it may have read rows which have since changed.
	invalidations uint64
	bytes, limit  int64

	labels labelIndexes
}

type cacheKey struct {
	tenant, metric string
	day            rowkey.Day
	names          bool // the entry lists the day's metrics
}

type cacheEntry struct {
	catalogs []bucketCatalog
	names    []unique.Handle[string] // sorted
}

type bucketCatalog struct {
	bucket int
	*sharedCatalog
}

type content struct {
	tenant, metric string
	hash           xxh3.Uint128
}

type sharedCatalog struct {
	*catalog
	content content
	users   int // cache entries
}

func (e *cacheEntry) bytes() int64 { return int64(256 + 16*len(e.catalogs) + 16*len(e.names)) }

func (c *catalogCache) init(limit int64) {
	c.limit, c.shared = limit, map[content]*sharedCatalog{}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, c.evictedLocked) // Only a size of zero is an error.
}

func (c *catalogCache) evictedLocked(_ cacheKey, e *cacheEntry) {
	c.bytes -= e.bytes()
	for _, used := range e.catalogs {
		if used.users--; used.users == 0 {
			c.bytes -= used.bytes()
			delete(c.shared, used.content)
		}
	}
}

func (c *catalogCache) invalidate(keys []cacheKey) {
	if len(keys) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invalidations++
	for _, key := range keys {
		c.entries.Remove(key)
		c.entries.Remove(cacheKey{tenant: key.tenant, day: key.day, names: true})
	}
}

func (c *catalogCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invalidations++
	c.entries.Purge()
}

// get returns the entry of each day under a key, and has load fill those that are missing.
func (c *catalogCache) get(key cacheKey, days []rowkey.Day, load func(missing []rowkey.Day, into map[rowkey.Day]*cacheEntry) error) ([]*cacheEntry, error) {
	found := make([]*cacheEntry, len(days))
	var missing []rowkey.Day
	c.mu.Lock()
	invalidations := c.invalidations
	for i, day := range days {
		key.day = day
		if found[i], _ = c.entries.Get(key); found[i] == nil {
			missing = append(missing, day)
		}
	}
	c.mu.Unlock()
	if len(missing) == 0 {
		return found, nil
	}
	loaded := make(map[rowkey.Day]*cacheEntry, len(missing))
	for _, day := range missing {
		loaded[day] = &cacheEntry{}
	}
	if err := load(missing, loaded); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, day := range days {
		if found[i] == nil {
			key.day, found[i] = day, loaded[day]
			if invalidations == c.invalidations {
				c.addLocked(key, found[i])
			}
		}
	}
	return found, nil
}

func (c *catalogCache) addLocked(key cacheKey, e *cacheEntry) {
	if c.entries.Contains(key) {
		return
	}
	c.bytes += e.bytes()
	for i, used := range e.catalogs {
		if twin := c.shared[used.content]; twin != nil {
			e.catalogs[i].sharedCatalog = twin
		} else {
			c.shared[used.content] = used.sharedCatalog
			c.bytes += used.bytes()
		}
		e.catalogs[i].users++
	}
	c.entries.Add(key, e)
	for c.bytes > c.limit {
		c.entries.RemoveOldest()
	}
}

func (c *catalogCache) withContent(key content) *sharedCatalog {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shared[key]
}

// inEveryBucket returns a range for each of the sorted days in each bucket that the store holds.
func (s *Store) inEveryBucket(days []rowkey.Day, rangeOf func(bucket int, day rowkey.Day) table.Range) []table.Range {
	held := s.tenure.Load().held
	ranges := make([]table.Range, 0, held.Len()*len(days))
	for bucket := range held.All() {
		for _, day := range days {
			ranges = append(ranges, rangeOf(bucket, day))
		}
	}
	return ranges
}

// catalogsOf returns a metric's catalogs on each of the sorted days.
func (s *Store) catalogsOf(ctx context.Context, tenant, metric string, days []rowkey.Day) ([]*cacheEntry, error) {
	return s.catalogs.get(cacheKey{tenant: tenant, metric: metric}, days, func(missing []rowkey.Day, into map[rowkey.Day]*cacheEntry) error {
		ranges := s.inEveryBucket(missing, func(bucket int, day rowkey.Day) table.Range {
			return table.RowRange(catalogKey(bucket, day, tenant, metric))
		})
		var last *sharedCatalog
		return s.scanCatalog(ctx, ranges, func(key, data []byte) (err error) {
			if last, err = s.decodeUnless(last, tenant, metric, data); err != nil {
				return err
			}
			bucket, day := rowkey.SplitDay(key)
			into[day].catalogs = append(into[day].catalogs, bucketCatalog{bucket, last})
			return nil
		})
	})
}

// decodeUnless decodes a catalog, unless the given one or one in the cache has the same bytes.
func (s *Store) decodeUnless(likely *sharedCatalog, tenant, metric string, data []byte) (*sharedCatalog, error) {
	content := content{tenant, metric, xxh3.Hash128Seed(data, s.secret)}
	if likely != nil && likely.content == content {
		return likely, nil
	}
	if cached := s.catalogs.withContent(content); cached != nil {
		return cached, nil
	}
	decoded, err := decodeCatalog(tenant, metric, data)
	return &sharedCatalog{catalog: decoded, content: content}, err
}

// metricsOn returns the sorted names of the metrics that can match on any of the sorted days.
func (s *Store) metricsOn(ctx context.Context, f *filter, days []rowkey.Day) ([]string, error) {
	names := f.metrics
	if names == nil {
		entries, err := s.namesOn(ctx, f.query.Tenant, days)
		if err != nil {
			return nil, err
		}
		for i, e := range entries {
			if i > 0 && slices.Equal(e.names, entries[i-1].names) {
				continue
			}
			names = slices.Grow(names, len(e.names))
			for _, name := range e.names {
				names = append(names, name.Value())
			}
			if i > 0 {
				slices.Sort(names)
				names = slices.Compact(names)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return len(f.selectors(name)) == 0 }), nil
}

func (s *Store) loadMetricNames(ctx context.Context, tenant string, days []rowkey.Day, into map[rowkey.Day]*cacheEntry) error {
	names := map[rowkey.Day]map[unique.Handle[string]]struct{}{}
	for _, day := range days {
		names[day] = map[unique.Handle[string]]struct{}{}
	}
	ranges := s.inEveryBucket(days, func(bucket int, day rowkey.Day) table.Range { return tenantRange(bucket, day, tenant) })
	err := s.scanCatalog(ctx, ranges, func(key, data []byte) error {
		_, day := rowkey.SplitDay(key)
		metric, err := metricOfCatalog(key, data)
		names[day][unique.Make(metric)] = struct{}{}
		return err
	})
	for day, set := range names {
		into[day].names = slices.SortedFunc(maps.Keys(set), func(a, b unique.Handle[string]) int { return strings.Compare(a.Value(), b.Value()) })
	}
	return err
}

// tenantRange returns a tenant's rows for one day in a bucket, in the samples or the catalog.
func tenantRange(bucket int, day rowkey.Day, tenant string) table.Range {
	return table.PrefixRange(rowkey.AppendField(rowkey.AppendDay(nil, bucket, day), tenant))
}
