package backup

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/server/internal/reply"
)

// Source serves backups, one at a time. The request is the manifest of what the client has, or
// nothing. The reply is a tar archive: the files that the client lacks, then the new manifest.
type Source struct {
	FS vfs.FS
	// Dir is a scratch path on the store's file system.
	Dir string
	// StoreID returns the store's permanent name.
	StoreID func(context.Context) (string, error)
	// Checkpoint creates dir as a consistent copy of the store.
	Checkpoint func(dir string) error
	Logger     *slog.Logger

	busy sync.Mutex
}

func (s *Source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var have Manifest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxManifestBytes)).Decode(&have); err != nil && !errors.Is(err, io.EOF) {
		reply.Error(w, http.StatusBadRequest, "the body must be empty or a backup's manifest: "+err.Error())
		return
	}
	if !s.busy.TryLock() {
		reply.Error(w, http.StatusConflict, "another backup is running")
		return
	}
	defer s.busy.Unlock()
	id, err := s.StoreID(r.Context())
	if err != nil {
		reply.Error(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	if have.Store != "" && have.Store != id {
		reply.Error(w, http.StatusConflict, "the folder holds a backup of another store: choose a new folder")
		return
	}
	defer s.removeCheckpoint()
	manifest, err := s.prepare(id)
	if err != nil {
		reply.Error(w, http.StatusServiceUnavailable, "making a checkpoint: "+err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/x-tar")
	if err := s.send(w, manifest, have.Files); err != nil {
		s.Logger.Warn("a backup was cut short", "err", err)
		panic(http.ErrAbortHandler)
	}
	s.Logger.Info("sent a backup", "files", len(manifest.Files), "bytes", manifest.Bytes())
}

func (s *Source) removeCheckpoint() {
	if err := s.FS.RemoveAll(s.Dir); err != nil {
		s.Logger.Warn("cannot remove a backup's checkpoint", "err", err)
	}
}

func (s *Source) prepare(id string) (*Manifest, error) {
	s.removeCheckpoint()
	manifest := &Manifest{Format: formatVersion, Store: id, Taken: time.Now().UTC()}
	if err := s.Checkpoint(s.Dir); err != nil {
		return nil, err
	}
	return manifest, s.list(manifest, "")
}

// list adds the files under a folder of the checkpoint, without their hashes.
func (s *Source) list(manifest *Manifest, sub string) error {
	names, err := s.FS.List(s.FS.PathJoin(s.Dir, sub))
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		name = path.Join(sub, name)
		info, err := s.FS.Stat(s.FS.PathJoin(s.Dir, name))
		if err != nil {
			return err
		}
		if !info.IsDir() {
			manifest.Files = append(manifest.Files, File{Name: name, Size: info.Size(), Modified: info.ModTime().UnixNano()})
		} else if err := s.list(manifest, name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) send(w io.Writer, manifest *Manifest, have []File) error {
	known := make(map[File]string, len(have))
	for _, f := range have {
		// Only these never change once written. A coarse clock could hide a change to any other.
		if ext := path.Ext(f.Name); ext == ".sst" || ext == ".blob" {
			known[File{Name: f.Name, Size: f.Size, Modified: f.Modified}] = f.SHA256
		}
	}
	archive := tar.NewWriter(w)
	begin := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o640, ModTime: manifest.Taken})
	}
	for i, f := range manifest.Files {
		sum, unchanged := known[f]
		if !unchanged {
			err := begin(path.Join(filesName, f.Name), f.Size)
			if err == nil {
				sum, err = copyFileHashed(archive, s.FS, s.FS.PathJoin(s.Dir, f.Name))
			}
			if err != nil {
				return fmt.Errorf("sending %s: %w", f.Name, err)
			}
		}
		manifest.Files[i].SHA256 = sum
	}
	encoded, err := manifest.encode()
	if err != nil {
		return err
	}
	if err := begin(manifestName, int64(len(encoded))); err != nil {
		return err
	}
	if _, err := archive.Write(encoded); err != nil {
		return err
	}
	return archive.Close()
}
