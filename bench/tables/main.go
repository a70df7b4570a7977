// Command tables times Salar's Bigtable API beside bttest, Google's in-memory emulator, and shows
// that a very wide row and a very tall table pass through Salar in bounded memory. Each server is a
// process of its own, and Salar syncs every write.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"

	"cloud.google.com/go/bigtable/bttest"
	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/salar/salar/bench/rig"
)

type options struct {
	Bin   string `default:"bin" help:"Folder with salar."`
	Dir   string `type:"existingdir" help:"Folder on the disk to measure (default: the temporary folder)."`
	Quick bool   `help:"Use a fiftieth of each size."`

	Rows    int `default:"500000" help:"Rows of the table that is timed."`
	Reads   int `default:"20000" help:"Point reads."`
	Clients int `default:"4" help:"Concurrent clients."`
	Wide    int `default:"1000000" help:"Columns of the wide row."`
	Tall    int `default:"10000000" help:"Rows of the tall table."`

	Emulate string `hidden:"" help:"Serve bttest on this address."`
}

func main() {
	var o options
	kong.Parse(&o, kong.Name("tables"), kong.Description("Time Salar's Bigtable API beside Google's emulator."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (o options) run(ctx context.Context) (err error) {
	if o.Emulate != "" {
		return emulate(ctx, o.Emulate)
	}
	if o.Quick {
		o.Rows, o.Reads, o.Wide, o.Tall = o.Rows/50, o.Reads/50, o.Wide/50, o.Tall/50
	}
	if o.Dir, err = os.MkdirTemp(o.Dir, "salar-tables-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.Dir)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	if err := o.compare(ctx, out); err != nil {
		return err
	}
	return o.showMemory(ctx, out)
}

func emulate(ctx context.Context, addr string) error {
	server, err := bttest.NewServer(addr)
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Close()
	return nil
}

func (o options) compare(ctx context.Context, out *tabwriter.Writer) error {
	var results [2][]timing
	for i, prepare := range []func() (*rig.Process, string, error){o.salar, o.emulator} {
		err := withServer(ctx, prepare, func(s *server) (err error) {
			results[i], err = s.timeWorkloads(ctx, o)
			return err
		})
		if err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "\tSalar\tbttest\tratio\tSalar's CPU\tbttest's CPU\tratio")
	for i, ours := range results[0] {
		theirs := results[1][i]
		fmt.Fprintf(out, "%s\t%.0f rows/s\t%.0f rows/s\t%.1f×\t%.2f µs/row\t%.2f µs/row\t%.1f×\n", ours.name,
			ours.rowsPerSecond, theirs.rowsPerSecond, ours.rowsPerSecond/theirs.rowsPerSecond,
			ours.cpuMicros, theirs.cpuMicros, theirs.cpuMicros/ours.cpuMicros)
	}
	return out.Flush()
}

func (o options) showMemory(ctx context.Context, out *tabwriter.Writer) error {
	fmt.Fprintln(out, "\nWritten and scanned\tData\tSalar's peak memory")
	for _, shape := range []shape{{rows: 1, columns: o.Wide}, {rows: o.Tall, columns: 1}} {
		err := withServer(ctx, o.salar, func(s *server) error {
			if err := s.write(ctx, shape, o.Clients); err != nil {
				return err
			}
			if err := s.scanChunks(ctx, shape); err != nil {
				return err
			}
			usage, err := s.process.Usage()
			fmt.Fprintf(out, "%d × %d cells\t%s\t%s\n", shape.rows, shape.columns,
				humanize.IBytes(uint64(shape.cells()*valueBytes)), humanize.IBytes(uint64(usage.PeakMemory)))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (o options) salar() (*rig.Process, string, error) {
	dir, err := os.MkdirTemp(o.Dir, "")
	if err != nil {
		return nil, "", err
	}
	s, err := rig.Salar(rig.Spec{Bin: o.Bin, Dir: dir})
	if err != nil {
		return nil, "", err
	}
	return &s.Process, s.GRPCAddr, nil
}

func (o options) emulator() (*rig.Process, string, error) {
	self, selfErr := os.Executable()
	addrs, addrErr := rig.FreeAddrs(1)
	if err := errors.Join(selfErr, addrErr); err != nil {
		return nil, "", err
	}
	return &rig.Process{Path: self, Args: []string{"--emulate", addrs[0]}, LogFile: filepath.Join(o.Dir, "bttest.log")}, addrs[0], nil
}
