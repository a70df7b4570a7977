package server

import (
	"net/http"
	"sort"

	"github.com/salar/salar/server/internal/reply"
	"github.com/salar/salar/storage/tablet"
)

// tabletHistory is the recent load on the key ranges of today's tablets.
type tabletHistory struct {
	Frames  []loadFrame  `json:"frames"`
	Tablets []tabletPast `json:"tablets"`
}

// loadFrame is a span of time, in milliseconds.
type loadFrame struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

type tabletPast struct {
	tabletStatus
	// History leaves out the frames in which the range was idle.
	History []pastLoad `json:"history"`
}

type pastLoad struct {
	Frame       int     `json:"frame"`
	CellsRead   float64 `json:"cellsReadPerSecond"`
	RowsWritten float64 `json:"rowsWrittenPerSecond"`
}

func (s *Server) answerTabletHistory(w http.ResponseWriter, r *http.Request) {
	tablets, err := s.engine.Status(r.Context())
	if err != nil {
		reply.Error(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	reply.Data(w, s.viewer(r.Context()).history(tablets, s.engine.History()))
}

func (v viewer) history(tablets []tablet.Status, frames []tablet.Frame) tabletHistory {
	history := tabletHistory{Frames: []loadFrame{}, Tablets: []tabletPast{}}
	for _, frame := range frames {
		history.Frames = append(history.Frames, loadFrame{frame.Start.UnixMilli(), frame.End.UnixMilli()})
	}
	for i, loads := range pastLoads(tablets, frames) {
		for _, visible := range v.statuses(tablets[i : i+1]) {
			history.Tablets = append(history.Tablets, tabletPast{visible, append([]pastLoad{}, loads...)})
		}
	}
	return history
}

// pastLoads gives each tablet the load on its key range. That of a tablet which has since split is
// shared evenly among its parts, and those of tablets which have merged add up.
func pastLoads(tablets []tablet.Status, frames []tablet.Frame) [][]pastLoad {
	loads := make([][]pastLoad, len(tablets))
	for f, frame := range frames {
		for _, old := range frame.Tablets {
			first, end := overlapping(tablets, old)
			for i := first; i < end; i++ {
				if n := len(loads[i]); n == 0 || loads[i][n-1].Frame != f {
					loads[i] = append(loads[i], pastLoad{Frame: f})
				}
				load := &loads[i][len(loads[i])-1]
				load.CellsRead += old.Load.CellsRead / float64(end-first)
				load.RowsWritten += old.Load.RowsWritten / float64(end-first)
			}
		}
	}
	return loads
}

// overlapping finds the tablets, of a list sorted by table and range, that share rows with another.
func overlapping(tablets []tablet.Status, other tablet.Status) (first, end int) {
	search := func(inTable func(t tablet.Status) bool) int {
		return sort.Search(len(tablets), func(i int) bool {
			return tablets[i].Table > other.Table || tablets[i].Table == other.Table && inTable(tablets[i])
		})
	}
	first = search(func(t tablet.Status) bool { return t.Range.EndsAfter(other.Range.Start) })
	end = search(func(t tablet.Status) bool { return !other.Range.EndsAfter(t.Range.Start) })
	return first, end
}
