package main

import (
	"cmp"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// figures holds one measure for each store that has it.
type figures map[storeName]float64

type unit struct {
	format         func(float64) string
	higherIsBetter bool
}

func seconds(v float64) string  { return withPrefix(v) + "s" }
func count(v float64) string    { return strings.TrimSpace(withPrefix(v)) }
func byteSize(v float64) string { return humanize.IBytes(uint64(v)) }
func decimal(v float64) string  { return fmt.Sprintf("%.3f", v) }

func withPrefix(v float64) string {
	scaled, prefix := humanize.ComputeSI(v)
	return fmt.Sprintf("%.4g %s", scaled, prefix)
}

// goal is how many times better than the baseline Salar must be, and aims to be. Zero is no goal.
type goal struct{ must, aim float64 }

// row is one line of a table.
type row struct {
	measure string
	unit    unit
	values  figures
	// baseline is what Salar's figure is held against, or zero if that was not measured.
	baseline float64
	against  string
	goal     goal
}

// ratio returns how many times better than the baseline Salar is, or zero if either is missing.
func (r row) ratio() float64 {
	own := r.values[salar]
	switch {
	case own <= 0 || r.baseline <= 0:
		return 0
	case r.unit.higherIsBetter:
		return own / r.baseline
	}
	return r.baseline / own
}

func (r row) verdict() string {
	switch ratio := r.ratio(); {
	case ratio == 0 || r.goal.must == 0:
		return ""
	case ratio < r.goal.must:
		return "MISSED"
	case r.goal.aim > 0 && ratio >= r.goal.aim:
		return "aim met"
	}
	return "met"
}

// report gathers the results of a run.
type report struct {
	summary, details []row
	failures         []string

	// Writes that go on beside queries leave notes too.
	notesLock sync.Mutex
	notes     []string
}

// check records an error, if there is one, and reports whether all is well.
func (r *report) check(where string, err error) bool {
	if err != nil {
		r.failures = append(r.failures, fmt.Sprintf("%s: %v", where, err))
		log.Printf("FAILED %s: %v", where, err)
	}
	return err == nil
}

func (r *report) note(format string, args ...any) {
	r.notesLock.Lock()
	defer r.notesLock.Unlock()
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r *report) add(line row) {
	if len(line.values) > 0 {
		r.summary = append(r.summary, line)
	}
}

// alone returns a function that adds a figure of Salar's that has no baseline.
func (r *report) alone(name string) func(measure string, format func(float64) string, value float64) {
	return func(measure string, format func(float64) string, value float64) {
		r.add(row{measure: name + ": " + measure, unit: unit{format: format}, values: figures{salar: value}})
	}
}

// compare holds Salar's figure against a peer's.
func (r *report) compare(measure string, unit unit, values figures, peer storeName, goal goal) {
	r.add(row{measure: measure, unit: unit, values: values, baseline: values[peer], against: string(peer), goal: goal})
}

// summarize lists each query, and adds their worst to the summary, after their geometric mean if
// that has a goal. A query without a ratio counts as the worst, so that a failure cannot help.
func (r *report) summarize(name string, rows []row, meanGoal goal) {
	if len(rows) == 0 {
		return
	}
	r.details = append(r.details, rows...)
	if meanGoal.must > 0 {
		mean := row{measure: name + ": geometric mean", unit: rows[0].unit, values: figures{}, against: rows[0].against, goal: meanGoal}
		for _, store := range allStores() {
			if value := geometricMean(rows, func(r row) float64 { return r.values[store] }); value > 0 {
				mean.values[store] = value
			}
		}
		mean.baseline = geometricMean(rows, func(r row) float64 { return r.baseline })
		r.add(mean)
	}
	worst := slices.MinFunc(rows, func(a, b row) int { return cmp.Compare(a.ratio(), b.ratio()) })
	if slices.ContainsFunc(rows, func(r row) bool { return r.ratio() > 0 }) {
		worst.measure = strings.Replace(worst.measure, ": ", ": worst, ", 1)
		r.add(worst)
	}
}

// geometricMean is zero if any figure is missing.
func geometricMean(rows []row, figure func(row) float64) float64 {
	var logs float64
	for _, r := range rows {
		logs += math.Log(figure(r))
	}
	return math.Exp(logs / float64(len(rows)))
}

// mark is how much a report held at some moment.
type mark struct{ summary, details, failures, notes int }

func (r *report) mark() mark {
	return mark{len(r.summary), len(r.details), len(r.failures), len(r.notes)}
}

// since returns what has been added after the mark.
func (r *report) since(m mark) *report {
	return &report{summary: r.summary[m.summary:], details: r.details[m.details:], failures: r.failures[m.failures:], notes: r.notes[m.notes:]}
}

// overview leaves out the table of queries.
func (r *report) overview() *report { return r.since(mark{details: len(r.details)}) }

func (r *report) String() string {
	var out strings.Builder
	writeTable(&out, "Query", r.details)
	writeTable(&out, "Measure", r.summary)
	for _, note := range r.notes {
		fmt.Fprintln(&out, note)
	}
	for _, failure := range r.failures {
		fmt.Fprintln(&out, "FAILED", failure)
	}
	return out.String()
}

func writeTable(out *strings.Builder, heading string, rows []row) {
	if len(rows) == 0 {
		return
	}
	optional := func(format func(float64) string, v float64) string {
		if v == 0 {
			return "-"
		}
		return format(v)
	}
	target := func(v float64) string { return fmt.Sprintf("%gx", v) }
	// Rounding down keeps a ratio that just misses its target from printing as that target.
	ratio := func(v float64) string { return fmt.Sprintf("%.2fx", math.Floor(v*100)/100) }

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\tSalar\tVictoriaMetrics\tPrometheus\tBetter by\tThan\tMust\tAim\t\n", heading)
	for _, r := range rows {
		cells := []string{r.measure}
		for _, store := range allStores() {
			cells = append(cells, optional(r.unit.format, r.values[store]))
		}
		cells = append(cells, optional(ratio, r.ratio()), r.against, optional(target, r.goal.must), optional(target, r.goal.aim), r.verdict())
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	out.WriteString("\n")
}
