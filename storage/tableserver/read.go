package tableserver

import (
	"bytes"
	"context"
	"sync"
	"time"

	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/salar/salar/storage/table"
)

type dataServer struct {
	btpb.UnimplementedBigtableServer
	*server
	// buffers holds chunkWriters and bulks holds bulkRequests.
	buffers, bulks sync.Pool
}

func (*dataServer) PingAndWarm(context.Context, *btpb.PingAndWarmRequest) (*btpb.PingAndWarmResponse, error) {
	return &btpb.PingAndWarmResponse{}, nil
}

func (s *dataServer) ReadRows(req *btpb.ReadRowsRequest, stream btpb.Bigtable_ReadRowsServer) error {
	return toStatus(s.readRows(req, stream))
}

func (s *dataServer) readRows(req *btpb.ReadRowsRequest, stream btpb.Bigtable_ReadRowsServer) error {
	began := time.Now()
	t, err := s.openTarget(stream.Context(), req, false)
	if err != nil {
		return err
	}
	scan, err := toScan(stream.Context(), req)
	if err != nil {
		return err
	}
	w := newChunkWriter(stream, &s.buffers)
	defer w.release()
	wantsStats := req.GetRequestStatsView() == btpb.ReadRowsRequest_REQUEST_STATS_FULL
	visit, seen := w.add, &w.sent
	if t.visible != nil {
		// Hidden rows must neither use up the limit nor show in the statistics.
		visit, scan.Limit = visibleOnly(t.visible, scan.Limit, w), 0
	} else if wantsStats {
		seen = &table.Count{}
		scan.Seen = seen
	}
	if err := t.Scan(stream.Context(), scan, visit); err != nil {
		return err
	}
	if err := w.finish(); err != nil || !wantsStats {
		return err
	}
	return stream.Send(&btpb.ReadRowsResponse{RequestStats: requestStats(*seen, w.sent, time.Since(began))})
}

func toScan(ctx context.Context, req *btpb.ReadRowsRequest) (scan table.Scan, err error) {
	scan.Reverse, scan.Limit = req.GetReversed(), req.GetRowsLimit()
	if scan.Limit < 0 {
		return scan, table.Invalidf("rows_limit must not be negative")
	}
	if scan.Ranges, err = toRanges(req.GetRows()); err != nil {
		return scan, err
	}
	scan.Filter, err = toFilter(ctx, req.GetFilter())
	return scan, err
}

func visibleOnly(visible func(row []byte) bool, limit int64, w *chunkWriter) func([]byte, *table.Cell) error {
	return func(row []byte, cell *table.Cell) error {
		if !bytes.Equal(row, w.row) {
			if limit > 0 && w.sent.Rows == limit {
				return table.ErrStopScan
			} else if !visible(row) {
				return nil
			}
		}
		return w.add(row, cell)
	}
}

func requestStats(seen, sent table.Count, took time.Duration) *btpb.RequestStats {
	return &btpb.RequestStats{StatsView: &btpb.RequestStats_FullReadStatsView{FullReadStatsView: &btpb.FullReadStatsView{
		ReadIterationStats: &btpb.ReadIterationStats{
			RowsSeenCount: seen.Rows, CellsSeenCount: seen.Cells, RowsReturnedCount: sent.Rows, CellsReturnedCount: sent.Cells,
		},
		RequestLatencyStats: &btpb.RequestLatencyStats{FrontendServerLatency: durationpb.New(took)},
	}}}
}

// SampleRowKeys returns the end of each tablet in the range, and last the end of the range.
func (s *dataServer) SampleRowKeys(req *btpb.SampleRowKeysRequest, stream btpb.Bigtable_SampleRowKeysServer) error {
	return toStatus(s.sampleRowKeys(req, stream))
}

func (s *dataServer) sampleRowKeys(req *btpb.SampleRowKeysRequest, stream btpb.Bigtable_SampleRowKeysServer) error {
	t, err := s.openTarget(stream.Context(), req, false)
	if err != nil {
		return err
	}
	rows, err := toRowRange(req.GetRowRange())
	if err != nil {
		return err
	}
	tablets, err := t.Tablets(stream.Context())
	if err != nil {
		return err
	}
	var offset int64
	for _, tablet := range tablets {
		if !tablet.Range.EndsAfter(rows.Start) {
			continue
		}
		offset += tablet.Bytes
		end := tablet.Range.End
		if len(end) == 0 || !rows.EndsAfter(end) {
			break
		}
		if t.visible != nil && !t.visible(end) {
			continue
		}
		if err := stream.Send(&btpb.SampleRowKeysResponse{RowKey: end, OffsetBytes: offset}); err != nil {
			return err
		}
	}
	if closed := req.GetRowRange().GetEndKeyClosed(); len(closed) > 0 {
		rows.End = closed
	}
	return stream.Send(&btpb.SampleRowKeysResponse{RowKey: rows.End, OffsetBytes: offset})
}
