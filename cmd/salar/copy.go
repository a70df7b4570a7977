package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/server/config"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/storage/engines"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/storecopy"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tableserver"
	"github.com/salar/salar/storage/tablet"
)

// copyMemory keeps an embedded engine's cache small, since a copy reads no block twice in a row.
const copyMemory = 256 << 20

type copyCommand struct {
	From    string `help:"Data folder or engine URL of a stopped store." placeholder:"DIR|URL" required:""`
	To      string `help:"Data folder or engine URL that holds no store, or an unfinished copy to resume." placeholder:"DIR|URL" required:""`
	Restart bool   `help:"Discard an unfinished copy in the target instead of resuming it."`
}

func (c *copyCommand) Run(ctx context.Context, std streams) (err error) {
	if c.From == "" || c.To == "" || filepath.Clean(c.From) == filepath.Clean(c.To) {
		return errors.New("--from and --to must name two different places")
	}
	from, source, err := openSource(ctx, c.From)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	defer func() { err = errors.Join(err, from.close()) }()
	if err := noteUsersTables(ctx, from.engine, std.err); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	to, err := openPlace(ctx, c.To)
	if err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	defer func() { err = errors.Join(err, to.close()) }()

	line := newProgressLine(std.err)
	checked, err := source.CopyTo(ctx, to.engine, storecopy.Options{Restart: c.Restart, Progress: func(p storecopy.Progress) {
		if line.due() {
			line.draw(describeProgress(p))
		}
	}})
	line.clearProgress()
	if errors.Is(err, context.Canceled) || errors.Is(err, table.ErrUnavailable) {
		return fmt.Errorf("stopped; run the copy again, without --restart, to resume: %w", err)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintf(std.out, "Copied and checked %s. The store has %s and promotes %q.\n",
		describeTally(checked), counted(source.Layout.Buckets, "bucket"), strings.Join(source.Layout.Promoted, ","))
	return err
}

func describeProgress(p storecopy.Progress) string {
	line := "copying " + p.Table
	if p.Checking {
		line = "checking " + p.Table
	}
	if p.Share >= 0 {
		line += fmt.Sprintf(", %.0f%%", 100*p.Share)
	}
	return line + ": " + describeTally(p.Tally) + " so far"
}

func describeTally(t storecopy.Tally) string {
	return fmt.Sprintf("%s (%s)", counted(int(t.Cells), "cell"), config.Bytes(t.Bytes))
}

// place is an open engine and, for a data folder, its lock.
type place struct {
	engine table.Engine
	lock   io.Closer
}

func (p place) close() error {
	err := p.engine.Close()
	if p.lock != nil {
		err = errors.Join(err, p.lock.Close())
	}
	return err
}

func openPlace(ctx context.Context, where string) (p place, err error) {
	if engines.IsURL(where) {
		p.engine, err = engines.Open(ctx, where, engines.Options{})
		return p, err
	}
	if p.lock, err = folder.Lock(vfs.Default, where); err != nil {
		return p, err
	}
	p.engine, err = tablet.Open(filepath.Join(where, folder.Store), tablet.Options{Memory: copyMemory, Manual: true, Accept: func(found table.Engine) error {
		if err := series.CheckFormat(ctx, found); !errors.Is(err, series.ErrHalfCopied) {
			return err
		}
		return nil
	}})
	if err != nil {
		return p, errors.Join(err, p.lock.Close())
	}
	return p, nil
}

// openSource makes no folder where there is none, and refuses a store that is in use.
func openSource(ctx context.Context, where string) (place, *storecopy.Source, error) {
	if !engines.IsURL(where) {
		if exists, err := folder.Exists(vfs.Default, filepath.Join(where, folder.Store)); !exists {
			return place{}, nil, cmp.Or(err, fmt.Errorf("%s is not a data folder that holds a store", where))
		}
	}
	p, err := openPlace(ctx, where)
	if err != nil {
		return p, nil, err
	}
	inUse, err := cluster.InUse(ctx, p.engine)
	if inUse {
		err = errors.New("nodes are running on it: stop them all first")
	}
	var source *storecopy.Source
	if err == nil {
		source, err = storecopy.OpenSource(ctx, p.engine)
	}
	if err != nil {
		return p, nil, errors.Join(err, p.close())
	}
	return p, source, nil
}

// noteUsersTables names the tables of the table API, which only the embedded engine serves.
func noteUsersTables(ctx context.Context, engine table.Engine, out io.Writer) error {
	admin, ok := engine.(table.Admin)
	if !ok {
		return nil
	}
	schemas, err := admin.Schemas(ctx, "")
	for _, schema := range schemas {
		if tenant, name, ok := tableserver.Owner(schema.Name); ok {
			fmt.Fprintln(out, client.Printable(fmt.Sprintf("Not copied: %s of the tenant %s. Tables of the table API stay in the source.", name, tenant)))
		}
	}
	return err
}
