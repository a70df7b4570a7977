package tablet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/salar/salar/storage/table"
)

const (
	// checkEvery is how many cells a scan reads between looks at its context.
	checkEvery = 1024
	// stepsBeforeSeek is how many cells a scan steps over before it pays for a seek.
	stepsBeforeSeek = 4
)

// scanner is the state of one Scan.
type scanner struct {
	cursor
	ctx    context.Context
	engine *Engine
	judge  judge
	meter  meter
	bloom  bool
	visit  func(row []byte, cell *table.Cell) error
	cell   table.Cell
	cells  int

	// The rest serves scans that work a row at a time.
	filter *table.Evaluator
	// columns is a range that every cell must be in to pass the filter, or nil.
	columns *table.ColumnRange
	row     []byte
	// atRow says whether the cursor is on the first cell of row.
	atRow bool
	// visited says whether any cell of row passed the filter; left counts down to the scan's limit.
	visited bool
	left    int64
	seen    table.Count
	// widest is the most cells that any pass over row has read.
	widest int64
}

// Scan implements table.Table. It sees the whole table at one instant.
func (t *Table) Scan(ctx context.Context, scan table.Scan, visit func(row []byte, cell *table.Cell) error) error {
	return t.call(ctx, func(l *layout) (err error) {
		s := &scanner{ctx: ctx, engine: t.engine, meter: t.newMeter(readLoad), bloom: l.Bloom, visit: visit}
		if err := s.prepare(l, scan); err != nil || len(scan.Ranges) == 0 {
			return err
		}
		whole := table.Range{Start: scan.Ranges[0].Start, End: scan.Ranges[len(scan.Ranges)-1].End}
		if !whole.EndsAfter(whole.Start) {
			return nil
		}
		defer func() {
			s.meter.flush()
			if scan.Seen != nil {
				scan.Seen.Rows, scan.Seen.Cells = scan.Seen.Rows+s.seen.Rows, scan.Seen.Cells+s.seen.Cells
			}
			missed, closeErr := s.close()
			if !scan.Background && !t.isLog {
				t.engine.cache.missed(missed)
			}
			err = cmp.Or(err, s.err, closeErr)
		}()
		if err := s.open(t.store().db, whole); err != nil {
			return err
		}
		if err := s.run(scan); !errors.Is(err, table.ErrStopScan) {
			return err
		}
		return nil
	})
}

func (s *scanner) prepare(l *layout, scan table.Scan) (err error) {
	if err := l.ValidateScan(scan); err != nil {
		return err
	}
	s.groups, s.judge.families = l.groups, l.families
	if l.collects {
		s.judge.now = s.engine.opts.Now().UnixMicro()
	}
	if scan.Filter == nil && (scan.Reverse || scan.Limit > 0 || scan.Seen != nil) {
		scan.Filter = table.PassAll{}
	}
	if scan.Filter != nil {
		s.filter, err = table.NewEvaluator(scan.Filter, func(row []byte, cell *table.Cell) error {
			s.visited = true
			return s.visit(row, cell)
		})
		if err != nil {
			return err
		}
		s.columns, s.left = table.LeadingColumns(scan.Filter), scan.Limit
	}
	if len(scan.Families) > 0 || scan.Filter != nil && len(l.groups) > 1 {
		s.narrow(l, scan)
	}
	return nil
}

// narrow leaves out the families, and with them the locality groups, that the scan cannot return.
func (s *scanner) narrow(l *layout, scan table.Scan) {
	s.groups, s.judge.families = nil, nil
	passes := table.FamiliesPassed(scan.Filter)
	for _, f := range l.families {
		if (len(scan.Families) == 0 || slices.Contains(scan.Families, f.name)) && passes(f.name) {
			s.judge.families = append(s.judge.families, f)
			if !slices.Contains(s.groups, f.group) {
				s.groups = append(s.groups, f.group)
			}
		}
	}
}

