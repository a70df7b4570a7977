// Salar is a metrics store. This command runs its server and talks to a running one.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// commands is the whole command line. A command's Run method may take a context and streams.
type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the server."`
	Query   queryCommand   `cmd:"" help:"Run a PromQL or NRQL query."`
	Import  importCommand  `cmd:"" help:"Import CSV, OpenMetrics text, JSON lines or Prometheus blocks."`
	Export  exportCommand  `cmd:"" help:"Export series as JSON lines that import back exactly."`
	Backup  backupCommand  `cmd:"" help:"Back up a running server into a folder."`
	Restore restoreCommand `cmd:"" help:"Make a data folder from a backup."`
	Copy    copyCommand    `cmd:"" help:"Copy a stopped store to another engine."`
	Token   tokenCommand   `cmd:"" help:"Make an access token."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// streams are a command's standard input, output and error.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean end; a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	parser := newParser(ctx, streams{os.Stdin, os.Stdout, os.Stderr})
	parser.FatalIfErrorf(run(parser, respell(os.Args[1:])))
}

// respell turns the usual ways of asking for help or the version into the parser's own.
func respell(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(args[1:], "--help")
	case args[0] == "--version":
		return []string{"version"}
	}
	return args
}

func newParser(ctx context.Context, std streams) *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("salar"),
		kong.Description("A metrics store: remote-write and OTLP in, PromQL and NRQL out."),
		kong.DefaultEnvars("SALAR"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(std.out, std.err),
		kong.Bind(std),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
}

func run(parser *kong.Kong, args []string) error {
	command, err := parser.Parse(args)
	if malformed, ok := errors.AsType[*kong.ParseError](err); ok {
		help := "salar"
		if selected := malformed.Context.Selected(); selected != nil {
			help = selected.FullPath()
		}
		return fmt.Errorf("%w; see `%s --help`", err, help)
	}
	if err != nil {
		return err
	}
	return command.Run()
}
