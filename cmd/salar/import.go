package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest/file"
	"github.com/salar/salar/ingest/file/sheet"
	"github.com/salar/salar/ingest/importapi"
	"github.com/salar/salar/internal/client"
)

type importCommand struct {
	client.Flags `embed:""`

	Paths  []string `arg:"" help:"Files, gzipped or not, or folders; - reads standard input." name:"path"`
	Label  []string `help:"Give every series this label." placeholder:"K=V" sep:"none"`
	Format string   `default:"" enum:",csv,openmetrics,jsonl" help:"csv, openmetrics or jsonl (default: by name and contents)." placeholder:"FORMAT"`
	DryRun bool     `help:"Store nothing: print what the files hold, as JSON lines."`

	Metric      string   `group:"CSV" help:"Name of the metric in a table with a value column; otherwise a prefix for each column's name." placeholder:"NAME"`
	Timezone    string   `default:"UTC" group:"CSV" help:"Zone of times that give none, such as Europe/Berlin." placeholder:"ZONE"`
	DateOrder   string   `default:"" enum:",dmy,mdy,ymd" group:"CSV" help:"dmy, mdy or ymd, for dates such as 03/04/2024." placeholder:"ORDER"`
	Decimal     string   `default:"" enum:",point,comma" group:"CSV" help:"point or comma, for numbers such as 1,234." placeholder:"MARK"`
	TimeUnit    string   `default:"" enum:",s,ms,us,ns,days" group:"CSV" help:"Unit of times that are numbers: s, ms, us, ns, or a spreadsheet's days. JSON lines take s or ms." placeholder:"UNIT"`
	TimeColumn  string   `group:"CSV" help:"Column that holds the times." placeholder:"NAME"`
	LabelColumn []string `group:"CSV" help:"Column of numbers that is a label and not a metric." placeholder:"NAME"`
}

// Help is kong's hook for the text under the usage line.
func (*importCommand) Help() string {
	return "A bad record is named and skipped, and the exit code is then 1. Importing the same data again changes nothing."
}

// Run imports every source that it can, and fails if anything was left out.
func (c *importCommand) Run(ctx context.Context, std streams) error {
	report := newImportReport(std.err)
	defer report.clearProgress()
	importer, err := c.importer(std, report)
	if err != nil {
		return err
	}
	sources, err := findSources(importer, c.Paths)
	if err != nil {
		return err
	}
	if c.DryRun {
		out := bufio.NewWriter(std.out)
		importer.Sink = file.NewPrinter(out)
		return cmp.Or(readSources(ctx, importer, sources, report, out.Flush), out.Flush(), report.failure())
	}
	server, err := c.Client()
	if err != nil {
		return err
	}
	uploader := importapi.NewUploader(ctx, server, report)
	importer.Sink = uploader
	if err := cmp.Or(readSources(ctx, importer, sources, report, uploader.Err), uploader.Flush()); err != nil {
		if report.stored.Samples+report.stored.Histograms > 0 {
			return fmt.Errorf("stopped after %s; it is safe to run the import again: %w", report.tally(), err)
		}
		return err
	}
	report.clearProgress()
	fmt.Fprintln(std.out, "imported", report.tally())
	return report.failure()
}

func (c *importCommand) importer(std streams, report *importReport) (*file.Importer, error) {
	zone, err := time.LoadLocation(c.Timezone)
	if err != nil {
		return nil, fmt.Errorf("--timezone %q is not a zone such as Europe/Berlin, UTC or Local", c.Timezone)
	}
	extra := labels.NewBuilder(labels.EmptyLabels())
	for _, text := range c.Label {
		name, value, _ := strings.Cut(text, "=")
		if name == "" || value == "" {
			return nil, fmt.Errorf("--label %q is not of the form name=value", text)
		}
		extra.Set(name, value)
	}
	importer := &file.Importer{
		Report: report, Progress: report.progress, Stdin: std.in, Format: file.Format(c.Format),
		Sheet: sheet.Options{
			Metric: c.Metric, Location: zone, DateOrder: c.DateOrder, Decimal: c.Decimal,
			TimeUnit: c.TimeUnit, TimeColumn: c.TimeColumn, LabelColumns: c.LabelColumn,
		},
	}
	extra.Range(func(l labels.Label) { importer.Labels = append(importer.Labels, l) })
	return importer, nil
}

// findSources checks every path before anything is stored.
func findSources(importer *file.Importer, paths []string) (sources []file.Source, err error) {
	for _, path := range paths {
		found, err := importer.Find(path)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, errors.New(path + " holds no files or blocks to import")
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

// readSources goes on past a source that fails, but not past a failure of the sink.
func readSources(ctx context.Context, importer *file.Importer, sources []file.Source, report *importReport, sinkErr func() error) error {
	for _, source := range sources {
		err := importer.Read(ctx, source)
		if fatal := cmp.Or(ctx.Err(), sinkErr()); fatal != nil {
			return fatal
		}
		if err != nil {
			report.abandon(source.Name, err)
		}
	}
	return nil
}
