package storecopy

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// Source is a whole store in this release's format. It is only read, and nothing else may use it.
type Source struct {
	Layout      rowkey.Layout
	layoutValue []byte
	tables      []pair
	// fingerprint tells this store from others, and from itself after it has run again.
	fingerprint string
}

// OpenSource finds the store that an engine holds.
func OpenSource(ctx context.Context, engine table.Engine) (s *Source, err error) {
	s = &Source{}
	if s.tables, err = openExisting(ctx, engine); err != nil {
		return nil, err
	}
	if len(s.tables) > 0 && s.tables[0].schema.Name == series.MetaTable {
		if s.layoutValue, err = readLayout(ctx, s.tables[0].from); err != nil {
			return nil, err
		}
	}
	if s.layoutValue == nil {
		return nil, errors.New("it holds no store")
	}
	if s.Layout, err = series.ParseLayout(s.layoutValue); err != nil {
		return nil, err
	}
	s.fingerprint, err = s.takeFingerprint(ctx)
	return s, err
}

// openExisting returns those of a store's tables that the engine has, each as a pair's from.
func openExisting(ctx context.Context, engine table.Engine) (tables []pair, err error) {
	for _, schema := range series.Schemas() {
		t, err := engine.OpenTable(ctx, schema.Name)
		if errors.Is(err, table.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		tables = append(tables, pair{schema: schema, from: t})
	}
	return tables, nil
}

// readLayout returns the value of the layout row, or nil.
func readLayout(ctx context.Context, meta table.Table) (value []byte, err error) {
	err = meta.Scan(ctx, table.Scan{Ranges: []table.Range{table.RowRange(series.LayoutRow(nil).Key)}}, func(_ []byte, cell *table.Cell) error {
		value = bytes.Clone(cell.Value)
		return nil
	})
	return value, err
}

// takeFingerprint hashes the meta table, whose epoch rises whenever the store runs, and the log,
// which may be all that sets one young store apart from another.
func (s *Source) takeFingerprint(ctx context.Context) (string, error) {
	hash := xxh3.New()
	var length []byte
	add := func(parts ...[]byte) {
		for _, part := range parts {
			length = binary.AppendUvarint(length[:0], uint64(len(part)))
			_, _ = hash.Write(length)
			_, _ = hash.Write(part)
		}
	}
	add(s.layoutValue)
	for _, t := range s.tables {
		if t.schema.Name != series.MetaTable && t.schema.Name != series.LogTable {
			continue
		}
		err := scanFrom(ctx, t.from, t.schema, nil, func(row []byte, cell *table.Cell) error {
			add(row, cell.Qualifier, table.EncodeInt(cell.Version), cell.Value)
			return nil
		})
		if err != nil {
			return "", fmt.Errorf("reading the table %s: %w", t.schema.Name, err)
		}
	}
	return fmt.Sprintf("%x", hash.Sum128().Bytes()), nil
}
