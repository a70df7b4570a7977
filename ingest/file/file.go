// Package file finds the files to import, tells their formats, and hands them to the readers.
package file

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest/file/blocks"
	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/ingest/file/sheet"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Importer reads files into a sink.
type Importer struct {
	Sink record.Sink
	// Report hears of what is left out.
	Report record.Report
	// Labels are given to every series, in place of its own of the same names.
	Labels []labels.Label
	// Format overrides what a file's name and contents suggest.
	Format Format
	Sheet  sheet.Options
	// Stdin is read for the path Stdin.
	Stdin io.Reader
	// Progress, if set, is often told what share of a source is read; -1 if its size is unknown.
	Progress func(source string, share float64)

	inArchive bool
}

// Source is a file or a block.
type Source struct {
	Path string
	// Name is what messages call it.
	Name  string
	block bool
}

// Find returns the sources in a file or folder, in order of name. A folder gives all the files
// below it, except that Prometheus's data folder gives only its blocks.
func (im *Importer) Find(path string) ([]Source, error) {
	if path == Stdin {
		return []Source{{Path: Stdin, Name: "standard input"}}, nil
	}
	return im.find(path, path)
}

func (im *Importer) find(path, name string) (sources []Source, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() || blocks.IsBlock(path) {
		return []Source{{Path: path, Name: name, block: info.IsDir()}}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	isBlock := func(e fs.DirEntry) bool {
		return !strings.Contains(e.Name(), ".tmp") && blocks.IsBlock(filepath.Join(path, e.Name()))
	}
	hasLog := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() && e.Name() == "wal" })
	if hasLog {
		im.Report.Note(name, "the last hours are in Prometheus's write-ahead log, which is not read; a snapshot has them as a block")
	}
	onlyBlocks := hasLog || slices.ContainsFunc(entries, isBlock)
	for _, e := range entries {
		inner := filepath.Join(path, e.Name())
		if strings.HasPrefix(e.Name(), ".") || onlyBlocks && !isBlock(e) || !onlyBlocks && !isPlain(inner, e) {
			continue
		}
		found, err := im.find(inner, filepath.Join(name, e.Name()))
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

// isPlain accepts folders, files and links to files: a link to a folder may loop, a pipe may hang.
func isPlain(path string, e fs.DirEntry) bool {
	info, err := os.Stat(path)
	return e.IsDir() || err != nil || info.Mode().IsRegular()
}

// Read passes a source's records to the sink.
func (im *Importer) Read(ctx context.Context, source Source) error {
	progress := func(share float64) {
		if im.Progress != nil {
			im.Progress(source.Name, share)
		}
	}
	if source.block {
		return blocks.Read(ctx, source.Path, im.destination(source.Name), progress)
	}
	in := &meter{ctx: ctx, in: im.Stdin, progress: progress}
	if source.Path != Stdin {
		f, err := os.Open(source.Path)
		if err != nil {
			return err
		}
		defer f.Close()
		if info, err := f.Stat(); err == nil {
			in.size = info.Size()
		}
		in.in = f
	}
	return im.readStream(ctx, source.Name, in)
}

// meter reports progress, and ends a long read when the context does.
type meter struct {
	ctx        context.Context
	in         io.Reader
	done, size int64
	progress   func(share float64)
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.in.Read(p)
	if m.done += int64(n); m.size > 0 {
		m.progress(float64(m.done) / float64(m.size))
	} else {
		m.progress(-1)
	}
	return n, err
}
