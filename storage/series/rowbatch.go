package series

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

const (
	batchBytes = 4 << 20
	// Rows of many days, gathered series by series, are scattered over the whole table. Each batch
	// of them has to be compacted with all the others, so such batches are made larger.
	scatteredBytes = 64 << 20
	scatteredRun   = 8
)

// rowBatch gathers row mutations, copying their bytes, and applies them in key order.
type rowBatch struct {
	table     table.Table
	data      []byte
	rows      []batchRow
	mutations []batchMutation
	// run counts the rising keys at the end, each on a later day than the one before.
	run       int
	scattered bool

	applied  []table.RowMutation
	expanded []table.Mutation
}

// span is a stretch of a buffer that may still move as it grows.
type span struct{ start, end int }

func (s span) of(data []byte) []byte { return data[s.start:s.end:s.end] }

type batchRow struct {
	key, mutations span
}

type batchMutation struct {
	op               table.Op
	family           string
	version          int64
	qualifier, value span
}

func (b *rowBatch) hold(data []byte) span {
	b.data = append(withRoom(b.data, len(data)+16), data...)
	return span{len(b.data) - len(data), len(b.data)}
}

// withRoom doubles a full slice; append would copy a large one many times over.
func withRoom[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return slices.Grow(s, max(n, len(s)))
}

// startRow names the row of the mutations that follow.
func (b *rowBatch) startRow(key []byte) {
	if n := len(b.rows); n > 0 && !b.scattered {
		if last := b.rows[n-1].key.of(b.data); bytes.Compare(last[:rowkey.DayPrefixSize], key[:rowkey.DayPrefixSize]) < 0 {
			b.run++
		} else {
			b.run, b.scattered = 0, b.run >= scatteredRun && bytes.Compare(last, key) > 0
		}
	}
	b.rows = append(withRoom(b.rows, 1), batchRow{key: b.hold(key), mutations: span{len(b.mutations), len(b.mutations)}})
}

func (b *rowBatch) endsWith(key []byte) bool {
	return len(b.rows) > 0 && bytes.Equal(b.rows[len(b.rows)-1].key.of(b.data), key)
}

func (b *rowBatch) set(family string, l lane, part int, version int64, value []byte) {
	b.add(batchMutation{op: table.SetCell, family: family, version: version, value: b.hold(value)}, l, part)
}

func (b *rowBatch) remove(family string, l lane, part int, version int64) {
	b.add(batchMutation{op: table.DeleteVersion, family: family, version: version}, l, part)
}

func (b *rowBatch) add(m batchMutation, l lane, part int) {
	m.qualifier.start = len(b.data)
	b.data = l.appendQualifier(b.data, part)
	m.qualifier.end = len(b.data)
	b.mutations = append(withRoom(b.mutations, 1), m)
	b.rows[len(b.rows)-1].mutations.end++
}

// full counts each mutation's own weight, since many are far smaller than what describes them.
func (b *rowBatch) full() bool {
	weight := len(b.data) + 256*len(b.mutations)
	return weight >= scatteredBytes || weight >= batchBytes && !b.scattered
}

func (b *rowBatch) flush(ctx context.Context) error {
	defer func() {
		b.data, b.rows, b.mutations, b.run, b.scattered = b.data[:0], b.rows[:0], b.mutations[:0], 0, false
	}()
	byKey := func(x, y batchRow) int { return bytes.Compare(x.key.of(b.data), y.key.of(b.data)) }
	if !slices.IsSortedFunc(b.rows, byKey) {
		slices.SortFunc(b.rows, func(x, y batchRow) int { return cmp.Or(byKey(x, y), x.key.start-y.key.start) })
	}
	for rows := b.rows; len(rows) > 0; {
		if rows = b.expand(rows); len(b.applied) == 0 {
			continue
		}
		if err := b.table.Apply(ctx, b.applied); err != nil {
			return fmt.Errorf("writing %d rows: %w", len(b.applied), err)
		}
	}
	return nil
}

// maxApplied keeps a call well under Cloud Bigtable's 100,000 mutations.
const maxApplied = 50_000

// expand fills applied from the sorted rows, joining those with one key, and returns the rest.
func (b *rowBatch) expand(rows []batchRow) (rest []batchRow) {
	b.applied, b.expanded = b.applied[:0], b.expanded[:0]
	for size := 0; len(rows) > 0 && size < 2*batchBytes && len(b.expanded) < maxApplied; {
		key, first := rows[0].key.of(b.data), len(b.expanded)
		for ; len(rows) > 0 && bytes.Equal(rows[0].key.of(b.data), key); rows = rows[1:] {
			for _, m := range b.mutations[rows[0].mutations.start:rows[0].mutations.end] {
				size += len(key) + m.value.end - m.value.start
				b.expanded = append(b.expanded, table.Mutation{
					Op: m.op, Family: m.family, Qualifier: m.qualifier.of(b.data), Version: m.version, Value: m.value.of(b.data),
				})
			}
		}
		if len(b.expanded) > first {
			b.applied = append(b.applied, table.RowMutation{Key: key, Mutations: b.expanded[first:]})
		}
	}
	return rows
}

// scanRows reads rows once, passing their cells to collect, and calls finish after each row's last.
func scanRows(ctx context.Context, from table.Table, ranges []table.Range, collect func(*table.Cell) error, finish func(key []byte) error) error {
	var key []byte
	err := from.Scan(ctx, table.Scan{Ranges: ranges, Background: true}, func(row []byte, cell *table.Cell) error {
		if !bytes.Equal(row, key) {
			if len(key) > 0 {
				if err := finish(key); err != nil {
					return err
				}
			}
			key = append(key[:0], row...)
		}
		return collect(cell)
	})
	if err != nil || len(key) == 0 {
		return err
	}
	return finish(key)
}

// cellWriter encodes one lane's points for one day into the cells of the batch's current row.
type cellWriter struct {
	rowBatch
	encoder codec.Encoder
	value   []byte
}

// maxChunkSamples keeps a chunk of floats within a cell whatever its values.
const maxChunkSamples = 40_000

// putSamples returns the number of cells that the samples took.
func (w *cellWriter) putSamples(l lane, version int64, samples *codec.Samples) (parts int) {
	for start, n := 0, maxChunkSamples; start < samples.Len(); {
		n = min(n, samples.Len()-start)
		part := samples.Slice(start, start+n)
		if w.value = w.encoder.AppendChunk(w.value[:0], &part); len(w.value) > maxCellBytes && n > 1 {
			n /= 2
			continue
		}
		w.set(chunkFamily, l, parts, version, w.value)
		start, parts = start+n, parts+1
	}
	return parts
}

// putExemplars returns the number of cells that the exemplars took.
func (w *cellWriter) putExemplars(l lane, version int64, exemplars []exemplar.Exemplar) (parts int) {
	w.value = w.value[:0]
	for i, e := range exemplars {
		if w.value = codec.AppendExemplar(w.value, e); len(w.value) >= maxCellBytes || i == len(exemplars)-1 {
			w.set(exemplarFamily, l, parts, version, w.value)
			w.value, parts = w.value[:0], parts+1
		}
	}
	return parts
}
