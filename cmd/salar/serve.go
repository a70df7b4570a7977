package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/salar/salar/server"
	"github.com/salar/salar/server/config"
	"github.com/salar/salar/server/demo"
	"github.com/salar/salar/server/memory"
)

// serveCommand's flags are pointers, so that one left out does not hide the file's value.
type serveCommand struct {
	Config          string           `help:"YAML configuration, read again on SIGHUP. Flags and variables win over it." placeholder:"FILE"`
	Data            *string          `help:"Data folder (default ./salar-data)." placeholder:"DIR"`
	Engine          *string          `help:"Join the cluster on bigtable://PROJECT/INSTANCE or cassandra://HOST[,HOST…]/KEYSPACE, and use no data folder." placeholder:"URL"`
	Advertise       *string          `help:"Host and port at which the other nodes reach this one's gRPC listener (default the listener's own)." placeholder:"ADDR"`
	Listen          *string          `help:"HTTP address (default 127.0.0.1:9470)." placeholder:"ADDR"`
	GRPCListen      *string          `help:"gRPC address (default 127.0.0.1:9471)." name:"grpc-listen" placeholder:"ADDR"`
	Retention       *config.Duration `help:"How long to keep samples, such as 90d (default for ever)." placeholder:"DURATION"`
	RetentionSize   *config.Bytes    `help:"Drop the oldest days past this size, such as 500GB." placeholder:"BYTES"`
	RollupRetention *config.Duration `help:"Keep five-minute and hourly rollups for this long, such as 2y (default none, or as the store has them)." placeholder:"DURATION"`
	Promote         []string         `help:"Labels in the row key of a new store (default job,instance)." placeholder:"LABEL"`
	Buckets         *int             `help:"Salt buckets of a new store (default 16, or 256 with --engine)." placeholder:"N"`
	Memory          *config.Bytes    `help:"Memory limit, such as 4GiB (default the container's or the machine's)." placeholder:"BYTES"`
	ExternalURL     *string          `help:"Address at which users reach the server through a proxy." name:"external-url" placeholder:"URL"`
	NoAuth          *bool            `help:"Listen beyond loopback and answer to any Host, though there are no tokens."`
	Demo            bool             `help:"Serve a made-up fleet from a temporary folder, and leave the data folder alone."`
	LogLevel        *slog.Level      `help:"One of debug, info, warn and error (default info)." placeholder:"LEVEL"`
	LogFormat       *string          `help:"Either text or json (default text)." placeholder:"FORMAT"`

	sandbox *demo.Sandbox
}

func (c *serveCommand) Run(ctx context.Context, std streams) (err error) {
	// Caught from the start, since SIGHUP would otherwise end a server that is still recovering.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	if c.Demo {
		if c.sandbox, err = demo.NewSandbox(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.sandbox.Close()) }()
	}
	s, err := server.Listen(server.Options{Load: c.load, Log: std.err, Build: readBuild(), Demo: c.Demo})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	governed, stop := context.WithCancel(context.Background())
	defer stop()
	go memory.Govern(governed, s.Memory())

	if err := s.Open(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	for ctx.Err() == nil {
		select {
		case <-hangups:
			_ = s.Reload() // The server logs a failure and keeps its settings.
		case err := <-s.Failed():
			return err
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *serveCommand) load() (cfg *config.Config, err error) {
	if c.Config == "" {
		cfg = config.Default()
	} else if cfg, err = config.Load(c.Config); err != nil {
		return nil, err
	}
	override(&cfg.Data, c.Data)
	override(&cfg.Engine, c.Engine)
	override(&cfg.Advertise, c.Advertise)
	override(&cfg.Listen, c.Listen)
	override(&cfg.GRPCListen, c.GRPCListen)
	override(&cfg.Retention, c.Retention)
	override(&cfg.RetentionSize, c.RetentionSize)
	override(&cfg.RollupRetention, c.RollupRetention)
	override(&cfg.Buckets, c.Buckets)
	override(&cfg.Memory, c.Memory)
	override(&cfg.ExternalURL, c.ExternalURL)
	override(&cfg.NoAuth, c.NoAuth)
	override(&cfg.LogLevel, c.LogLevel)
	override(&cfg.LogFormat, c.LogFormat)
	if c.Promote != nil {
		cfg.Promote = c.Promote
	}
	if c.Demo {
		c.sandbox.Confine(cfg)
	}
	return cfg, nil
}

func override[T any](setting, flag *T) {
	if flag != nil {
		*setting = *flag
	}
}
