package tablet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/storage/table"
)

// ingestBytes is the size from which a sorted batch becomes files at once, skipping the WAL, the
// memtable and the flush. Smaller ones would not repay the extra syncs.
const ingestBytes = 512 << 10

// ingest writes a file for each locality group and adds them to the store in one step.
// The rows rise strictly and hold only SetCell and DeleteVersion.
func (t *Table) ingest(ctx context.Context, l *layout, rows []table.RowMutation) (err error) {
	s := t.store()
	if err := s.health(); err != nil {
		return err
	}
	var paths []string
	defer func() {
		for _, path := range paths {
			err = errors.Join(err, s.disk.discard(path))
		}
	}()
	for _, g := range l.groups {
		if !l.touches(g, rows) {
			continue
		}
		path := s.disk.PathJoin(t.engine.path(stagingDir), strconv.FormatUint(s.staged.Add(1), 10))
		paths = append(paths, path)
		if err := s.writeFile(path, l, g, rows); err != nil {
			return err
		}
	}
	return s.write(func() error { return s.db.Ingest(ctx, paths) })
}

func (l *layout) touches(g group, rows []table.RowMutation) bool {
	return slices.ContainsFunc(rows, func(row table.RowMutation) bool {
		return slices.ContainsFunc(row.Mutations, func(m table.Mutation) bool { return l.family(m.Family).group == g })
	})
}

func (s *store) writeFile(path string, l *layout, g group, rows []table.RowMutation) error {
	options, err := s.fileOptions(g, table.Range{Start: rows[0].Key, End: table.Successor(rows[len(rows)-1].Key)})
	if err != nil {
		return err
	}
	file, err := s.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	var key []byte
	var ordered []*table.Mutation
	for i := range rows {
		ordered = inKeyOrder(ordered[:0], rows[i].Mutations)
		for _, m := range ordered {
			f := l.family(m.Family)
			if f.group != g {
				continue
			}
			if key = f.appendKey(key[:0], rows[i].Key, m); m.Op == table.SetCell {
				err = w.Set(key, m.Value)
			} else {
				err = w.Delete(key)
			}
			if err != nil {
				return errors.Join(err, w.Close())
			}
		}
	}
	return w.Close()
}

// fileOptions compress a file in full only if it will go straight to the bottom level. One that
// lands on top of other data is soon rewritten.
func (s *store) fileOptions(g group, rows table.Range) (sstable.WriterOptions, error) {
	span := g.span(rows)
	beneath, err := s.db.EstimateDiskUsage(span.Start, span.End)
	level := 0
	// A neighbour's last block can count as overlap.
	if beneath <= 2*uint64(s.options.Levels[bottomLevel].BlockSize) && g&groupFast == 0 {
		level = bottomLevel
	}
	options := s.options.MakeWriterOptions(level, s.db.TableFormat())
	options.WritingToLowestLevel = false
	options.DisableValueBlocks = true
	if g&groupBloom == 0 {
		options.FilterPolicy = nil
	}
	return options, err
}

// inKeyOrder appends the last mutation of each cell, in the order of their keys.
func inKeyOrder(dst []*table.Mutation, mutations []table.Mutation) []*table.Mutation {
	for i := range mutations {
		dst = append(dst, &mutations[i])
	}
	rising := true
	for i := 1; i < len(dst) && rising; i++ {
		rising = compareCells(dst[i-1], dst[i]) < 0
	}
	if rising {
		return dst
	}
	slices.Reverse(dst)
	slices.SortStableFunc(dst, compareCells)
	return slices.CompactFunc(dst, func(a, b *table.Mutation) bool { return compareCells(a, b) == 0 })
}

func compareCells(a, b *table.Mutation) int {
	return cmp.Or(strings.Compare(a.Family, b.Family), bytes.Compare(a.Qualifier, b.Qualifier), cmp.Compare(b.Version, a.Version))
}
