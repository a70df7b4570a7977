package series

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// The store's tables. docs/format.md gives their rows field by field.
const (
	LogTable     = "log"
	SamplesTable = "samples"
	PacksTable   = "packs"
	CatalogTable = "catalog"
	TotalsTable  = "totals"
	BucketsTable = "buckets"
	MetaTable    = "meta"
	// Only a store with rollups has these.
	FineRollupsTable   = "rollups-5m"
	HourlyRollupsTable = "rollups-1h"
)

const (
	logFamily      = "l"
	chunkFamily    = "c"
	exemplarFamily = "e"
	catalogFamily  = "s"
	totalFamily    = "t"
	metaFamily     = "m"
)

// maxCellBytes is where a value is cut and goes on in another cell.
const maxCellBytes = 1 << 20

// formatVersion rises with any change that an older release could misread.
const formatVersion = 1

const defaultBuckets, defaultSharedBuckets = 16, 256

type tables struct {
	log, samples, packs, catalog, totals, buckets, meta table.Table
	// conditional is meta, for the rows that nodes race for.
	conditional table.Conditional
}

func (t *tables) all() []table.Table {
	return []table.Table{t.samples, t.packs, t.catalog, t.totals, t.buckets, t.meta, t.log}
}

// storedLayout is JSON, so that any release can tell that it is too new to read.
type storedLayout struct {
	Format   int      `json:"format"`
	Buckets  int      `json:"buckets"`
	Promoted []string `json:"promoted"`
	// Copying stands alone, and only until a copy has finished the store.
	Copying json.RawMessage `json:"copying,omitempty"`
}

// openTables checks the layout before it touches anything else.
func (s *Store) openTables(ctx context.Context, engine table.Engine, opts Options) (err error) {
	open := func(dst *table.Table, name string) {
		if err != nil {
			return
		}
		schema := schemaOf(name)
		if *dst, err = table.OpenOrCreate(ctx, engine, schema); err == nil && !schema.Log {
			*dst, err = s.guard(*dst)
		}
		if err != nil {
			err = fmt.Errorf("opening table %s: %w", schema.Name, err)
		}
	}
	if err = s.openMeta(ctx, engine); err == nil {
		err = s.settleLayout(ctx, opts)
	}
	open(&s.tables.log, LogTable)
	open(&s.tables.buckets, BucketsTable)
	open(&s.tables.catalog, CatalogTable)
	open(&s.tables.totals, TotalsTable)
	open(&s.tables.packs, PacksTable)
	open(&s.tables.samples, SamplesTable)
	if err == nil {
		err = s.settleRollups(ctx, opts.RollupRetention)
	}
	if s.rollups.retention > 0 {
		s.rollups.tables = make([]table.Table, tierCount)
	}
	for index := range s.rollups.tables {
		open(&s.rollups.tables[index], tierAt(index).table)
	}
	return err
}

func (s *Store) openMeta(ctx context.Context, engine table.Engine) (err error) {
	s.tables.meta, err = table.OpenOrCreate(ctx, engine, schemaOf(MetaTable))
	if err != nil {
		return fmt.Errorf("opening table %s: %w", MetaTable, err)
	}
	var ok bool
	if s.tables.conditional, ok = s.tables.meta.(table.Conditional); !ok {
		return errors.New("the engine has no conditional writes")
	}
	return nil
}

// CheckFormat fails if the engine holds a store that this release cannot read. It writes nothing.
func CheckFormat(ctx context.Context, engine table.Engine) error {
	meta, err := engine.OpenTable(ctx, MetaTable)
	if errors.Is(err, table.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return scanMeta(ctx, meta, []table.Range{table.RowRange(metaKey(layoutRow))}, func(_ []byte, cell *table.Cell) error {
		_, err := parseLayout(cell.Value)
		return err
	})
}

func parseLayout(value []byte) (stored storedLayout, err error) {
	// The fields of a newer format may have other types.
	if err := json.Unmarshal(value, &stored); err != nil && stored.Format <= formatVersion {
		return stored, corrupt("the store's layout", err)
	}
	if stored.Copying != nil {
		return stored, ErrHalfCopied
	}
	if stored.Format != formatVersion {
		return stored, fmt.Errorf("the store has format %d and this release reads format %d: run a newer Salar", stored.Format, formatVersion)
	}
	return stored, nil
}

func (s *Store) settleLayout(ctx context.Context, opts Options) error {
	value, err := s.getMeta(ctx, metaKey(layoutRow))
	if err == nil && value == nil {
		value, err = s.createLayout(ctx, opts)
	}
	if err != nil {
		return err
	}
	stored, err := parseLayout(value)
	switch {
	case err != nil:
		return err
	case opts.Buckets != 0 && opts.Buckets != stored.Buckets:
		return fmt.Errorf("the store was created with %d buckets and cannot change to %d: leave out --buckets, or start a new store", stored.Buckets, opts.Buckets)
	case opts.Promote != nil && !slices.Equal(opts.Promote, stored.Promoted):
		return fmt.Errorf("the store promotes %q and cannot change to %q: leave out --promote, or start a new store",
			strings.Join(stored.Promoted, ","), strings.Join(opts.Promote, ","))
	}
	s.layout = rowkey.Layout{Buckets: stored.Buckets, Promoted: stored.Promoted}
	return s.layout.Validate()
}

// createLayout returns the stored layout, which is another node's if that one came first.
func (s *Store) createLayout(ctx context.Context, opts Options) ([]byte, error) {
	layout := rowkey.Layout{Buckets: cmp.Or(opts.Buckets, defaultBuckets), Promoted: slices.Clone(opts.Promote)}
	if s.cluster != nil {
		layout.Buckets = cmp.Or(opts.Buckets, defaultSharedBuckets)
	}
	if opts.Promote == nil {
		layout.Promoted = []string{"job", "instance"}
	}
	if err := layout.Validate(); err != nil {
		return nil, err
	}
	value, err := json.Marshal(storedLayout{Format: formatVersion, Buckets: layout.Buckets, Promoted: layout.Promoted})
	if err != nil {
		return nil, err
	}
	if _, err := s.tables.conditional.CheckAndMutate(ctx, metaKey(layoutRow), table.PassAll{}, nil, []table.Mutation{metaCell(nil, value)}); err != nil {
		return nil, fmt.Errorf("storing the layout: %w", err)
	}
	return s.getMeta(ctx, metaKey(layoutRow))
}
