package series

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// directory mirrors the day rows of the buckets table: the days and buckets in which each tenant
// has rows. Its slices are replaced and never changed, so a reader can keep one.
type directory struct {
	mu      sync.RWMutex
	tenants map[string][]dayEntry // by day
}

type dayEntry struct {
	day     rowkey.Day
	buckets []bucketDay
}

// bucketDay describes one tenant's rows for one day in one bucket. It is zero if there are none.
type bucketDay struct {
	// versions is the most that any column can have.
	versions uint32
	// seconds counts from midnight to after the last point, so that a query of the last few
	// minutes can leave the tables alone. It is zero if everything has moved to packs or expired.
	seconds uint32
	// samples is about how many a row has; it stops counting once that is too many to pack.
	samples uint8
	flags   dayFlags
	// flushedMinute is when a flush last added rows. It is not stored.
	flushedMinute int32
}

type dayFlags uint8

const (
	packed   dayFlags = 1 << iota // packs hold samples of the day
	unpacked                      // rows hold samples that have not been packed
	rolledUp                      // the rollups have every stored sample of the day
	rolling                       // the day has not changed since rolling up last began
	expired                       // raw samples have gone that the rollups still stand for

	rollupFlags = rolledUp | rolling | expired
)

func (b bucketDay) hasRaw() bool { return b.seconds > 0 || b.flags&packed != 0 }

// reaches reports whether the rows may hold a point at t or later.
func (b bucketDay) reaches(day rowkey.Day, t int64) bool {
	return b.seconds > 0 && t < day.Start()+int64(b.seconds)*1000
}

type tenantDay struct {
	tenant string
	day    rowkey.Day
}

func sortedDays[V any](m map[tenantDay]V) []tenantDay {
	return slices.SortedFunc(maps.Keys(m), func(a, b tenantDay) int { return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.tenant, b.tenant)) })
}

func findDay(days []dayEntry, day rowkey.Day) (int, bool) {
	return slices.BinarySearchFunc(days, day, func(e dayEntry, day rowkey.Day) int { return cmp.Compare(e.day, day) })
}

func daysBetween(days []dayEntry, first, last rowkey.Day) []dayEntry {
	from, _ := findDay(days, first)
	to, found := findDay(days, last)
	if found {
		to++
	}
	return days[from:max(from, to)]
}

func (d *directory) days(tenant string) []dayEntry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.tenants[tenant]
}

func (d *directory) entry(key tenantDay, bucket int) bucketDay {
	days := d.days(key.tenant)
	if at, found := findDay(days, key.day); found {
		return days[at].buckets[bucket]
	}
	return bucketDay{}
}

func (d *directory) all() map[string][]dayEntry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return maps.Clone(d.tenants)
}

// editDirectory durably changes the bucket's entries. The caller holds its maintenance lock.
func (s *Store) editDirectory(ctx context.Context, b *bucket, keys []tenantDay, edit func(tenantDay, *bucketDay)) error {
	if len(keys) == 0 {
		return nil
	}
	edited := map[string]map[rowkey.Day]bucketDay{}
	var rows metaRows
	for _, key := range keys {
		entry := s.directory.entry(key, b.number)
		edit(key, &entry)
		if edited[key.tenant] == nil {
			edited[key.tenant] = map[rowkey.Day]bucketDay{}
		}
		edited[key.tenant][key.day] = entry
		var value []byte
		if entry.versions > 0 {
			value = append(binary.AppendUvarint(binary.AppendUvarint(nil, uint64(entry.versions)), uint64(entry.seconds)), entry.samples, byte(entry.flags))
		}
		rows.add(rowkey.AppendField(bucketKey(dayRow, b.number), key.tenant), binary.BigEndian.AppendUint16(nil, uint16(key.day)), value)
	}
	if err := changeMeta(ctx, s.tables.buckets, rows.list...); err != nil {
		return err
	}
	for tenant, entries := range edited {
		s.directory.publish(tenant, b.number, len(s.buckets), entries)
	}
	return nil
}

func (d *directory) publish(tenant string, bucket, buckets int, entries map[rowkey.Day]bucketDay) {
	d.mu.Lock()
	defer d.mu.Unlock()
	old := d.tenants[tenant]
	days := slices.Clone(old)
	for day, entry := range entries {
		fresh := dayEntry{day: day, buckets: make([]bucketDay, buckets)}
		if at, found := findDay(old, day); found {
			copy(fresh.buckets, old[at].buckets)
			days[at] = fresh
		} else {
			days = append(days, fresh)
		}
		fresh.buckets[bucket] = entry
	}
	d.setLocked(tenant, days)
}

// setLocked sorts the days, and leaves out those with no rows.
func (d *directory) setLocked(tenant string, days []dayEntry) {
	slices.SortFunc(days, func(a, b dayEntry) int { return cmp.Compare(a.day, b.day) })
	d.tenants[tenant] = slices.DeleteFunc(days, func(e dayEntry) bool {
		return !slices.ContainsFunc(e.buckets, func(b bucketDay) bool { return b.versions > 0 })
	})
	if len(d.tenants[tenant]) == 0 {
		delete(d.tenants, tenant)
	}
}

// replace puts the loaded days, which it takes over, in place of all that is known of some buckets.
func (d *directory) replace(buckets rowkey.BucketSet, loaded map[string][]dayEntry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	tenants := maps.Clone(d.tenants)
	for tenant := range loaded {
		tenants[tenant] = d.tenants[tenant]
	}
	for tenant, old := range tenants {
		days := loaded[tenant]
		for _, e := range old {
			at, found := findDay(days[:len(loaded[tenant])], e.day)
			if !found {
				at, days = len(days), append(days, dayEntry{e.day, make([]bucketDay, len(e.buckets))})
			}
			for bucket, entry := range e.buckets {
				if !buckets.Has(bucket) {
					days[at].buckets[bucket] = entry
				}
			}
		}
		d.setLocked(tenant, days)
	}
}

func (s *Store) loadDirectory(ctx context.Context, a *adoption) error {
	entries := map[tenantDay][]bucketDay{}
	err := scanMeta(ctx, s.tables.buckets, bucketRanges(dayRow, a.numbers), func(row []byte, cell *table.Cell) error {
		tenant, rest, ok := rowkey.CutField(row[2:])
		d := encoding.Decbuf{B: cell.Value}
		entry := bucketDay{versions: d.Uvarint32(), seconds: d.Uvarint32(), samples: d.Byte(), flags: dayFlags(d.Byte())}
		if !ok || len(rest) != 0 || len(cell.Qualifier) != 2 || d.Err() != nil {
			return corrupt("the directory of days", errMalformedValue)
		}
		key := tenantDay{tenant, rowkey.Day(binary.BigEndian.Uint16(cell.Qualifier))}
		if entries[key] == nil {
			entries[key] = make([]bucketDay, len(s.buckets))
		}
		entries[key][row[0]] = entry
		return nil
	})
	a.days = map[string][]dayEntry{}
	for _, key := range sortedDays(entries) {
		a.days[key.tenant] = append(a.days[key.tenant], dayEntry{key.day, entries[key]})
	}
	return err
}

// Tenants returns the sorted names of the tenants that have data.
func (s *Store) Tenants() []string {
	names := slices.Collect(maps.Keys(s.directory.all()))
	s.census.mu.Lock()
	for name, t := range s.census.tenants {
		if t.series > 0 {
			names = append(names, name)
		}
	}
	s.census.mu.Unlock()
	slices.Sort(names)
	return slices.Compact(names)
}
