package series

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series/internal/symbols"
	"github.com/salar/salar/storage/table"
)

// catalog lists the series of one metric that have points on one day in one bucket. It stores
// only their labels and traits; ids and row keys follow from those. It never changes.
type catalog struct {
	labelTable // a row's tag is its place in the stored order
	size       int

	once    sync.Once
	entries []catalogEntry // by key
	ranks   []uint32       // from a tag to its entry
}

type catalogEntry struct {
	// key is the end of the series' row key: the promoted values and the id.
	key   string
	row   labelRow
	lanes laneFlags
}

func idOfKey[T string | []byte](key T) (id rowkey.ID) {
	copy(id[:], key[len(key)-rowkey.IDSize:])
	return id
}

// keyArena holds the ends of row keys, many to an allocation.
type keyArena struct{ bytes []byte }

func (a *keyArena) add(layout rowkey.Layout, row labelRow, id rowkey.ID) string {
	if cap(a.bytes)-len(a.bytes) < 128 {
		a.bytes = make([]byte, 0, min(2*cap(a.bytes)+128, 32<<10))
	}
	key := a.bytes[len(a.bytes):]
	for _, name := range layout.Promoted {
		key = rowkey.AppendField(key, row.get(name))
	}
	key = append(key, id[:]...)
	a.bytes = key[len(key):]
	return unsafe.String(&key[0], len(key))
}

// index works out the row keys, the first time that they are needed.
func (c *catalog) index(layout rowkey.Layout) {
	c.once.Do(func() {
		arena := keyArena{bytes: make([]byte, 0, 48*c.size+128)}
		var set []labels.Label
		var canonical []byte
		c.entries, c.ranks = make([]catalogEntry, 0, c.size), make([]uint32, c.size)
		for _, s := range c.shapes {
			for start := 0; start < len(s.cells); start += s.stride() {
				row := labelRow{s, uint32(start)}
				set = row.appendLabels(set[:0])
				canonical = rowkey.AppendCanonical(canonical[:0], set)
				c.entries = append(c.entries, catalogEntry{arena.add(layout, row, rowkey.IDOf(canonical)), row, s.lanes})
			}
		}
		slices.SortFunc(c.entries, func(a, b catalogEntry) int { return strings.Compare(a.key, b.key) })
		for rank, e := range c.entries {
			c.ranks[e.row.tag()] = uint32(rank)
		}
	})
}

// bytes estimates the memory of an indexed catalog.
func (c *catalog) bytes() int64 {
	size := 256 + c.symbols.Bytes() + 96*c.size
	for _, s := range c.shapes {
		size += 256 + 3*len(s.signature) + 5*len(s.cells)
	}
	return int64(size)
}

// A value in a catalog's column is one of these, or an earlier value's code plus firstCode.
const (
	sameAsAbove = iota
	newValue
	firstCode
)

// encodeCatalog gives equal bytes for equal sorted entries, so that days can share a decoded catalog.
func encodeCatalog(metric string, entries []catalogEntry) []byte {
	var signatures symbols.Table
	var byShape [][]labelRow
	var last catalogEntry
	var code uint32
	for _, e := range entries {
		if e.row.shape != last.row.shape || e.lanes != last.lanes {
			code, last = signatures.Intern(string(rune(e.lanes))+e.row.shape.signature[1:]), e
		}
		if int(code) == len(byShape) {
			byShape = append(byShape, nil)
		}
		byShape[code] = append(byShape[code], e.row)
	}
	if len(metric) <= rowkey.MaxField {
		metric = "" // The row key holds it whole.
	}
	data := appendString(nil, metric)
	var dictionary symbols.Table
	for code, rows := range byShape {
		data = binary.AppendUvarint(appendString(data, signatures.Text(uint32(code))), uint64(len(rows)))
		for column := 1; column < rows[0].shape.stride(); column++ {
			data = appendColumn(data, &dictionary, rows, column)
		}
	}
	return data
}

