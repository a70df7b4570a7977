package backup

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/internal/durable"
	"github.com/salar/salar/server/folder"
)

// Fetch posts a request to Path and returns the body of a successful reply.
type Fetch func(request []byte) (io.ReadCloser, error)

// Result describes a finished backup.
type Result struct {
	*Manifest
	// Copied is the number of bytes that the folder did not have yet.
	Copied int64
}

// Take brings the backup in dir up to date. If it fails, the earlier backup is still whole.
func Take(fs vfs.FS, dir string, fetch Fetch) (Result, error) {
	if err := requireOnly(fs, dir, manifestName, filesName, partialName); err != nil {
		return Result{}, fmt.Errorf("a backup needs an empty folder or an earlier backup: %w", err)
	}
	lock, err := folder.Lock(fs, dir)
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	t := target{fs: fs, dir: dir, files: fs.PathJoin(dir, filesName)}
	request, err := t.inventory()
	if err != nil {
		return Result{}, err
	}
	reply, err := fetch(request)
	if err != nil {
		return Result{}, err
	}
	defer reply.Close()
	result, err := t.receive(tar.NewReader(reply))
	if err != nil {
		return Result{}, fmt.Errorf("receiving the backup: %w", err)
	}
	// The reply ends once the server is free to take the next backup.
	if _, err := io.Copy(io.Discard, reply); err != nil {
		return Result{}, fmt.Errorf("receiving the backup: %w", err)
	}
	if err := t.commit(result.Manifest); err != nil {
		return Result{}, err
	}
	return result, t.prune(result.Manifest)
}

// requireOnly fails if dir holds anything but the given names, a lock and what a fresh file system has.
func requireOnly(fs vfs.FS, dir string, allowed ...string) error {
	names, err := fs.List(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, name := range names {
		if name != folder.LockFile && name != "lost+found" && !slices.Contains(allowed, name) {
			return fmt.Errorf("%s already holds %q", dir, name)
		}
	}
	return nil
}

// target is a locked backup folder.
type target struct {
	fs         vfs.FS
	dir, files string
}

// inventory lists the files that are present and intact; the server sends the rest again.
func (t target) inventory() ([]byte, error) {
	have, err := readManifest(t.fs, t.dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.dir, err)
	}
	have.Files = slices.DeleteFunc(have.Files, func(f File) bool { return copyVerified(io.Discard, t.fs, t.dir, f) != nil })
	return json.Marshal(have)
}

func (t target) receive(archive *tar.Reader) (result Result, err error) {
	if err := durable.MakeFolder(t.fs, t.files); err != nil {
		return result, err
	}
	partial := t.fs.PathJoin(t.files, partialName)
	for {
		header, err := archive.Next()
		if err != nil {
			return result, err
		}
		if header.Name == manifestName {
			result.Manifest, err = decodeManifest(archive)
			return result, err
		}
		var sum string
		err = writeSynced(t.fs, partial, func(w io.Writer) (err error) {
			sum, err = copyHashed(w, archive)
			return err
		})
		if err != nil {
			return result, err
		}
		if err := t.fs.Rename(partial, t.fs.PathJoin(t.files, sum)); err != nil {
			return result, err
		}
		result.Copied += header.Size
	}
}

// commit makes the manifest the folder's backup. A file that changed on the way was stored under
// another hash than the server's, and shows here as missing.
func (t target) commit(manifest *Manifest) error {
	for _, f := range manifest.Files {
		if _, err := t.fs.Stat(t.fs.PathJoin(t.files, f.SHA256)); err != nil {
			return fmt.Errorf("%s did not arrive intact: %w", f.Name, err)
		}
	}
	if err := durable.SyncFolder(t.fs, t.files); err != nil {
		return err
	}
	encoded, err := manifest.encode()
	if err != nil {
		return err
	}
	partial := t.fs.PathJoin(t.dir, partialName)
	err = writeSynced(t.fs, partial, func(w io.Writer) error {
		_, err := w.Write(encoded)
		return err
	})
	if err != nil {
		return err
	}
	if err := t.fs.Rename(partial, t.fs.PathJoin(t.dir, manifestName)); err != nil {
		return err
	}
	return durable.SyncFolder(t.fs, t.dir)
}

func (t target) prune(manifest *Manifest) error {
	needed := make(map[string]bool, len(manifest.Files))
	for _, f := range manifest.Files {
		needed[f.SHA256] = true
	}
	names, err := t.fs.List(t.files)
	for _, name := range names {
		if isDigest(name) && !needed[name] {
			err = errors.Join(err, t.fs.Remove(t.fs.PathJoin(t.files, name)))
		}
	}
	if err != nil {
		return fmt.Errorf("the backup is whole, but files of the earlier one remain: %w", err)
	}
	return nil
}
