// Package backup copies a live store into a folder over HTTP, and restores a store from one.
//
// A backup folder holds manifest.json and files/, where each file is named by its SHA-256. New
// files are added first, then the manifest is replaced in one rename, and only then are the files
// that it no longer names removed. The folder therefore always holds one whole backup.
package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Path is where the server takes requests for backups.
const Path = "/api/v1/admin/backup"

const (
	formatVersion = 1
	manifestName  = "manifest.json"
	filesName     = "files"
	partialName   = "partial"
	// maxManifestBytes holds the list of some 300,000 files.
	maxManifestBytes = 64 << 20
)

// Manifest lists the files of a backup. As a request, it lists those that the client has.
type Manifest struct {
	Format int `json:"format"`
	// Store tells stores apart, so that one's backup never replaces another's.
	Store string    `json:"store"`
	Taken time.Time `json:"taken"`
	Files []File    `json:"files"`
	// Checksum covers the other fields.
	Checksum string `json:"checksum"`
}

// File is one of the engine's files.
type File struct {
	// Name is the slash-separated path within the store.
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Modified, in nanoseconds, tells the file from a later one of the same name and size.
	Modified int64  `json:"modified"`
	SHA256   string `json:"sha256"`
}

// Bytes returns the size of all the files.
func (m *Manifest) Bytes() (total int64) {
	for _, f := range m.Files {
		total += f.Size
	}
	return total
}

func (m *Manifest) checksum() string {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, m.Format, m.Store, m.Taken.UnixNano())
	for _, f := range m.Files {
		_, _ = fmt.Fprintln(hash, f.Name, f.Size, f.Modified, f.SHA256)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (m *Manifest) encode() ([]byte, error) {
	m.Checksum = m.checksum()
	return json.MarshalIndent(m, "", " ")
}

func decodeManifest(r io.Reader) (*Manifest, error) {
	var m Manifest
	// The fields of a newer format may have other types.
	if err := json.NewDecoder(io.LimitReader(r, maxManifestBytes)).Decode(&m); err != nil && m.Format <= formatVersion {
		return nil, fmt.Errorf("reading the manifest: %w", err)
	}
	if m.Format != formatVersion {
		return nil, fmt.Errorf("the manifest has format %d, and this Salar reads format %d", m.Format, formatVersion)
	}
	if m.Checksum != m.checksum() {
		return nil, errors.New("the manifest is damaged: its checksum does not match")
	}
	for _, f := range m.Files {
		if !fs.ValidPath(f.Name) || !filepath.IsLocal(f.Name) || !isDigest(f.SHA256) {
			return nil, fmt.Errorf("the manifest has an invalid entry for %q", f.Name)
		}
	}
	return &m, nil
}

func readManifest(fsys vfs.FS, dir string) (*Manifest, error) {
	f, err := fsys.Open(fsys.PathJoin(dir, manifestName))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return decodeManifest(f)
}

func isDigest(s string) bool {
	sum, err := hex.DecodeString(s)
	return err == nil && len(sum) == sha256.Size
}
