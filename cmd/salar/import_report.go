package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/storage/series"
)

const shownRejections = 20

// importReport tells the user how an import goes.
type importReport struct {
	progressLine

	stored              series.Counts
	rejected, abandoned int
}

func newImportReport(out io.Writer) *importReport {
	return &importReport{progressLine: newProgressLine(out)}
}

func (r *importReport) Stored(points series.Counts) {
	r.stored.Samples += points.Samples
	r.stored.Histograms += points.Histograms
	r.stored.Exemplars += points.Exemplars
}

func (r *importReport) Reject(source string, line int, reason error) {
	switch r.rejected++; {
	case r.rejected > shownRejections:
	case line > 0:
		r.say("%s: line %d: %v", source, line, reason)
	default:
		r.say("%s: %v", source, reason)
	}
}

func (r *importReport) RejectMore(records int) { r.rejected += records }

func (r *importReport) Note(source, text string) { r.say("%s: note: %s", source, text) }

func (r *importReport) abandon(source string, err error) {
	r.abandoned++
	r.say("%s: %v", source, err)
}

func (r *importReport) say(format string, args ...any) {
	r.clearProgress()
	fmt.Fprintln(r.out, client.Printable(fmt.Sprintf(format, args...)))
}

func (r *importReport) progress(source string, share float64) {
	if !r.due() {
		return
	}
	line := fmt.Sprintf("%.30s: ", client.Printable(filepath.Base(source)))
	if share >= 0 {
		line += fmt.Sprintf("%.0f%%, ", 100*share)
	}
	r.draw(line + counted(r.stored.Samples+r.stored.Histograms, "sample") + " so far")
}

func counted(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

func (r *importReport) tally() string {
	parts := []string{counted(r.stored.Samples, "sample")}
	if r.stored.Histograms > 0 {
		parts = append(parts, counted(r.stored.Histograms, "histogram"))
	}
	if r.stored.Exemplars > 0 {
		parts = append(parts, counted(r.stored.Exemplars, "exemplar"))
	}
	return english.WordSeries(parts, "and")
}

// failure sums up what was left out, or is nil.
func (r *importReport) failure() error {
	var parts []string
	if r.rejected > 0 {
		parts = append(parts, "skipped "+counted(r.rejected, "bad record"))
	}
	if r.rejected > shownRejections {
		parts[0] += fmt.Sprintf(", of which %d are named above", shownRejections)
	}
	if r.abandoned > 0 {
		parts = append(parts, "could not read "+counted(r.abandoned, "file"))
	}
	if len(parts) == 0 {
		return nil
	}
	return errors.New(strings.Join(parts, "; "))
}
