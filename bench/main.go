// Command bench runs Salar beside VictoriaMetrics and Prometheus, checks that each stored and
// answered correctly, and prints the ratios. README.md in this folder describes the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/load"
)

type options struct {
	Workloads []string        `enum:"${workloads}" default:"${workloads}" help:"Workloads to run, of ${enum}."`
	Stores    []storeName     `enum:"${stores}" default:"${stores}" help:"Stores to run, of ${enum}."`
	Protocols []load.Protocol `enum:"rw1,rw2,otlp,otlp-plain" default:"rw1,rw2,otlp" help:"Protocols of the wide workload, of ${enum}."`
	States    []string        `enum:"${states}" default:"${states}" help:"States in which to query the deep workload, of ${enum}."`
	Queries   *regexp.Regexp  `default:"." placeholder:"REGEXP" help:"Time only the queries whose names match."`

	Quick      bool          `help:"Use small sizes and time each query briefly."`
	Series     int           `help:"Number of series, in place of each workload's own."`
	Scrapes    int           `help:"Number of scrapes, in place of each workload's own."`
	QueryTime  time.Duration `help:"Time to spend repeating each query (default: 1s, or 50ms with --quick)."`
	Recordings []string      `type:"existingfile" placeholder:"FILE" help:"Recordings for the real workload: gzipped JSON lines."`
	Seed       uint64        `default:"1" help:"Seed of the fleet."`
	End        time.Time     `placeholder:"RFC3339" help:"When the generated data ends (default: now)."`
	Tokens     bool          `help:"Make Salar require a token."`

	Bin        string `default:"bin" type:"existingdir" help:"Folder with salar, victoria-metrics, prometheus and cassandra."`
	Dir        string `type:"existingdir" help:"Folder on the disk to measure (default: the temporary folder)."`
	Keep       bool   `help:"Keep the stores' data and logs."`
	Profiles   string `type:"path" placeholder:"DIR" help:"Save a CPU profile of Salar for each phase. Profiling slows it a little."`
	RequestGiB int64  `name:"request-gib" default:"12" help:"Most memory for one workload's encoded requests."`
}

// size is how much a workload writes.
type size struct{ series, scrapes int }

type workload struct {
	name        string
	run         func(*bench, context.Context, size) error
	full, quick size
}

func workloads() []workload {
	wide, quickWide := size{1_000_000, 240}, size{100_000, 60}
	return []workload{
		{"wide", (*bench).wide, wide, quickWide},
		{"recovery", (*bench).recovery, wide, quickWide},
		{"deep", (*bench).deep, size{100_000, 720}, size{5_000, 720}},
		{"long", (*bench).long, size{2_000, 90 * 1440}, size{500, 5 * 1440}},
		{"rollups", (*bench).rollups, size{2_000, 90 * 1440}, size{250, 5 * 1440}},
		{"sparse", (*bench).sparse, size{10_000, 3650}, size{500, 365}},
		{"churn", (*bench).churn, size{100_000, 720}, size{5_000, 240}},
		{"scaling", (*bench).scaling, size{10_000, 288}, size{1_000, 288}},
		{"import", (*bench).importLines, size{10_000, 2880}, size{2_000, 720}},
		{"cassandra", (*bench).cassandra, size{50_000, 360}, size{5_000, 120}},
		{name: "real", run: (*bench).recordings},
	}
}

// bench is one run of the benchmark.
type bench struct {
	options
	// work holds a folder for each store that is started.
	work   string
	report report
}

func main() {
	log.SetFlags(log.Ltime)
	var b bench
	kong.Parse(&b.options, kong.Name("bench"), kong.Vars{
		"workloads": "wide,recovery,deep,long,rollups,sparse,churn,scaling,import,cassandra,real",
		"stores":    "salar,victoria,prometheus",
		"states":    "written,live,restarted",
	}).FatalIfErrorf(b.run())
}

func (b *bench) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The heap is mostly request bodies: dear to double, and free to scan.
	debug.SetGCPercent(25)

	if b.work, err = os.MkdirTemp(b.Dir, "salar-bench-"); err != nil {
		return err
	}
	if b.Keep {
		log.Printf("data and logs stay in %s", b.work)
	} else {
		defer os.RemoveAll(b.work)
	}
	for _, w := range workloads() {
		if slices.Contains(b.Workloads, w.name) && ctx.Err() == nil {
			b.runWorkload(ctx, w)
		}
	}
	if len(b.Workloads) > 1 {
		fmt.Print("# All workloads\n\n", b.report.overview())
	}
	if len(b.report.failures) > 0 {
		return errors.New("a store failed or answered wrongly")
	}
	return ctx.Err()
}

// runWorkload prints its results at once, so that nothing which goes wrong later can lose them.
func (b *bench) runWorkload(ctx context.Context, w workload) {
	start, before := time.Now(), b.report.mark()
	defer func() {
		if cause := recover(); cause != nil {
			b.report.check(w.name, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		fmt.Printf("# %s, in %s\n\n%s\n", w.name, time.Since(start).Round(time.Second), b.report.since(before))
		debug.FreeOSMemory()
	}()
	b.report.check(w.name, w.run(b, ctx, b.size(w)))
}

func (o *options) size(w workload) size {
	s := w.full
	if o.Quick {
		s = w.quick
	}
	return size{series: cmp.Or(o.Series, s.series), scrapes: max(2, cmp.Or(o.Scrapes, s.scrapes))}
}

func (o *options) queryTime() time.Duration {
	if o.Quick {
		return cmp.Or(o.QueryTime, 50*time.Millisecond)
	}
	return cmp.Or(o.QueryTime, time.Second)
}

// fleet describes a fleet whose last scrape is over at the end time.
func (o *options) fleet(s size, interval time.Duration) fleet.Config {
	end := cmp.Or(o.End, time.Now().Truncate(time.Minute))
	return fleet.Config{Seed: o.Seed, Series: s.series, Interval: interval, Start: end.Add(-time.Duration(s.scrapes) * interval)}
}

// inRuns encodes a fleet's first scrapes with each series' samples together. Prometheus takes those
// ten times as fast, so it gets them wherever its writes are not what is timed.
func (o *options) inRuns(ctx context.Context, f *fleet.Fleet, scrapes int, roundSpan time.Duration) ([]load.Round, error) {
	encoder := load.NewEncoder(f, load.RemoteWrite1)
	encoder.Backfill, encoder.RoundSpan = true, roundSpan
	parts, err := o.encode(ctx, encoder, scrapes)
	if err != nil {
		return nil, err
	}
	return parts[0], nil
}

// encode returns the rounds of each of some consecutive numbers of scrapes.
func (o *options) encode(ctx context.Context, encoder *load.Encoder, scrapes ...int) ([][]load.Round, error) {
	start := time.Now()
	encoder.Limit = o.RequestGiB << 30
	parts, samples := make([][]load.Round, len(scrapes)), 0
	for i, n := range scrapes {
		var err error
		if parts[i], err = encoder.Encode(ctx, n); err != nil {
			return nil, err
		}
		samples += load.Samples(parts[i])
	}
	log.Printf("encoded %s samples as %s in %s", count(float64(samples)), byteSize(float64(encoder.Bytes())), seconds(time.Since(start).Seconds()))
	return parts, nil
}
