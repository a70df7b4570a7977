package series

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series/internal/stream"
)

// flushSealed writes the bucket's sealed generations to the tables, oldest first. It leaves the
// log to trimLogs, which is cheaper for many buckets at once.
func (s *Store) flushSealed(ctx context.Context, b *bucket) error {
	b.maintenance.Lock()
	defer b.maintenance.Unlock()
	b.mu.RLock()
	sealed, closed := b.sealed, b.closed
	b.mu.RUnlock()
	if closed {
		return ErrClosed
	}
	for _, g := range sealed {
		start := time.Now()
		if err := s.flushGeneration(ctx, b, g); err != nil {
			g.roster.catalogued = nil
			s.metrics.failures.WithLabelValues("flush").Inc()
			return fmt.Errorf("flushing bucket %d: %w", b.number, err)
		}
		s.metrics.flushes.Observe(time.Since(start).Seconds())
	}
	return nil
}

// flushGeneration can stop anywhere: until the checkpoint is written, the head and the log still
// hold the generation, and flushing it again writes the same cells at the same version.
func (s *Store) flushGeneration(ctx context.Context, b *bucket, g *generation) error {
	f := &flush{store: s, bucket: b, generation: g, catalogs: s.newCatalogWriter(), days: map[tenantDay]*flushedDay{}}
	f.cells.table = s.tables.samples
	f.packer, g.tried = s.newPacker(b, g), true
	for _, t := range f.tables() {
		if err := f.writeTable(ctx, t); err != nil {
			return err
		}
	}
	if err := f.flushCells(ctx); err != nil {
		return err
	}
	if err := f.packer.flush(ctx); err != nil {
		return err
	}
	if err := f.catalogs.flush(ctx); err != nil {
		return err
	}
	for key, written := range f.days {
		if err := s.markDue(ctx, b, key.tenant, written.mint, written.maxt); err != nil {
			return err
		}
	}
	minute := int32(s.now().Unix() / 60)
	err := s.editDirectory(ctx, b, slices.Collect(maps.Keys(f.days)), func(key tenantDay, entry *bucketDay) {
		day, written := key.day, f.days[key]
		entry.samples = uint8(min(int(entry.samples)+written.samples/max(written.rows, 1), maxSparseSamples+1))
		entry.flushedMinute = minute
		if written.inPacks {
			entry.flags |= packed
		}
		if written.inPacks && !written.inRows {
			entry.versions = max(entry.versions, 1)
			return
		}
		entry.versions, entry.flags = entry.versions+1, entry.flags|unpacked
		entry.seconds = max(entry.seconds, uint32(max(0, min(g.maxTime, day.End())-day.Start())/1000)+1)
	})
	if err != nil {
		return err
	}
	if err := s.putCheckpoint(ctx, b, g.id); err != nil {
		return err
	}
	s.release(b)
	return nil
}

// flush is the writing of one generation.
type flush struct {
	store      *Store
	bucket     *bucket
	generation *generation

	cells    cellWriter
	packer   *packer
	catalogs *catalogWriter
	days     map[tenantDay]*flushedDay
	lastDay  *flushedDay
	// deltas are the series whose totals are due once their cells are written.
	deltas []changedDeltas

	// For the table at hand.
	series       []flushedSeries
	unlisted     []rowkey.Day // the days whose catalog may lack some of them
	metricPrefix []byte

	reader    stream.Reader
	sorter    sorter
	samples   codec.Samples
	exemplars []exemplar.Exemplar
	keys      keyArena
	key       []byte
}

type flushedDay struct {
	tenantDay
	rows, samples   int
	inRows, inPacks bool
	// mint and maxt bound its samples, and the middle of the day.
	mint, maxt int64
	// entries are what the day's catalog of the table at hand may lack.
	entries []catalogEntry
}

type flushedSeries struct {
	catalogEntry
	id            rowkey.ID
	number, shape uint32
	lane          lane
}

// tables returns the roster's tables in the order of their rows.
func (f *flush) tables() (tables []*labelTable) {
	f.bucket.mu.RLock()
	r := f.generation.roster
	for _, metrics := range r.tenants {
		tables = slices.AppendSeq(tables, maps.Values(metrics))
	}
	members := len(r.members)
	f.bucket.mu.RUnlock()
	r.catalogued = append(r.catalogued, make([]cataloguedAs, members-len(r.catalogued))...)
	slices.SortFunc(tables, func(a, b *labelTable) int {
		if a.tenant != b.tenant {
			return strings.Compare(a.tenant, b.tenant)
		}
		return strings.Compare(a.metric, b.metric)
	})
	return tables
}

// collect lists the table's series that have points in the generation, in the order of their rows.
func (f *flush) collect(t *labelTable) {
	f.series = f.series[:0]
	f.bucket.mu.RLock()
	r, frozen := f.generation.roster, t.frozen()
	for i, s := range frozen.shapes {
		for start := 0; start < len(s.cells); start += s.stride() {
			row := labelRow{s, uint32(start)}
			if number := row.tag(); f.generation.streams.Has(number) && r.row(number) == (labelRow{t.shapes[i], row.start}) {
				m := &r.members[number]
				f.series = append(f.series, flushedSeries{catalogEntry{row: row, lanes: s.lanes}, m.id, number, m.shape, r.laneOf(number)})
			}
		}
	}
	f.bucket.mu.RUnlock()
	for i := range f.series {
		series := &f.series[i]
		series.key = f.keys.add(f.store.layout, series.row, series.id)
	}
	slices.SortFunc(f.series, func(a, b flushedSeries) int { return strings.Compare(a.key, b.key) })
}

