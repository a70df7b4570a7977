// Command cassandra runs a throwaway Cassandra cluster on loopback addresses: until it is
// interrupted, or for as long as the command that follows its flags runs.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/salar/salar/storage/cassandra/cassandratest"
)

func main() {
	var opts cassandratest.Options
	flag.StringVar(&opts.Bin, "bin", "bin", "the folder that make cassandra-install filled")
	flag.IntVar(&opts.Nodes, "nodes", 1, "how many nodes to start")
	flag.StringVar(&opts.Network, "network", "", "the first three parts of their addresses (default: random, within 127/8)")
	flag.IntVar(&opts.HeapMiB, "heap", 1024, "each node's heap, in MiB")
	flag.Parse()
	if err := run(opts, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(opts cassandratest.Options, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if opts.Dir, err = os.MkdirTemp("", "salar-cassandra-"); err != nil {
		return err
	}
	defer os.RemoveAll(opts.Dir)
	cluster, err := cassandratest.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer cluster.Kill()
	if len(command) == 0 {
		fmt.Printf("Cassandra is ready: salar serve --engine %s\nInterrupt to stop it and delete %s.\n", cluster.URL("salar"), opts.Dir)
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), cassandratest.HostsVariable+"="+cluster.Hosts())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
