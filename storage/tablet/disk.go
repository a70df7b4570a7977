package tablet

import (
	"errors"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/internal/durable"
)

const fullDiskPause = 100 * time.Millisecond

// disk is the file system that one Pebble store sees. It waits out a full disk, which Pebble
// would take as fatal, and lets the store delete the WAL files that Pebble keeps for reuse.
type disk struct {
	vfs.FS
	dir string
	// patient is set while the store is open; before and after, a full disk is an error.
	patient atomic.Bool
	// waiting counts the operations that are waiting for space.
	waiting atomic.Int32
	// noReuse makes the next WAL a new file.
	noReuse atomic.Bool
	// reusing orders the reuse of a WAL with its removal.
	reusing sync.Mutex
}

func (d *disk) untilSpace(op func() error) error {
	err := op()
	if err == nil || !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	d.waiting.Add(1)
	defer d.waiting.Add(-1)
	for errors.Is(err, syscall.ENOSPC) && d.patient.Load() {
		time.Sleep(fullDiskPause)
		err = op()
	}
	return err
}

func (d *disk) open(op func() (vfs.File, error)) (vfs.File, error) {
	file := &diskFile{disk: d}
	err := d.untilSpace(func() (err error) {
		file.File, err = op()
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.beforeMarker(name); err != nil {
		return nil, err
	}
	if d.PathDir(name) != d.dir {
		// A checkpoint or a staged file that runs out of space just fails.
		return d.FS.Create(name, category)
	}
	return d.open(func() (vfs.File, error) { return d.FS.Create(name, category) })
}

func (d *disk) Remove(name string) error {
	if err := d.beforeMarker(name); err != nil {
		return err
	}
	return d.FS.Remove(name)
}

// beforeMarker syncs the folder before one of Pebble's marker files comes or goes. Pebble syncs only
// afterwards, so a loss of power could keep a marker without the manifest that it names, or lose the
// old marker without keeping the new one.
func (d *disk) beforeMarker(name string) error {
	if !strings.HasPrefix(d.PathBase(name), "marker.") {
		return nil
	}
	return durable.SyncFolder(d.FS, d.PathDir(name))
}

func (d *disk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if d.noReuse.Load() {
		if err := d.discard(old); err != nil {
			return nil, err
		}
	}
	return d.open(func() (vfs.File, error) {
		d.reusing.Lock()
		defer d.reusing.Unlock()
		if _, err := d.Stat(old); errors.Is(err, fs.ErrNotExist) {
			return d.FS.Create(name, category)
		}
		return d.FS.ReuseForWrite(old, name, category)
	})
}

// discard removes an obsolete file, unless Pebble has already removed or reused it.
func (d *disk) discard(name string) error {
	d.reusing.Lock()
	defer d.reusing.Unlock()
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *disk) Unwrap() vfs.FS { return d.FS }

type diskFile struct {
	vfs.File
	disk *disk
}

func (f *diskFile) Write(p []byte) (written int, err error) {
	err = f.disk.untilSpace(func() error {
		n, err := f.File.Write(p[written:])
		written += max(n, 0)
		return err
	})
	return written, err
}

// Preallocate does nothing: a reused WAL has its space already, and an idle one should take none.
func (f *diskFile) Preallocate(_, _ int64) error { return nil }
