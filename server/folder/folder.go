// Package folder knows the data folder: what lies where, who holds it, and how full its disk is.
package folder

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/internal/durable"
)

// The entries of a data folder.
const (
	// Store holds the engine's files.
	Store = "store"
	// Checkpoint holds links to the store's files while a backup reads them.
	Checkpoint = "checkpoint"
	// Restoring is renamed to Store once a restore is whole.
	Restoring = "restoring"
	// LockFile is held by the one process that uses the folder.
	LockFile = "LOCK"
)

// Lock creates dir if need be, and holds it until the result is closed or the process ends.
func Lock(fs vfs.FS, dir string) (io.Closer, error) {
	if err := durable.MakeFolder(fs, dir); err != nil {
		return nil, err
	}
	lock, err := fs.Lock(fs.PathJoin(dir, LockFile))
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("the folder %s is in use by another Salar process: stop that, or choose another folder with --data", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the folder %s: %w", dir, err)
	}
	return lock, nil
}

// Exists reports whether there is a file or folder at path.
func Exists(fs vfs.FS, path string) (bool, error) {
	_, err := fs.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
