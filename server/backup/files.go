package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// copyHashed copies src to dst and returns the SHA-256 of what passed.
func copyHashed(dst io.Writer, src io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(dst, io.TeeReader(src, hash))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// copyFileHashed is copyHashed from a file.
func copyFileHashed(dst io.Writer, fs vfs.FS, path string) (string, error) {
	src, err := fs.Open(path)
	if err != nil {
		return "", err
	}
	defer src.Close()
	return copyHashed(dst, src)
}

// copyVerified copies a file out of the backup in dir, and fails if it is not what was stored.
func copyVerified(dst io.Writer, fs vfs.FS, dir string, f File) error {
	path := fs.PathJoin(dir, filesName, f.SHA256)
	sum, err := copyFileHashed(dst, fs, path)
	if err != nil {
		return fmt.Errorf("copying %s: %w", f.Name, err)
	}
	if sum != f.SHA256 {
		return fmt.Errorf("the backup is damaged: %s (%s) does not match its checksum", path, f.Name)
	}
	return nil
}

// writeSynced creates a file and makes its contents, though not its name, durable.
func writeSynced(fs vfs.FS, path string, fill func(io.Writer) error) error {
	f, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