func (f *flush) writeTable(ctx context.Context, t *labelTable) error {
	f.collect(t)
	f.unlisted = f.unlisted[:0]
	f.metricPrefix = rowkey.AppendMetric(f.metricPrefix[:0], t.tenant, t.metric)
	for i := range f.series {
		if i%stream.MaxWarmed == 0 {
			f.warm(f.series[i:min(i+stream.MaxWarmed, len(f.series))])
		}
		if err := f.writeSeries(&f.series[i]); err != nil {
			return err
		}
		if f.cells.full() {
			if err := f.flushCells(ctx); err != nil {
				return err
			}
		}
	}
	slices.Sort(f.unlisted)
	return f.store.editCatalogs(ctx, f.catalogs, f.bucket, t.tenant, t.metric, f.unlisted, func(day rowkey.Day, c *catalog) ([]catalogEntry, bool, error) {
		written := f.days[tenantDay{t.tenant, day}]
		entries, changed := uniteEntries(c.entries, written.entries)
		written.entries = written.entries[:0]
		return entries, changed, nil
	})
}

func (f *flush) warm(next []flushedSeries) {
	var snapshots [stream.MaxWarmed]stream.Snapshot
	streams := &f.generation.streams
	for i := range next {
		snapshots[i] = stream.Snapshot{Stream: streams.Get(next[i].number), Blocks: streams.Blocks()}
	}
	stream.Warm(snapshots[:len(next)])
}

func (f *flush) writeSeries(series *flushedSeries) error {
	state, blocks := f.generation.streams.Get(series.number), f.generation.streams.Blocks()
	f.samples.Reset()
	f.exemplars = f.exemplars[:0]
	if err := f.reader.Samples(&f.samples, &state, blocks, math.MinInt64, math.MaxInt64); err != nil {
		return err
	}
	if err := f.reader.Exemplars(&f.exemplars, &state, blocks, math.MinInt64, math.MaxInt64); err != nil {
		return err
	}
	if !state.Ordered() {
		f.sorter.settle(&f.samples, series.lane)
	}
	version := f.generation.id.version()
	sparse := series.lane == plainLane && f.packer.suits(f.samples.T)
	var days []rowkey.Day
	for from := 0; from < f.samples.Len(); {
		day := rowkey.DayOf(f.samples.T[from])
		_, count := between(f.samples.T[from:], day.Start(), day.End())
		part := f.samples.Slice(from, from+count)
		from += count
		if series.lane == deltaLane {
			days = append(days, day)
			if startsBefore(&part, day) {
				f.list(series, day-1)
			}
		}
		if f.locate(series, day); sparse && f.packer.take(f.lastDay.tenantDay, f.key[rowkey.DayPrefixSize:], &part) {
			f.lastDay.inPacks = true
		} else {
			f.startRow()
			f.cells.putSamples(series.lane, version, &part)
		}
		f.lastDay.rows, f.lastDay.samples = f.lastDay.rows+1, f.lastDay.samples+count
		f.lastDay.mint, f.lastDay.maxt = min(f.lastDay.mint, part.T[0]), max(f.lastDay.maxt, part.T[count-1])
	}
	for rest := settleExemplars(f.exemplars); len(rest) > 0; {
		day, count := rowkey.DayOf(rest[0].Ts), 1
		for count < len(rest) && rest[count].Ts <= day.End() {
			count++
		}
		f.locate(series, day)
		f.startRow()
		f.cells.putExemplars(series.lane, version, rest[:count])
		rest = rest[count:]
	}
	if len(days) > 0 && keepsTotals(series.row) {
		f.deltas = append(f.deltas, changedDeltas{deltaSeries{f.bucket.number, string(f.metricPrefix) + series.key}, days})
	}
	return nil
}

// locate lists the series on a day, and works out the key of its row.
func (f *flush) locate(series *flushedSeries, day rowkey.Day) {
	f.list(series, day)
	f.key = append(append(rowkey.AppendDay(f.key[:0], f.bucket.number, day), f.metricPrefix...), series.key...)
}

func (f *flush) startRow() {
	f.lastDay.inRows = true
	f.cells.startRow(f.key)
}

// list sees to it that the day's catalog will have the series.
func (f *flush) list(series *flushedSeries, day rowkey.Day) {
	if key := (tenantDay{series.row.shape.table.tenant, day}); f.lastDay == nil || f.lastDay.tenantDay != key {
		if f.lastDay = f.days[key]; f.lastDay == nil {
			noon := day.Start() + rowkey.DayMillis/2
			f.lastDay = &flushedDay{tenantDay: key, mint: noon, maxt: noon}
			f.days[key] = f.lastDay
		}
	}
	known, wanted := &f.generation.roster.catalogued[series.number], cataloguedAs{day, true, series.shape}
	if *known == wanted {
		return
	}
	if len(f.lastDay.entries) == 0 {
		f.unlisted = append(f.unlisted, day)
	}
	f.lastDay.entries, *known = append(f.lastDay.entries, series.catalogEntry), wanted
}

func (f *flush) flushCells(ctx context.Context) error {
	if err := f.cells.flush(ctx); err != nil {
		return err
	}
	deltas := f.deltas
	f.deltas = f.deltas[:0]
	return f.store.updateTotals(ctx, deltas, afterFlush)
}
