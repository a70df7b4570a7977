package tablet

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2"

	"github.com/salar/salar/storage/table"
)

// inspect reads the folder without changing it. Merely opening Pebble for writing rewrites files,
// in this release's format, so whatever could refuse the folder has to come first.
func (e *Engine) inspect() error {
	var exists bool
	for _, name := range []string{logDir, dataDir} {
		found, err := pebble.Peek(e.path(name), e.opts.FS)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unreadable(err)
		}
		exists = err == nil && found.Exists
	}
	if !exists {
		return nil
	}
	options := dataOptions(e.cache.Cache)
	options.ReadOnly = true
	data, err := openStore(e.path(dataDir), options, e.opts.FS, e.opts.Logger)
	if err != nil {
		return unreadable(err)
	}
	view := &Engine{opts: e.opts, cache: e.cache, data: data, open: e.open, tables: map[string]*Table{}}
	if err = view.loadTables(); err == nil && e.opts.Accept != nil {
		err = e.opts.Accept(view)
	}
	return errors.Join(err, data.close())
}

// unreadable adds advice to an error that is neither damage nor the file system's: Pebble has no
// mark for a format or a comparer that it does not know.
func unreadable(err error) error {
	if _, ofFiles := errors.AsType[*fs.PathError](err); ofFiles || errors.Is(err, table.ErrCorrupt) || errors.Is(err, table.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("this release cannot read the store, and has left it as it is: run a newer Salar (%w)", err)
}
