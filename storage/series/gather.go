package series

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series/internal/stream"
	"github.com/salar/salar/storage/table"
)

// reader reads one part of a selection at a time, in reused memory. Rows lie day by day, while
// a caller wants series by series, so it first gathers the part's pieces, still compressed.
type reader struct {
	selection *Selection
	part      part
	wanted    []wantedSeries

	ranges, packRanges []table.Range
	// packsFrom is where the first packed day starts. A pack may still hold earlier, expired days.
	packsFrom int64
	keys      []byte

	pieces  []piece
	cells   []byte
	streams []stream.Snapshot
	// warmed counts the streams that are in the processor's cache, or that will be read only in part.
	warmed int

	decoder codec.Decoder
	head    stream.Reader
	sorter  sorter
	samples codec.Samples
	// Further columns, for series with several lanes.
	lane, joined codec.Samples
	visited      codec.Samples

	keyArena keyArena
	labels   []labels.Label
	builder  labels.ScratchBuilder
}

type wantedSeries struct {
	*selected
	number int
	// prefix is the tenant and the metric, as its keys have them.
	prefix []byte
	// The times to read, which for deltas and replicas reach beyond the query's.
	mint, maxt int64
	// Its pieces are a list, oldest write first, and count from one.
	first, last int32
	// lastPack ends the packs, which come before all else.
	lastPack int32
}

// compare orders the series against a row key from its tenant on. One without rows comes first.
func (w *wantedSeries) compare(key []byte) int {
	if w.key == "" {
		return -1
	}
	split := min(len(w.prefix), len(key))
	if order := bytes.Compare(w.prefix, key[:split]); order != 0 {
		return order
	}
	return strings.Compare(w.key, unsafe.String(unsafe.SliceData(key[split:]), len(key)-split))
}

func (w *wantedSeries) metric() string { return w.row.shape.table.metric }

// piece is a cell or a stream: some of one lane's points.
type piece struct {
	lane    lane
	version int64
	cell    span
	packed  bool
	stream  int32 // counting from one; zero for a cell
	next    int32
}

const maxPooledCellBytes = 16 << 20

func (s *Store) newReader() *reader {
	if r, ok := s.readers.Get().(*reader); ok {
		return r
	}
	return &reader{}
}

func (s *Store) releaseReader(r *reader) {
	r.selection = nil
	clear(r.wanted)
	clear(r.streams)
	if cap(r.cells)+16*cap(r.samples.T) <= maxPooledCellBytes {
		s.readers.Put(r)
	}
}

// gather collects the pieces, in one family, of the part's series that keep accepts.
func (r *reader) gather(ctx context.Context, s *Selection, p part, keep func(int) bool, family string) error {
	b, tables := s.store.buckets[p.bucket], &s.store.tables
	// Samples reach a pack before they leave their rows, so rows are read first. If packing
	// began after the plan was made, the plan may lack the pack.
	for moves, again := b.moves.Load(), true; again; moves, again = b.moves.Load(), moves != b.moves.Load() {
		r.plan(s, p, keep)
		r.pieces, r.cells, r.streams = r.pieces[:0], r.cells[:0], r.streams[:0]
		err := r.gatherCells(ctx, tables.samples, r.ranges, family, false)
		if err == nil && family == chunkFamily {
			err = r.gatherCells(ctx, tables.packs, r.packRanges, family, true)
		}
		if err != nil {
			return fmt.Errorf("reading rows: %w", err)
		}
	}
	r.gatherStreams()
	if !slices.IsSortedFunc(r.wanted, byNumber) {
		slices.SortFunc(r.wanted, byNumber)
	}
	return cmp.Or(ctx.Err(), s.tenure.stillHas(b))
}

func byNumber(a, b wantedSeries) int { return a.number - b.number }

