package file

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// readArchive unpacks a tar file, since a block can only be read from a folder.
func (im *Importer) readArchive(ctx context.Context, name string, r io.Reader) (err error) {
	dir, err := os.MkdirTemp("", "salar-import-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := unpack(r, dir); err != nil {
		return fmt.Errorf("unpacking: %w", err)
	}
	sources, err := im.find(dir, name)
	if err != nil {
		return err
	}
	inner := *im
	inner.inArchive = true
	for _, source := range sources {
		if err := inner.Read(ctx, source); err != nil {
			return fmt.Errorf("%s: %w", strings.TrimPrefix(source.Name, name+string(filepath.Separator)), err)
		}
	}
	return nil
}

// unpack writes the regular files of a tar archive below dir, and nowhere else.
func unpack(r io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			err = unpackFile(root, strings.TrimLeft(header.Name, "/"), archive)
		}
		if err != nil {
			return err
		}
	}
}

func unpackFile(root *os.Root, name string, contents io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, contents)
	return errors.Join(err, f.Close())
}