func appendColumn(data []byte, dictionary *symbols.Table, rows []labelRow, column int) []byte {
	above := ""
	for _, row := range rows {
		value, known := row.value(column), dictionary.Len()
		if value == above {
			data = append(data, sameAsAbove)
		} else if code := dictionary.Intern(value); int(code) == known {
			data = appendString(append(data, newValue), value)
		} else {
			data = binary.AppendUvarint(data, uint64(code)+firstCode)
		}
		above = value
	}
	return data
}

func decodeCatalog(tenant, metric string, data []byte) (*catalog, error) {
	c := &catalog{labelTable: labelTable{tenant: tenant, metric: metric}}
	d := encoding.Decbuf{B: data}
	if d.Len() > 0 {
		d.UvarintBytes()
	}
	for d.Len() > 0 && d.Err() == nil {
		s, err := c.addShape(d.UvarintBytes())
		if err != nil {
			return nil, err
		}
		rows, stride := d.Uvarint64(), s.stride()
		if rows > 1 && rows > uint64(d.Len()/max(1, len(s.names))) {
			return nil, corrupt("the catalog", errMalformedValue)
		}
		s.cells = make([]uint32, int(rows)*stride)
		for start := 0; start < len(s.cells); start += stride {
			s.cells[start] = uint32(c.size)
			c.size++
		}
		for column := 1; column < stride; column++ {
			c.decodeColumn(&d, s.cells, column, stride)
		}
		s.findRuns()
	}
	if d.Err() != nil {
		return nil, corrupt("the catalog", d.Err())
	}
	return c, nil
}

func (c *catalog) decodeColumn(d *encoding.Decbuf, cells []uint32, column, stride int) {
	for at := column; at < len(cells) && d.Err() == nil; at += stride {
		switch code := d.Uvarint64(); {
		case code == sameAsAbove && at > column:
			cells[at] = cells[at-stride]
		case code == newValue:
			value := d.UvarintBytes()
			cells[at] = c.symbols.Intern(unsafe.String(unsafe.SliceData(value), len(value)))
		case code >= firstCode && code-firstCode < uint64(c.symbols.Len()):
			cells[at] = uint32(code - firstCode)
		default:
			d.E = errMalformedValue
		}
	}
}

// supersedes reports whether a series' newer shape should describe it in place of an older one.
func supersedes(newer, older *shape) bool {
	if newer.traits.Delta != older.traits.Delta {
		return newer.traits.Delta
	}
	return !isBlankSignature(newer.signature)
}

// uniteEntries merges sorted entries into others, and reports whether that changed anything.
func uniteEntries(older, newer []catalogEntry) (united []catalogEntry, changed bool) {
	united = make([]catalogEntry, 0, max(len(older), len(newer)))
	for _, e := range newer {
		for len(older) > 0 && older[0].key <= e.key {
			united, older = append(united, older[0]), older[1:]
		}
		if len(united) == 0 || united[len(united)-1].key != e.key {
			united, changed = append(united, e), true
			continue
		}
		known := &united[len(united)-1]
		if lanes := known.lanes.with(e.lanes); lanes != known.lanes {
			known.lanes, changed = lanes, true
		}
		if e.row.shape.signature[1:] != known.row.shape.signature[1:] && supersedes(e.row.shape, known.row.shape) {
			known.row, changed = e.row, true
		}
	}
	return append(united, older...), changed
}

func catalogKey(bucket int, day rowkey.Day, tenant, metric string) []byte {
	return rowkey.AppendMetric(rowkey.AppendDay(make([]byte, 0, 8+len(tenant)+len(metric)), bucket, day), tenant, metric)
}

