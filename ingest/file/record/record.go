// Package record is what the file readers yield, and the plumbing that they share.
package record

import (
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// Record is some points of one series.
type Record struct {
	// Source names the file or block. Readers leave it to their Destination.
	Source string
	// Line counts from one. It is zero in a format that has no lines.
	Line int
	// Labels are in any order and include the metric's name.
	Labels []labels.Label
	Traits series.Traits
	// Samples are in any order; where two share a timestamp, the later wins.
	Samples   codec.Samples
	Exemplars []exemplar.Exemplar
}

// Reset empties the record for the given line and keeps its memory.
func (r *Record) Reset(line int) {
	r.Line, r.Labels, r.Traits, r.Exemplars = line, r.Labels[:0], series.Traits{}, r.Exemplars[:0]
	r.Samples.Reset()
}

// AddLabel adds a label.
func (r *Record) AddLabel(l labels.Label) { r.Labels = append(r.Labels, l) }

// Sink takes records. It keeps nothing that it is lent, and its error ends the reading.
type Sink interface {
	Write(r *Record) error
	WriteMetadata(m series.Metadata) error
}

// Destination takes all that a reader finds in one source.
type Destination interface {
	Sink
	// Reject reports a record that is not imported, in whole or in part. Reading goes on.
	Reject(line int, reason error)
	// Note reports something that was left out on purpose, or is in doubt.
	Note(text string)
}

// Report gathers the rejections and notes of all sources.
type Report interface {
	Reject(source string, line int, reason error)
	Note(source, text string)
}

// ErrNotUTF8 is the reason for rejecting text in another encoding.
var ErrNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8")

// EpochMillis converts a time since 1970 whose unit only its size shows: seconds reach the year
// 5138 before they look like the milliseconds of 1973, and so on to nanoseconds.
func EpochMillis(number float64) (millis int64, ok bool) {
	if !(number >= 0 && number < 1e20) {
		return 0, false
	}
	if number < 1e11 {
		return int64(math.Round(number * 1000)), true
	}
	for number >= 1e14 {
		number /= 1000
	}
	// The allowance covers the rounding of nanoseconds to a float64.
	return int64(number + 0.0004), true
}

// These bound the labels of one series. They are far above what a server takes, and below the
// size at which package labels panics.
const (
	MaxLabels     = 1 << 14
	MaxLabelBytes = 4 << 20
)

// ErrLongLabels is the reason for rejecting labels past those bounds.
var ErrLongLabels = fmt.Errorf("the labels are over the limit of %d, or of %d MiB", MaxLabels, MaxLabelBytes>>20)