func (r *reader) gatherCells(ctx context.Context, from table.Table, ranges []table.Range, family string, packs bool) error {
	if len(ranges) == 0 {
		return nil
	}
	var (
		rows, size int64
		day        rowkey.Day
		at         int             // the first wanted series whose row is not behind us
		owner      *wantedSeries   // of the row at hand
		rowStart   = len(r.pieces) // its first piece
	)
	scan := table.Scan{Ranges: ranges, Families: []string{family}}
	err := from.Scan(ctx, scan, func(row []byte, cell *table.Cell) error {
		size += int64(len(cell.Value))
		_, rowDay := rowkey.SplitDay(row)
		if key := row[rowkey.DayPrefixSize:]; owner == nil || rowDay != day || owner.compare(key) != 0 {
			r.link(owner, rowStart)
			if owner, rowStart = nil, len(r.pieces); rowDay != day {
				day, at = rowDay, 0
			}
			order := -1
			for ; at < len(r.wanted); at++ {
				if order = r.wanted[at].compare(key); order >= 0 {
					break
				}
			}
			if rows++; order != 0 {
				return nil
			}
			owner = &r.wanted[at]
			at++
		}
		if family == chunkFamily {
			mint, maxt, err := codec.Bounds(cell.Value)
			if err != nil {
				return corrupt(fmt.Sprintf("row %q", row), err)
			}
			if maxt < owner.mint || mint > owner.maxt {
				return nil
			}
		}
		r.cells = append(r.cells, cell.Value...)
		l, _ := splitQualifier(cell.Qualifier)
		r.pieces = append(r.pieces, piece{lane: l, packed: packs, version: cell.Version, cell: span{len(r.cells) - len(cell.Value), len(r.cells)}})
		return nil
	})
	r.link(owner, rowStart)
	r.selection.rowsRead.Add(rows)
	r.selection.bytesRead.Add(size)
	return err
}

// link puts the pieces from start on in a series' list, oldest version first.
func (r *reader) link(w *wantedSeries, start int) {
	if fresh := r.pieces[start:]; len(fresh) > 1 {
		slices.SortStableFunc(fresh, func(a, b piece) int { return int(min(max(a.version-b.version, -1), 1)) })
	}
	for at := int32(start) + 1; int(at) <= len(r.pieces); at++ {
		p, after := &r.pieces[at-1], w.last
		if p.packed {
			after, w.lastPack = w.lastPack, at
		}
		link := &w.first
		if after != 0 {
			link = &r.pieces[after-1].next
		}
		if p.next, *link = *link, at; p.next == 0 {
			w.last = at
		}
	}
}

func (r *reader) gatherStreams() {
	if len(r.selection.heads) == 0 {
		return
	}
	b := r.selection.store.buckets[r.part.bucket]
	b.mu.RLock()
	defer b.mu.RUnlock()
	readsMuch := false
	for i := range r.wanted {
		start := len(r.pieces)
		for at := r.wanted[i].head; at != 0; {
			head := &r.selection.heads[at-1]
			for _, g := range head.view.generations {
				if state := g.streams.Get(head.series); !state.Empty() {
					r.streams = append(r.streams, stream.Snapshot{Stream: state, Blocks: g.streams.Blocks()})
					readsMuch = readsMuch || g.maxTime-r.wanted[i].mint >= (g.maxTime-g.minTime)/4
					r.pieces = append(r.pieces, piece{lane: head.lane, version: g.id.version(), stream: int32(len(r.streams))})
				}
			}
			at = head.next
		}
		r.link(&r.wanted[i], start)
	}
	if r.warmed = 0; !readsMuch {
		r.warmed = len(r.streams)
	}
}

// streamOf returns a piece's stream, and warms the next few if it is the first of them.
func (r *reader) streamOf(p *piece) *stream.Snapshot {
	at := int(p.stream) - 1
	if at >= r.warmed {
		r.warmed = min(at+stream.MaxWarmed, len(r.streams))
		stream.Warm(r.streams[at:r.warmed])
	}
	return &r.streams[at]
}

// eachPiece yields a series' pieces, oldest write first.
func (r *reader) eachPiece(w *wantedSeries) func(func(*piece) bool) {
	return func(yield func(*piece) bool) {
		for at := w.first; at != 0 && yield(&r.pieces[at-1]); {
			at = r.pieces[at-1].next
		}
	}
}
