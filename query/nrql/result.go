package nrql

import (
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/salar/salar/query/scan"
)

// The keys that a row of aggregates may have beside its columns.
const (
	facetKey      = "facet"
	beginKey      = "beginTimeSeconds"
	endKey        = "endTimeSeconds"
	comparisonKey = "comparison"
)

// table is an answer: a block for the query's range, and one more for COMPARE WITH.
type table struct {
	columns, facets []string
	blocks          []block
	// timed gives each row the bounds of its window, and sparse leaves out its nulls.
	timed, sparse bool
}

// block has a row for each facet and window.
type block struct {
	timeline timeline
	facets   [][]string
	// cells holds the columns of one row after another.
	cells []value
}

// Result is the answer to a query. It counts against the server's query memory until it is closed.
type Result struct {
	*table
	messages   []string
	resolution time.Duration
	job        *scan.Job
}

// Close releases the result's memory.
func (r *Result) Close() { r.job.Close() }

// WriteTo writes the result as a JSON object, with its rows under "results".
func (r *Result) WriteTo(w io.Writer) (int64, error) {
	out := &output{writer: w}
	out.renew()
	out.buffer = append(out.buffer, `{"results":[`...)
	keys := make([][]byte, len(r.columns))
	for i, name := range r.columns {
		keys[i] = append(appendString(nil, name), ':')
	}
	for i := range r.blocks {
		r.writeBlock(out, i, keys)
	}
	out.buffer = append(r.appendMetadata(append(out.buffer, `],"metadata":`...)), '}')
	out.flush()
	return out.written, out.err
}

const pieceBytes = 32 << 10

// output writes a long answer in pieces, and stops at the first error.
type output struct {
	writer  io.Writer
	buffer  []byte
	rows    int
	written int64
	err     error
}

func (o *output) flush() {
	if o.err == nil {
		var n int
		n, o.err = o.writer.Write(o.buffer)
		o.written += int64(n)
	}
	o.renew()
}

// renew empties the buffer. That of a buffered writer is borrowed.
func (o *output) renew() {
	if buffered, ok := o.writer.(interface{ AvailableBuffer() []byte }); ok {
		o.buffer = buffered.AvailableBuffer()
	} else {
		o.buffer = o.buffer[:0]
	}
}

// row writes an object: its opening, which ends with a brace or a comma, and then cells.
func (o *output) row(lead, times []byte, keys [][]byte, cells []value, sparse bool) {
	dst := o.buffer
	if o.rows++; o.rows > 1 {
		dst = append(dst, ',')
	}
	dst = append(append(dst, lead...), times...)
	for i := range cells {
		if cell := &cells[i]; !sparse || cell.kind != nullValue {
			dst = append(cell.appendJSON(append(dst, keys[i]...)), ',')
		}
	}
	dst[len(dst)-1] = '}'
	if o.buffer = dst; len(dst) >= pieceBytes {
		o.flush()
	}
}

func (r *Result) writeBlock(out *output, index int, keys [][]byte) {
	b := &r.blocks[index]
	times := make([][]byte, b.timeline.windows())
	var text []byte
	for k := 0; k < len(times) && r.timed; k++ {
		const usualBytes = 64
		if cap(text)-len(text) < usualBytes {
			text = make([]byte, 0, usualBytes*(len(times)-k+1))
		}
		text = append(text[len(text):], `"`+beginKey+`":`...)
		text = append(appendNumber(text, float64(b.timeline.at(k))/1000), `,"`+endKey+`":`...)
		text = append(appendNumber(text, float64(b.timeline.at(k+b.timeline.perWindow))/1000), ',')
		times[k] = text
	}
	var lead []byte
	for cells, i := b.cells, 0; i < len(b.facets) && out.err == nil; i++ {
		if lead = append(lead[:0], '{'); len(r.blocks) > 1 {
			lead = append(lead, `"`+comparisonKey+`":"`+[]string{"current", "previous"}[index]+`",`...)
		}
		switch facet := b.facets[i]; {
		case len(facet) == 1:
			lead = append(appendString(append(lead, `"`+facetKey+`":`...), facet[0]), ',')
		case len(facet) > 1:
			lead = append(appendStrings(append(lead, `"`+facetKey+`":`...), facet), ',')
		}
		for _, bounds := range times {
			out.row(lead, bounds, keys, cells[:len(keys)], r.sparse)
			cells = cells[len(keys):]
		}
	}
}

func (r *Result) appendMetadata(dst []byte) []byte {
	var keys []string
	if len(r.blocks) > 1 {
		keys = append(keys, comparisonKey)
	}
	if len(r.facets) > 0 {
		keys = append(keys, facetKey)
	}
	if r.timed {
		keys = append(keys, beginKey, endKey)
	}
	t := r.blocks[0].timeline
	dst = appendStrings(append(dst, `{"columns":`...), slices.Concat(keys, r.columns))
	dst = appendStrings(append(dst, `,"facets":`...), r.facets)
	dst = strconv.AppendInt(append(dst, `,"beginTimeMillis":`...), t.begin, 10)
	dst = strconv.AppendInt(append(dst, `,"endTimeMillis":`...), t.end(), 10)
	if r.resolution > 0 {
		dst = strconv.AppendInt(append(dst, `,"resolutionSeconds":`...), int64(r.resolution/time.Second), 10)
	}
	return append(appendStrings(append(dst, `,"messages":`...), r.messages), '}')
}

// appendStrings appends an array in which an empty string is null.
func appendStrings(dst []byte, texts []string) []byte {
	items := make([]value, len(texts))
	for i, text := range texts {
		items[i] = textOf(text)
	}
	return listOf(items).appendJSON(dst)
}