func (s *scanner) run(scan table.Scan) error {
	if scan.Reverse {
		for _, r := range slices.Backward(scan.Ranges) {
			if err := s.rowsBackward(r); err != nil {
				return err
			}
		}
		return nil
	}
	read := s.cellsForward
	if s.filter != nil {
		read = s.rowsForward
	}
	// ordered says whether the cursor has passed nothing that a later range could hold.
	ordered := false
	for _, r := range scan.Ranges {
		switch {
		case s.bloom && s.columns == nil && r.IsRow():
			s.seekOnly(r.Start)
			ordered = false
		case ordered:
			s.advance(r.Start)
		default:
			s.seek(r.Start)
			ordered = true
		}
		if err := cmp.Or(read(r), s.err); err != nil {
			return err
		}
	}
	return nil
}

// advance moves forward to the first cell at or after a row.
func (s *scanner) advance(row []byte) {
	for steps := 0; s.key != nil && bytes.Compare(rowOf(s.key), row) < 0; steps++ {
		if steps == stepsBeforeSeek {
			s.seek(row)
			return
		}
		s.next()
	}
}

// cellsForward is the path of scans without a filter, and copies nothing.
func (s *scanner) cellsForward(r table.Range) error {
	for ; s.key != nil; s.next() {
		row, column, version := parseCell(s.key)
		if !r.EndsAfter(row) {
			break
		}
		live, err := s.load(row, column, version)
		if live {
			err = s.visit(row, &s.cell)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// load fills s.cell from the cursor, unless that cell is garbage or not asked for.
func (s *scanner) load(row, column []byte, version int64) (live bool, err error) {
	if s.cells++; s.cells%checkEvery == 0 {
		if err := cmp.Or(s.ctx.Err(), context.Cause(s.engine.open)); err != nil {
			return false, err
		}
	}
	f := s.judge.liveCell(s.key, column, version)
	if f == nil {
		return false, nil
	}
	value, err := s.top.ValueAndErr()
	s.cell.Family, s.cell.Qualifier, s.cell.Version, s.cell.Value = f.name, column[len(f.name)+1:], version, value
	s.meter.add(row, len(row)+len(value))
	return err == nil, err
}

func (s *scanner) rowsForward(r table.Range) error {
	replay := s.replay
	for s.key != nil && r.EndsAfter(rowOf(s.key)) {
		s.row, s.atRow = append(s.row[:0], rowOf(s.key)...), true
		if err := s.filterRow(replay); err != nil {
			return err
		}
		s.row = append(s.row, 0)
		s.advance(s.row)
	}
	return nil
}

func (s *scanner) rowsBackward(r table.Range) error {
	replay := s.replay
	for row := s.rowBefore(r.End); row != nil && r.Contains(row); row = s.rowBefore(s.row) {
		s.row, s.atRow = append(s.row[:0], row...), false
		if err := s.filterRow(replay); err != nil {
			return err
		}
	}
	return s.err
}

func (s *scanner) filterRow(replay func(func(*table.Cell) error) error) error {
	s.visited, s.widest = false, 0
	err := s.filter.Row(s.row, replay)
	s.seen.Rows, s.seen.Cells = s.seen.Rows+min(s.widest, 1), s.seen.Cells+s.widest
	if err == nil && s.visited {
		if s.left--; s.left == 0 {
			return table.ErrStopScan
		}
	}
	return err
}

// replay passes the live cells of s.row to each.
func (s *scanner) replay(each func(*table.Cell) error) error {
	if s.columns != nil {
		s.seekColumn(s.row, s.columns.Family, s.columns.Qualifiers.Start)
	} else if !s.atRow {
		s.seek(s.row)
	}
	s.atRow, s.judge.column = false, s.judge.column[:0]
	for cells := int64(0); s.key != nil; s.next() {
		row, column, version := parseCell(s.key)
		if !bytes.Equal(row, s.row) {
			break
		}
		live, err := s.load(row, column, version)
		if live && s.columns != nil && !s.columns.Contains(&s.cell) {
			break
		} else if live {
			cells++
			s.widest = max(s.widest, cells)
			err = each(&s.cell)
		}
		if err != nil {
			return err
		}
	}
	return s.err
}
