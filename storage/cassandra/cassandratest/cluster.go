// Package cassandratest runs real Cassandra nodes on loopback addresses, for tests and benchmarks.
package cassandratest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// HostsVariable names the environment variable that holds the addresses of a running cluster,
// with commas between them.
const HostsVariable = "SALAR_TEST_CASSANDRA"

// ErrNotInstalled is a reason to skip a test.
var ErrNotInstalled = errors.New("the Cassandra jars are missing: run make cassandra-install")

// Options describe a cluster.
type Options struct {
	// Bin holds the folder "cassandra" that `make cassandra-install` fills. It defaults to $SALAR_TEST_BIN.
	Bin string
	// Dir receives each node's data, configuration and log.
	Dir string
	// Nodes defaults to one.
	Nodes int
	// Network is the first three parts of the nodes' addresses, such as 127.0.0. By default it is
	// random, so that clusters can run side by side.
	Network string
	// HeapMiB defaults to 512.
	HeapMiB int
	// Optimize turns on Java's second compiler, which pays only in a long run.
	Optimize bool
	// Config is added to cassandra.yaml. Only a lone node can ask its clients for TLS or a password.
	Config string
}

// Cluster is a set of nodes in one data centre.
type Cluster struct {
	Nodes []*Node
	opts  Options
}

// Start returns once every node takes requests and sees all the others.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if opts.Bin == "" {
		opts.Bin = os.Getenv("SALAR_TEST_BIN")
	}
	if _, err := os.Stat(filepath.Join(opts.Bin, "cassandra", agentJar)); err != nil {
		return nil, ErrNotInstalled
	}
	if opts.Network == "" {
		opts.Network = RandomNetwork()
	}
	c := &Cluster{opts: opts}
	for i := range max(opts.Nodes, 1) {
		address := fmt.Sprintf("%s.%d", opts.Network, i+1)
		c.Nodes = append(c.Nodes, &Node{Address: address, cluster: c, number: i, dir: filepath.Join(opts.Dir, address)})
	}
	if err := c.Restart(ctx); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

// RandomNetwork returns a value for Options.Network.
func RandomNetwork() string { return fmt.Sprintf("127.%d.%d", 1+rand.IntN(254), rand.IntN(256)) }

// Hosts returns the nodes' addresses with commas between them.
func (c *Cluster) Hosts() string {
	var hosts []string
	for _, n := range c.Nodes {
		hosts = append(hosts, n.Address)
	}
	return strings.Join(hosts, ",")
}

// URL returns the value of --engine for a keyspace.
func (c *Cluster) URL(keyspace string) string { return "cassandra://" + c.Hosts() + "/" + keyspace }

// Kill ends every node with SIGKILL and keeps its data.
func (c *Cluster) Kill() {
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// Restart starts the nodes that are not running, all at once, and waits as Start does.
func (c *Cluster) Restart(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := n.launch(); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.Nodes {
		group.Go(func() error { return n.await(ctx) })
	}
	return group.Wait()
}
