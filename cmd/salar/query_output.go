package main

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/salar/salar/internal/client"
)

// writeLines writes the header and then each row, with every cell made into text by show.
func (t *answerTable) writeLines(show func(cell) string, write func(fields []string) error) error {
	fields := make([]string, len(t.columns))
	for i, column := range t.columns {
		fields[i] = show(cell{text: column})
	}
	if err := write(fields); err != nil {
		return err
	}
	for row := range t.rows {
		for i, c := range row {
			fields[i] = show(c)
		}
		if err := write(fields); err != nil {
			return err
		}
	}
	return nil
}

func (t *answerTable) writeAligned(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	aligned := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	err := t.writeLines(func(c cell) string { return client.Printable(c.text) }, func(fields []string) error {
		_, err := fmt.Fprintln(aligned, strings.Join(fields, "\t"))
		return err
	})
	if err != nil {
		return err
	}
	if err := aligned.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (t *answerTable) writeCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	if err := t.writeLines(spreadsheetText, out.Write); err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

// spreadsheetText puts an apostrophe before text that a spreadsheet would run as a formula.
func spreadsheetText(c cell) string {
	text := client.Printable(c.text)
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(text)); !c.number && strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + text
	}
	return text
}

// writeJSON writes the data on one line. JSON lets some control characters stand in a string;
// escaping them changes no value.
func writeJSON(w io.Writer, data json.RawMessage) error {
	compact, err := json.Marshal(data)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for _, r := range string(compact) {
		if client.IsControl(r) {
			fmt.Fprintf(out, `\u%04x`, r)
		} else {
			_, _ = out.WriteRune(r) // Flush reports the error.
		}
	}
	fmt.Fprintln(out)
	return out.Flush()
}
