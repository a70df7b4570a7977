package metricapi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/salar/salar/storage/series"
)

const maxListed = 100

// report tells the sender which points were refused.
type report struct {
	RefusedCount int `json:"refusedCount,omitempty"`
	// Refused lists the first of them.
	Refused []refusal `json:"refused,omitempty"`
}

// position is where a point is: in which element of the body, and where among its metrics.
type position struct {
	Block int `json:"block"`
	Index int `json:"index"`
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.Block, other.Block), cmp.Compare(p.Index, other.Index))
}

type refusal struct {
	position
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// add keeps the list in order, though the store's refusals come later than the decoder's.
func (r *report) add(at position, name, reason string) {
	r.RefusedCount++
	i, _ := slices.BinarySearchFunc(r.Refused, at, refusal.compare)
	if i < maxListed {
		r.Refused = slices.Insert(r.Refused, i, refusal{at, fmt.Sprintf("%.255s", name), reason})
		r.Refused = r.Refused[:min(len(r.Refused), maxListed)]
	}
}

func explain(reason series.Reason) string {
	switch reason {
	case series.TooOld:
		return "its time is older than the retention"
	case series.TooNew:
		return "its time is too far ahead"
	case series.OverLimit:
		return "it would be a new series past the limit on series"
	case series.InvalidSeries:
		return "its name or attributes are invalid, or over the limits on labels"
	default:
		return "its time or value is invalid"
	}
}
