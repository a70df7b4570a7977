package server

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tablet"
)

func TestPastLoadFollowsKeyRangesThroughSplitsAndMerges(t *testing.T) {
	span := func(name, start, end string, reads float64) tablet.Status {
		rows := table.Range{Start: []byte(start), End: []byte(end)}
		return tablet.Status{Table: name, Tablet: table.Tablet{Range: rows}, Load: tablet.Load{CellsRead: reads, RowsWritten: 2 * reads}}
	}
	now := []tablet.Status{
		span("acme/t", "", "g", 0), span("acme/t", "g", "p", 0), span("acme/t", "p", "", 0), span("meta", "", "", 0), span("other/t", "", "", 0),
	}
	frames := []tablet.Frame{
		{Start: time.UnixMilli(0), End: time.UnixMilli(10), Tablets: []tablet.Status{span("acme/t", "", "p", 8), span("dropped", "", "", 1)}},
		{Start: time.UnixMilli(10), End: time.UnixMilli(20), Tablets: []tablet.Status{
			span("acme/t", "p", "t", 1), span("acme/t", "t", "", 2), span("other/t", "", "", 5),
		}},
	}
	history := viewer{tenant: "acme"}.history(now, frames)

	require.Equal(t, []loadFrame{{0, 10}, {10, 20}}, history.Frames)
	var loads [][]pastLoad
	for _, shown := range history.Tablets {
		loads = append(loads, shown.History)
	}
	require.Equal(t, [][]pastLoad{{{0, 4, 8}}, {{0, 4, 8}}, {{1, 3, 6}}, {}}, loads, "another tenant's table is left out")
}
