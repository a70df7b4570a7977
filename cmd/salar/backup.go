package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/server/backup"
	"github.com/salar/salar/server/config"
)

type backupCommand struct {
	client.Flags `embed:""`

	Dir string `arg:"" help:"A new folder, or an earlier backup to bring up to date."`
}

func (c *backupCommand) Run(ctx context.Context, std streams) error {
	remote, err := c.Client()
	if err != nil {
		return err
	}
	result, err := backup.Take(vfs.Default, c.Dir, func(request []byte) (io.ReadCloser, error) {
		response, err := remote.Do(ctx, client.Request{
			Method: http.MethodPost, Path: backup.Path, Header: http.Header{"Content-Type": {"application/json"}}, Body: request,
		})
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(std.out, "Backed up %s to %s, of which %s was new.\n", config.Bytes(result.Bytes()), c.Dir, config.Bytes(result.Copied))
	return err
}

type restoreCommand struct {
	Data   string `help:"Data folder to create. It must be new or empty." placeholder:"DIR" required:""`
	Backup string `arg:"" help:"Folder that salar backup wrote."`
}

func (c *restoreCommand) Run(std streams) error {
	manifest, err := backup.Restore(vfs.Default, c.Backup, c.Data)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(std.out, "Verified the backup of %s and restored %s to %s.\n",
		manifest.Taken.Format(time.RFC3339), config.Bytes(manifest.Bytes()), c.Data)
	return err
}
