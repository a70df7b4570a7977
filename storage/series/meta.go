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
	clockRow      = 'c'
	dayRow        = 'd'
	epochRow      = 'e'
	checkpointRow = 'k'
	layoutRow     = 'l'
	metadataRow   = 'm'
	rollupRow     = 'r'
	stateRow      = 's'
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

// metaChange replaces a cell, or removes it if the value is nil.
func metaChange(key, qualifier, value []byte) table.RowMutation {
	m := table.Mutation{Family: metaFamily, Qualifier: qualifier, Value: value}
	if value == nil {
		m.Op = table.DeleteVersion
	}
	return table.RowMutation{Key: key, Mutations: []table.Mutation{m}}
}

func (s *Store) putMeta(ctx context.Context, key, qualifier, value []byte) error {
	return s.changeMeta(ctx, []table.RowMutation{metaChange(key, qualifier, value)})
}

func (s *Store) changeMeta(ctx context.Context, rows []table.RowMutation) error {
	if err := s.tables.meta.Apply(ctx, rows); err != nil {
		return fmt.Errorf("writing to the meta table: %w", err)
	}
	return nil
}

// getMeta returns the value of a row that has one cell, or nil.
func (s *Store) getMeta(ctx context.Context, key []byte) (value []byte, err error) {
	err = s.scanMeta(ctx, rowRange(key), func(_ []byte, cell *table.Cell) error {
		value = bytes.Clone(cell.Value)
		return nil
	})
	return value, err
}

func (s *Store) scanMeta(ctx context.Context, rows table.Range, visit func(row []byte, cell *table.Cell) error) error {
	if err := s.tables.meta.Scan(ctx, table.Scan{Ranges: []table.Range{rows}}, visit); err != nil {
		return fmt.Errorf("reading the meta table: %w", err)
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
		return 0, corrupt("the meta table", errMalformedValue)
	}
	return number, nil
}

// beginEpoch makes every generation from now on newer than any before.
func (s *Store) beginEpoch(ctx context.Context) error {
	epoch, err := s.getNumber(ctx, epochRow)
	if err != nil {
		return err
	}
	s.lastGeneration = generationID(epoch << epochShift)
	return s.putMeta(ctx, metaKey(epochRow), nil, binary.AppendUvarint(nil, epoch+1))
}

func (s *Store) loadCheckpoints(ctx context.Context) error {
	return s.scanMeta(ctx, rowRange(metaKey(checkpointRow)), func(_ []byte, cell *table.Cell) error {
		if len(cell.Qualifier) != 1 || int(cell.Qualifier[0]) >= len(s.buckets) {
			return corrupt("a checkpoint", errMalformedValue)
		}
		id, err := parseNumber(cell.Value)
		s.buckets[cell.Qualifier[0]].checkpoint = generationID(id)
		return err
	})
}

func (s *Store) putCheckpoint(ctx context.Context, b *bucket, id generationID) error {
	err := s.putMeta(ctx, metaKey(checkpointRow), []byte{byte(b.number)}, binary.AppendUvarint(nil, uint64(id)))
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
	return s.putMeta(ctx, metaKey(stateRow, key), nil, value)
}
