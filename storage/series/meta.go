package series

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// The first byte of a row in the meta table says what it holds.
const (
	clockRow    = 'c'
	epochRow    = 'e'
	layoutRow   = 'l'
	metadataRow = 'm'
	rollupRow   = 'r'
	stateRow    = 's'
	writerRow   = 'w'
)

// In the buckets table it is the second byte. Those rows have one writer, which need not race for them.
const (
	dayRow        = 'd'
	checkpointRow = 'k'
	deletionRow   = 'x'
)

var errMalformedValue = errors.New("malformed value")

func metaKey(kind byte, fields ...string) []byte {
	key := []byte{kind}
	for _, field := range fields {
		key = rowkey.AppendField(key, field)
	}
	return key
}

func bucketKey(kind byte, bucket int) []byte { return []byte{byte(bucket), kind} }

// bucketRanges returns the buckets' rows of one kind.
func bucketRanges(kind byte, buckets rowkey.BucketSet) (ranges []table.Range) {
	for bucket := range buckets.All() {
		ranges = append(ranges, table.PrefixRange(bucketKey(kind, bucket)))
	}
	return ranges
}

// metaCell replaces a cell, or removes it if the value is nil.
func metaCell(qualifier, value []byte) table.Mutation {
	m := table.Mutation{Family: metaFamily, Qualifier: qualifier, Value: value}
	if value == nil {
		m.Op = table.DeleteVersion
	}
	return m
}

func metaChange(key, qualifier, value []byte) table.RowMutation {
	return table.RowMutation{Key: key, Mutations: []table.Mutation{metaCell(qualifier, value)}}
}

// metaRows gathers changes by row, since an engine may apply a batch's entries in any order.
type metaRows struct {
	list   []table.RowMutation
	places map[string]int
}

func (r *metaRows) add(key, qualifier, value []byte) {
	if at, found := r.places[string(key)]; found {
		r.list[at].Mutations = append(r.list[at].Mutations, metaCell(qualifier, value))
		return
	}
	if r.places == nil {
		r.places = map[string]int{}
	}
	r.places[string(key)], r.list = len(r.list), append(r.list, metaChange(key, qualifier, value))
}

func (s *Store) putMeta(ctx context.Context, key, value []byte) error {
	return changeMeta(ctx, s.tables.meta, metaChange(key, nil, value))
}

func changeMeta(ctx context.Context, meta table.Table, rows ...table.RowMutation) error {
	if err := meta.Apply(ctx, rows); err != nil {
		return fmt.Errorf("writing the store's state: %w", err)
	}
	return nil
}

// getMeta returns the value of a row that has one cell, or nil.
func (s *Store) getMeta(ctx context.Context, key []byte) (value []byte, err error) {
	err = scanMeta(ctx, s.tables.meta, []table.Range{table.RowRange(key)}, func(_ []byte, cell *table.Cell) error {
		value = bytes.Clone(cell.Value)
		return nil
	})
	return value, err
}

func scanMeta(ctx context.Context, meta table.Table, rows []table.Range, visit func(row []byte, cell *table.Cell) error) error {
	if err := meta.Scan(ctx, table.Scan{Ranges: rows}, visit); err != nil {
		return fmt.Errorf("reading the store's state: %w", err)
	}
	return nil
}

// getNumber returns the number in a row, or zero if there is no such row.
func (s *Store) getNumber(ctx context.Context, kind byte) (uint64, error) {
	value, err := s.getMeta(ctx, metaKey(kind))
	if value == nil || err != nil {
		return 0, err
	}
	return parseNumber(value)
}

func parseNumber(value []byte) (uint64, error) {
	number, size := binary.Uvarint(value)
	if size <= 0 {
		return 0, corrupt("the store's state", errMalformedValue)
	}
	return number, nil
}

func (s *Store) loadCheckpoints(ctx context.Context, a *adoption) error {
	return scanMeta(ctx, s.tables.buckets, bucketRanges(checkpointRow, a.numbers), func(row []byte, cell *table.Cell) error {
		id, err := parseNumber(cell.Value)
		a.buckets[row[0]].checkpoint = generationID(id)
		return err
	})
}

func (s *Store) putCheckpoint(ctx context.Context, b *bucket, id generationID) error {
	err := changeMeta(ctx, s.tables.buckets, metaChange(bucketKey(checkpointRow, b.number), nil, binary.AppendUvarint(nil, uint64(id))))
	if err == nil {
		b.checkpoint = id
	}
	return err
}

// State returns a small durable value that a higher layer keeps in the store, or nil.
func (s *Store) State(ctx context.Context, key string) ([]byte, error) {
	return s.getMeta(ctx, metaKey(stateRow, key))
}

// SetState durably replaces such a value; nil removes it.
func (s *Store) SetState(ctx context.Context, key string, value []byte) error {
	return s.putMeta(ctx, metaKey(stateRow, key), value)
}