// scanCatalog visits whole rows: a large catalog is cut into cells of maxCellBytes. It ends with a
// shorter one; any after that were written late by a former holder of the bucket.
func (s *Store) scanCatalog(ctx context.Context, ranges []table.Range, visit func(key, data []byte) error) error {
	var data []byte
	var ended bool
	err := scanRows(ctx, s.tables.catalog, ranges, func(cell *table.Cell) error {
		if !ended {
			data, ended = append(data, cell.Value...), len(cell.Value) < maxCellBytes
		}
		return nil
	}, func(key []byte) error {
		err := visit(key, data)
		data, ended = data[:0], false
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the catalog: %w", err)
	}
	return nil
}

// metricOfCatalog returns the name of the metric that a catalog row lists.
func metricOfCatalog(key, data []byte) (string, error) {
	d := encoding.Decbuf{B: data}
	if long := d.UvarintStr(); long != "" {
		return long, nil
	}
	_, rest, _ := rowkey.CutField(key[rowkey.DayPrefixSize:])
	metric, _, ok := rowkey.CutField(rest)
	if !ok {
		return "", corrupt("the catalog", rowkey.ErrMalformed)
	}
	return metric, nil
}

// editCatalogs passes the entries of a metric's catalog on each of the sorted days to edit, and
// queues those that it changed. The caller holds the bucket's maintenance lock.
func (s *Store) editCatalogs(ctx context.Context, out *catalogWriter, b *bucket, tenant, metric string, days []rowkey.Day,
	edit func(day rowkey.Day, c *catalog) (entries []catalogEntry, changed bool, err error),
) error {
	known, c, decoded := s.directory.days(tenant), &catalog{}, []byte(nil)
	for days := range slices.Chunk(days, daysPerLoad) {
		// On a day that the directory lacks there is at most what an unfinished flush wrote,
		// and that flush is the one now writing it again.
		var ranges []table.Range
		for _, day := range days {
			if at, found := findDay(known, day); found && known[at].buckets[b.number].versions > 0 {
				ranges = append(ranges, table.RowRange(catalogKey(b.number, day, tenant, metric)))
			}
		}
		stored := map[rowkey.Day][]byte{}
		err := s.scanCatalog(ctx, ranges, func(key, data []byte) error {
			_, day := rowkey.SplitDay(key)
			stored[day] = slices.Clone(data)
			return nil
		})
		if err != nil {
			return err
		}
		for _, day := range days {
			if data := stored[day]; !bytes.Equal(data, decoded) {
				if c, err = decodeCatalog(tenant, metric, data); err != nil {
					return err
				}
				decoded = data
			}
			c.index(s.layout)
			entries, changed, err := edit(day, c)
			if err == nil && changed {
				err = out.replace(ctx, cacheKey{tenant: tenant, metric: metric, day: day}, catalogKey(b.number, day, tenant, metric), len(stored[day]), entries)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// catalogWriter batches changes to the catalog, and keeps the cache in step.
type catalogWriter struct {
	batch rowBatch
	cache *catalogCache
	stale []cacheKey
	// entries were encoded last, as data. In a backfill the next day mostly has the same.
	entries []catalogEntry
	data    []byte
}

func (s *Store) newCatalogWriter() *catalogWriter {
	return &catalogWriter{batch: rowBatch{table: s.tables.catalog}, cache: &s.catalogs}
}

func (w *catalogWriter) replace(ctx context.Context, which cacheKey, key []byte, oldSize int, entries []catalogEntry) error {
	var data []byte
	if len(entries) > 0 {
		if !slices.Equal(entries, w.entries) {
			w.entries, w.data = entries, encodeCatalog(which.metric, entries)
		}
		data = w.data
	}
	w.batch.startRow(key)
	for part := 0; part*maxCellBytes <= max(len(data), oldSize); part++ {
		if start := part * maxCellBytes; start <= len(data) && len(data) > 0 {
			w.batch.set(catalogFamily, plainLane, part, 0, data[start:min(start+maxCellBytes, len(data))])
		} else {
			w.batch.remove(catalogFamily, plainLane, part, 0)
		}
	}
	if w.stale = append(w.stale, which); w.batch.full() {
		return w.flush(ctx)
	}
	return nil
}

func (w *catalogWriter) flush(ctx context.Context) error {
	err := w.batch.flush(ctx)
	w.cache.invalidate(w.stale) // Even a failed write may have changed rows.
	w.stale = w.stale[:0]
	return err
}
