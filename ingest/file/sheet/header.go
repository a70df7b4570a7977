package sheet

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// headRows is how many rows decide the layout, and titleRows how many of them may be titles.
	headRows  = 2000
	titleRows = 100
)

type row struct {
	line  int
	cells []string
}

// layout is a way to split the head of a file into a header and rows.
type layout struct {
	delimiter  rune
	headerLine int
	header     []string
	timeColumn int
	// named is set if the time column was found by its name.
	named bool
	rows  []row
}

// findLayout tries each delimiter, and keeps the one that gives the surest and widest header.
func findLayout(head []byte, timeColumn string) (best layout, err error) {
	errEnough := errors.New("enough")
	for _, delimiter := range ",;\t|" {
		var rows []row
		// A failure here is met again, and reported, when the rows are read.
		_ = eachRow(bytes.NewReader(head), delimiter, func(line int, cells []string, _ bool) error {
			if len(rows) == headRows {
				return errEnough
			}
			if !isComment(cells) {
				rows = append(rows, row{line, slices.Clone(cells)})
			}
			return nil
		})
		found, ok := findHeader(rows, timeColumn)
		if ok && (found.named && !best.named || found.named == best.named && len(found.header) > len(best.header)) {
			best, best.delimiter = found, delimiter
		}
	}
	switch {
	case best.header != nil:
		return best, nil
	case timeColumn != "":
		return best, fmt.Errorf("no header row has the column %q", timeColumn)
	default:
		return best, errors.New(`found no header row with a column of times: call that column "timestamp" or name it with --time-column; if the file is not CSV, say what it is with --format`)
	}
}

// findHeader looks for a row of names that has times below it. Titles are what comes before.
func findHeader(rows []row, timeColumn string) (found layout, ok bool) {
	for i, r := range rows[:min(len(rows), titleRows)] {
		if len(r.cells) < 2 {
			continue
		}
		below := rows[i+1:]
		column, named := findTimeColumn(r.cells, below[:min(len(below), 5)], timeColumn)
		if column < 0 {
			continue
		}
		// Without a known name, the header is the last row of names before the times.
		found, ok = layout{headerLine: r.line, header: r.cells, timeColumn: column, named: named, rows: below}, true
		if named || looksLikeDate(cellAt(below[0].cells, column)) {
			break
		}
	}
	return found, ok
}

func findTimeColumn(header []string, below []row, wanted string) (column int, named bool) {
	if wanted != "" {
		return slices.IndexFunc(header, func(cell string) bool { return normalize(cell) == normalize(wanted) }), true
	}
	if slices.ContainsFunc(header, looksLikeDate) {
		return -1, false
	}
	holds := func(column int, test func(string) bool) bool {
		return slices.ContainsFunc(below, func(r row) bool { return test(cellAt(r.cells, column)) })
	}
	column, best := -1, 0
	for i, cell := range header {
		rank := timeRank(normalize(cell))
		// A date outranks a plain number under a better name, which is then a duration.
		if rank > 0 && holds(i, looksLikeDate) {
			rank += 10
		} else if len(below) > 0 && !holds(i, isNumber) {
			continue
		}
		if rank > best {
			column, best = i, rank
		}
	}
	if column >= 0 {
		return column, true
	}
	for i, cell := range header {
		if !isNumber(cell) && holds(i, looksLikeDate) {
			return i, false
		}
	}
	return -1, false
}

// timeRank says how surely a name is that of the time column; zero is not at all.
func timeRank(name string) int {
	for _, suffix := range []string{"_utc", "_gmt", "_s", "_seconds", "_ms"} {
		name = strings.TrimSuffix(name, suffix)
	}
	switch name {
	case "timestamp", "time_stamp", "datetime", "date_time":
		return 3
	case "time", "ts", "epoch", "unix_time", "unixtime":
		return 2
	case "date":
		return 1
	default:
		return 0
	}
}

// normalize turns a heading into a name that needs no quotes: "CPU Load (%)" becomes cpu_load.
func normalize(heading string) string {
	heading = strings.ToLower(norm.NFC.String(heading))
	isBreak := func(c rune) bool {
		return !unicode.In(c, unicode.Letter, unicode.Mark, unicode.Digit) && c != '_' && c != ':'
	}
	return strings.Join(strings.FieldsFunc(heading, isBreak), "_")
}
