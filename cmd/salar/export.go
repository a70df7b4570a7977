package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/query/export"
)

type exportCommand struct {
	client.Flags `embed:""`

	Selectors []string `arg:"" help:"Series to export, such as 'up{job=\"api\"}'; '{__name__!=\"\"}' is all of them." name:"selector"`
	Start     string   `help:"Leave out what is older: RFC 3339, a date, seconds since 1970, or an age such as 90m." placeholder:"TIME"`
	End       string   `help:"Leave out what is newer, spelled as --start is." placeholder:"TIME"`
}

// Run copies the server's export to standard output.
func (c *exportCommand) Run(ctx context.Context, std streams) error {
	params, now := url.Values{"match[]": c.Selectors}, time.Now()
	for name, text := range map[string]string{"start": c.Start, "end": c.End} {
		if text == "" {
			continue
		}
		if _, err := setTime(params, name, text, now); err != nil {
			return err
		}
	}
	server, err := c.Client()
	if err != nil {
		return err
	}
	response, err := server.Do(ctx, client.Form(export.Path, params))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	size, err := io.Copy(std.out, response.Body)
	if err != nil {
		return fmt.Errorf("the export is incomplete (if the server gave a reason, it is the last line): %w", err)
	}
	if size == 0 {
		fmt.Fprintln(std.err, "no series match")
	}
	return nil
}
