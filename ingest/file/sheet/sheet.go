// Package sheet reads CSV as spreadsheets and people save it. It works out the delimiter, the
// header and the spelling of numbers and dates from the text, and stops where it cannot be sure.
package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/storage/codec"
)

// The head of a file decides its layout. It has headBytes, or more if that holds under minHeadLines.
const (
	headBytes    = 1 << 20
	minHeadLines = 4
)

// Options settle what a file does not say. The zero value leaves all to the file.
type Options struct {
	// Metric names the metric of a long table, and prefixes those of a wide one.
	Metric string
	// Location is the zone of times that give none; nil means UTC.
	Location *time.Location
	// DateOrder is "dmy", "mdy" or "ymd".
	DateOrder string
	// Decimal is "point" or "comma".
	Decimal string
	// TimeUnit is the unit of times that are numbers: "s", "ms", "us", "ns" or "days".
	TimeUnit string
	// TimeColumn names the column of times.
	TimeColumn string
	// LabelColumns names columns of a wide table that are labels although they hold numbers.
	LabelColumns []string
}

// Read passes each value of the table to the sink.
func Read(r io.Reader, opts Options, sink record.Destination) error {
	head, text, err := readHead(r)
	if err != nil {
		return err
	}
	t, err := newTable(head, opts, sink)
	if err != nil {
		return err
	}
	if t.doubt() == nil {
		return t.read(text, sink)
	}
	return t.surveyAndRead(text, sink)
}

// readHead returns whole lines from the start of the text, and a reader of all of it.
func readHead(r io.Reader) (head []byte, text io.Reader, err error) {
	var read bytes.Buffer
	for read.Len() < minHeadLines*record.MaxLabelBytes && bytes.Count(read.Bytes(), []byte("\n")) < minHeadLines {
		if _, err := io.CopyN(&read, r, headBytes); errors.Is(err, io.EOF) {
			return read.Bytes(), &read, nil
		} else if err != nil {
			return nil, nil, err
		}
	}
	head = read.Bytes()
	return head[:bytes.LastIndexByte(head, '\n')+1], io.MultiReader(&read, r), nil
}

// surveyAndRead looks further for a row that settles the doubts, so that nothing is imported on a
// guess. What it reads waits in a temporary file, since the input may be a pipe.
func (t *table) surveyAndRead(r io.Reader, sink record.Destination) error {
	spool, err := os.CreateTemp("", "salar-import-")
	if err != nil {
		return err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	errSettled := errors.New("settled")
	err = t.eachRow(io.TeeReader(r, spool), func(line int, cells []string, _ bool) error {
		if t.observe(line, cells); t.doubt() == nil {
			return errSettled
		}
		return nil
	})
	if !errors.Is(err, errSettled) {
		return errors.Join(err, t.doubt())
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return t.read(io.MultiReader(spool, r), sink)
}

// eachRow visits the rows that are not empty or comments, with their cells trimmed.
func eachRow(r io.Reader, delimiter rune, visit func(line int, cells []string, spansLines bool) error) error {
	limited := &io.LimitedReader{R: r}
	rows := csv.NewReader(limited)
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes, rows.ReuseRecord = delimiter, -1, true, true
	rows.TrimLeadingSpace = delimiter != '\t'
	for line := 0; ; {
		limited.N = record.MaxLabelBytes
		cells, err := rows.Read()
		switch {
		case limited.N == 0:
			return fmt.Errorf("the row after line %d is over the limit of %d MiB; is a quote left open?", line, record.MaxLabelBytes>>20)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("after line %d: %w", line, err)
		}
		line, _ = rows.FieldPos(0)
		unclosed := strings.Contains(cells[len(cells)-1], "\n")
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff"))
		}
		if filled(cells) > 0 {
			if err := visit(line, cells, unclosed); err != nil {
				return err
			}
		}
	}
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// eachRow visits the rows below the header, without comments and repeats of the header.
func (t *table) eachRow(r io.Reader, visit func(line int, cells []string, spansLines bool) error) error {
	return eachRow(r, t.delimiter, func(line int, cells []string, spansLines bool) error {
		if line <= t.headerLine || isComment(cells) || slices.EqualFunc(cells, t.header, strings.EqualFold) {
			return nil
		}
		return visit(line, cells, spansLines)
	})
}

func isComment(cells []string) bool { return strings.HasPrefix(cells[0], "#") && filled(cells) == 1 }

func (t *table) read(r io.Reader, sink record.Destination) error {
	var rec record.Record
	return t.eachRow(r, func(line int, cells []string, spansLines bool) error {
		rec.Reset(line)
		at, err := t.readKey(&rec, cells, spansLines)
		if err != nil {
			return rejectOrStop(sink, line, err)
		}
		shared := len(rec.Labels)
		for _, column := range t.values {
			cell := cellAt(cells, column.index)
			if isMissing(cell) {
				continue
			}
			v, err := t.numbers.parse(cell)
			if err != nil {
				err = rejectOrStop(sink, line, fmt.Errorf("column %.60q: %w", t.header[column.index], err))
			} else {
				rec.Labels = append(rec.Labels[:shared], column.labels...)
				rec.Samples.Reset()
				rec.Samples.Append(codec.Sample{T: at, V: v})
				err = sink.Write(&rec)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// doubtError is a spelling with two readings. It stops the import, as the rest would share it.
type doubtError struct{ error }

func doubtf(format string, args ...any) error { return doubtError{fmt.Errorf(format, args...)} }

func rejectOrStop(sink record.Destination, line int, err error) error {
	if errors.As(err, new(doubtError)) {
		return fmt.Errorf("line %d: %w", line, err)
	}
	sink.Reject(line, err)
	return nil
}

// readKey reads what the values of a row share: its labels and its time.
func (t *table) readKey(rec *record.Record, cells []string, spansLines bool) (millis int64, err error) {
	switch {
	case len(cells) < t.width && spansLines:
		return 0, errors.New("a quote is left open, and takes in the lines that follow")
	case len(cells) > len(t.header) && filled(cells[len(t.header):]) > 0:
		return 0, fmt.Errorf("the row has %d cells and the header %d; put quotes round a cell that holds %q", len(cells), len(t.header), t.delimiter)
	case len(cells) < t.keyWidth:
		return 0, fmt.Errorf("the row has %d cells and the header %d", len(cells), t.width)
	}
	for _, column := range t.labels {
		value := cellAt(cells, column.index)
		if !utf8.ValidString(value) {
			return 0, record.ErrNotUTF8
		}
		if value != "" {
			rec.AddLabel(labels.Label{Name: column.name, Value: value})
		}
	}
	return t.times.parse(t.timeText(cells))
}

func cellAt(cells []string, i int) string {
	if i >= 0 && i < len(cells) {
		return cells[i]
	}
	return ""
}
