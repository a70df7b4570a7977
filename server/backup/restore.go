package backup

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/internal/durable"
	"github.com/salar/salar/server/folder"
)

// Restore verifies the backup in dir and makes it the store of the data folder, which must hold
// none. The store appears whole or not at all.
func Restore(fs vfs.FS, dir, data string) (*Manifest, error) {
	manifest, err := readManifest(fs, dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no finished backup: it has no %s", dir, manifestName)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if err := requireOnly(fs, data, folder.Restoring); err != nil {
		return nil, fmt.Errorf("a restore never overwrites, so it needs a new or empty folder: %w", err)
	}
	lock, err := folder.Lock(fs, data)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	staging := fs.PathJoin(data, folder.Restoring)
	if err := fs.RemoveAll(staging); err != nil {
		return nil, err
	}
	for _, f := range manifest.Files {
		if err := restoreFile(fs, dir, staging, f); err != nil {
			return nil, errors.Join(err, fs.RemoveAll(staging))
		}
	}
	if err := fs.Rename(staging, fs.PathJoin(data, folder.Store)); err != nil {
		return nil, err
	}
	return manifest, durable.SyncFolder(fs, data)
}

func restoreFile(fs vfs.FS, dir, staging string, f File) error {
	path := fs.PathJoin(staging, f.Name)
	if err := durable.MakeFolder(fs, fs.PathDir(path)); err != nil {
		return err
	}
	if err := writeSynced(fs, path, func(w io.Writer) error { return copyVerified(w, fs, dir, f) }); err != nil {
		return err
	}
	return durable.SyncFolder(fs, fs.PathDir(path))
}
