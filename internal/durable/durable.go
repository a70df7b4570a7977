// Package durable makes folders, and the names in them, outlast a loss of power.
package durable

import (
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// MakeFolder creates dir and its missing parents, readable by the owner's group at most.
func MakeFolder(fs vfs.FS, dir string) error {
	parent := fs.PathDir(fs.PathJoin(dir))
	if _, err := fs.Stat(dir); !errors.Is(err, os.ErrNotExist) || parent == dir {
		return err
	}
	if err := MakeFolder(fs, parent); err != nil {
		return err
	}
	if err := fs.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return SyncFolder(fs, parent)
}

// SyncFolder makes the names in dir durable.
func SyncFolder(fs vfs.FS, dir string) error {
	folder, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
