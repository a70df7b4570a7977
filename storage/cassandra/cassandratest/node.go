package cassandratest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const agentJar = "jamm-0.4.0.jar"

// Node is one Cassandra process. Clients reach it on port 9042.
type Node struct {
	Address string

	cluster *Cluster
	number  int
	dir     string
	process *os.Process
	exited  chan struct{}
}

// Pid returns the id of the running process.
func (n *Node) Pid() int { return n.process.Pid }

// LogPath returns the file that holds the output of the latest run.
func (n *Node) LogPath() string { return filepath.Join(n.dir, "output.log") }

// Kill ends the node with SIGKILL and keeps its data. Cluster.Restart brings it back.
func (n *Node) Kill() {
	if n.process != nil {
		_ = n.process.Kill() // It fails only if the node has ended by itself.
		<-n.exited
		n.process = nil
	}
}

func (n *Node) launch() error {
	if n.process != nil {
		return nil
	}
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return err
	}
	for name, text := range map[string]string{"cassandra.yaml": n.config(), "logback.xml": logConfig} {
		if err := os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	output, err := os.Create(n.LogPath())
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command("java", n.arguments()...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, dieWithParent()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting Cassandra, which needs Java 17: %w", err)
	}
	exited := make(chan struct{})
	n.process, n.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // await reports the log of a node that ends early.
		close(exited)
	}()
	return nil
}

func (n *Node) await(ctx context.Context) error {
	for {
		log, err := os.ReadFile(n.LogPath())
		if err != nil || n.ready(log) && n.listsPeers() {
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-n.exited:
			err = os.ErrProcessDone
		case <-ctx.Done():
			err = ctx.Err()
		}
		log, _ = os.ReadFile(n.LogPath())
		return fmt.Errorf("waiting for Cassandra at %s: %w; its log ends:\n%s", n.Address, err, log[max(0, len(log)-3000):])
	}
}

func (n *Node) ready(log []byte) bool {
	unseen := func(peer *Node) bool {
		last := func(state string) int { return bytes.LastIndex(log, []byte("/"+peer.Address+":7000 is now "+state)) }
		return peer != n && last("UP") <= last("DOWN")
	}
	return bytes.Contains(log, []byte("Startup complete")) && !slices.ContainsFunc(n.cluster.Nodes, unseen)
}

// listsPeers asks as a client would, since a node tells clients of a peer some time after it sees it.
func (n *Node) listsPeers() bool {
	if len(n.cluster.Nodes) == 1 {
		return true
	}
	config := gocql.NewCluster(n.Address)
	config.ProtoVersion, config.NumConns, config.Metadata.CacheMode = 4, 1, gocql.Disabled
	session, err := config.CreateSession()
	if err != nil {
		return false
	}
	defer session.Close()
	return len(session.GetHosts()) == len(n.cluster.Nodes)
}

// config gives each node a fixed token, so that all can start at once without bootstrapping.
// Timeouts are long because the nodes share a few cores with everything else.
func (n *Node) config() string {
	token := int64(math.MaxUint64/uint64(len(n.cluster.Nodes))*uint64(n.number)) + math.MinInt64 + 1
	return fmt.Sprintf(`cluster_name: salar
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
num_tokens: 1
initial_token: "%d"
auto_bootstrap: false
listen_address: %s
rpc_address: %[2]s
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: "%s"
commitlog_sync: batch
commitlog_total_space: 1024MiB
auto_snapshot: false
read_request_timeout: 10s
write_request_timeout: 10s
cas_contention_timeout: 5s
%s
`, token, n.Address, n.cluster.Hosts(), n.cluster.opts.Config)
}

const logConfig = `<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date{HH:mm:ss.SSS} %level %msg%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="out"/></root>
</configuration>
`

// The parts of the JDK that Cassandra reaches into.
const openedPackages = `java.base/java.io java.base/java.lang java.base/java.lang.module java.base/java.lang.ref
	java.base/java.lang.reflect java.base/java.math java.base/java.net java.base/java.nio java.base/java.util
	java.base/java.util.concurrent java.base/java.util.concurrent.atomic java.base/jdk.internal.loader
	java.base/jdk.internal.math java.base/jdk.internal.misc java.base/jdk.internal.module java.base/jdk.internal.ref
	java.base/jdk.internal.reflect java.base/jdk.internal.util java.base/sun.nio.ch
	java.management/com.sun.jmx.remote.security java.management.rmi/com.sun.jmx.remote.internal.rmi
	java.rmi/sun.rmi.registry java.rmi/sun.rmi.server java.sql/java.sql
	jdk.management/com.sun.management.internal jdk.unsupported/sun.misc`

func (n *Node) arguments() []string {
	opts := n.cluster.opts
	jars := filepath.Join(opts.Bin, "cassandra")
	dir, _ := filepath.Abs(n.dir) // launch has just written there.
	args := []string{
		"-cp", filepath.Join(jars, "*"), "-javaagent:" + filepath.Join(jars, agentJar),
		fmt.Sprintf("-Xmx%dm", cmp.Or(opts.HeapMiB, 512)), "-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError",
		"-Dcassandra.config=file://" + filepath.Join(dir, "cassandra.yaml"),
		"-Dlogback.configurationFile=" + filepath.Join(dir, "logback.xml"),
		"-Dcassandra.storagedir=" + dir, "-Dcassandra.triggers_dir=" + dir, "-Dcassandra-foreground=yes",
		"-Dcassandra.ring_delay_ms=1000", "-Dcassandra.skip_wait_for_gossip_to_settle=0",
		"-Dcassandra.superuser_setup_delay_ms=0", "-Dcassandra.consistent.rangemovement=false",
		"-Djava.net.preferIPv4Stack=true", "-Djdk.attach.allowAttachSelf=true", "-Dio.netty.tryReflectionSetAccessible=true",
	}
	if !opts.Optimize {
		args = append(args, "-XX:TieredStopAtLevel=1")
	}
	for name := range strings.FieldsSeq(openedPackages) {
		args = append(args, "--add-opens="+name+"=ALL-UNNAMED")
	}
	return append(args, "org.apache.cassandra.service.CassandraDaemon")
}
