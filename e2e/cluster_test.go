//go:build slow

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
	"github.com/salar/salar/storage/cassandra/cassandratest"
)

// maxOutage is the promise in docs/scaling.md.
const maxOutage = 15 * time.Second

func TestClusterOnCassandra(t *testing.T) {
	cassandra, err := cassandratest.Start(t.Context(), cassandratest.Options{Dir: t.TempDir(), Nodes: 3})
	if errors.Is(err, cassandratest.ErrNotInstalled) {
		t.Skip("Cassandra is not installed: run make cluster-test")
	}
	require.NoError(t, err)
	t.Cleanup(cassandra.Kill)
	var nodes []*harness.Server
	var clients []rig.Client
	for range 4 {
		node := harness.NewSalar(t, "", "--engine", cassandra.URL("salar"), "--memory", "1GiB")
		nodes, clients = append(nodes, node), append(clients, node.Client)
	}
	startTogether(t, nodes[:3])
	awaitBalance(t, nodes[:3])
	load := newLoad(t, clients)
	load.start()
	stage := func(name string, f func()) {
		load.awaitProgress()
		start := time.Now()
		f()
		t.Logf("%s: took %.1f s; so far %d requests answered and %d refused with 503", name, time.Since(start).Seconds(), load.answered.Load(), load.refused.Load())
		require.False(t, t.Failed())
	}

	stage("kill a Salar node and start it again", func() {
		measureOutage(t, "killing a node", nodes[0].Kill, nodes[1], nodes[2])
		load.awaitProgress()
		nodes[0].Start()
		awaitBalance(t, nodes[:3])
	})
	stage("pause a Salar node past its lease", func() {
		measureOutage(t, "pausing a node", func() { require.NoError(t, nodes[1].Signal(syscall.SIGSTOP)) }, nodes[0], nodes[2])
		load.awaitProgress()
		resumeWithQuestionsWaiting(t, load, nodes[1])
		awaitBalance(t, nodes[:3])
		require.NotZero(t, ownMetric(t, nodes[1], "salar_cluster_sessions_lost_total"))
	})
	stage("add a Salar node", func() {
		nodes[3].Start()
		awaitBalance(t, nodes)
	})
	stage("kill a Cassandra node", func() {
		cassandra.Nodes[1].Kill()
		load.awaitProgress()
		awaitBalance(t, nodes)
		nodes[2].Flush()
		load.requireAll(nodes[3])
	})
	stage("kill and restart everything", func() {
		for _, node := range nodes {
			node.Kill()
		}
		cassandra.Kill()
		require.NoError(t, cassandra.Restart(t.Context()))
		startTogether(t, nodes)
		awaitBalance(t, nodes)
	})
	stage("stop a Salar node", func() {
		nodes[3].Stop()
		awaitBalance(t, nodes[:3])
	})
	load.awaitProgress()
	load.stop()
	requireMoveCopiesNothing(t, nodes)
	for _, node := range nodes {
		load.requireAll(node)
		require.NoDirExists(t, node.DataDir)
	}
}

func startTogether(t *testing.T, nodes []*harness.Server) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	var starting sync.WaitGroup
	for _, node := range nodes {
		starting.Go(func() { assert.NoError(t, node.Process.Start(ctx)) })
	}
	starting.Wait()
	require.False(t, t.Failed())
}

// awaitBalance returns once each of the nodes knows just the others, and serves its share.
func awaitBalance(t *testing.T, nodes []*harness.Server) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		held := 0
		for _, node := range nodes {
			var status struct{ Data struct{ Nodes []struct{} } }
			body, err := node.Do(t.Context(), http.MethodGet, "/api/v1/status/cluster", nil, nil)
			require.NoError(c, err)
			require.NoError(c, json.Unmarshal(body, &status))
			require.Len(c, status.Data.Nodes, len(nodes))
			share := int(ownMetric(t, node, "salar_cluster_buckets_held"))
			require.InDelta(c, 256/len(nodes), share, 1)
			held += share
		}
		require.Equal(c, 256, held)
	}, harness.Patience, 200*time.Millisecond)
}

// ownMetric sums one of a node's own metrics over its labels.
func ownMetric(t *testing.T, node *harness.Server, name string) (sum float64) {
	body, err := node.Do(t.Context(), http.MethodGet, "/metrics", nil, nil)
	assert.NoError(t, err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(body))
	assert.NoError(t, err)
	assert.Contains(t, families, name)
	for _, m := range families[name].GetMetric() {
		sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
	}
	return sum
}

// measureOutage times from a fault until each survivor has taken writes, and answered a query, that need every node.
func measureOutage(t *testing.T, what string, fault func(), survivors ...*harness.Server) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	start := time.Now()
	fault()
	var probing sync.WaitGroup
	for _, node := range survivors {
		probing.Go(func() {
			probe := &sender{name: fmt.Sprint("probe", rand.Int()), start: start.Truncate(time.Second)}
			for ctx.Err() == nil && probe.sendGauges(ctx, node.Client, 0) != nil {
			}
			probe.acknowledged.Store(1)
			for ctx.Err() == nil && probe.check(ctx, t, node.Client, 0) != nil {
			}
		})
	}
	probing.Wait()
	outage := time.Since(start)
	t.Logf("service resumed %.1f s after %s", outage.Seconds(), what)
	assert.Less(t, outage, maxOutage)
}

// resumeWithQuestionsWaiting has a paused node wake to questions about writes that it has missed.
func resumeWithQuestionsWaiting(t *testing.T, l *load, paused *harness.Server) {
	var asking sync.WaitGroup
	for kind := range checks {
		asking.Go(func() { l.note(l.senders[0].check(t.Context(), t, paused.Client, kind)) })
	}
	time.Sleep(loadPause)
	require.NoError(t, paused.Signal(syscall.SIGCONT))
	asking.Wait()
}

// requireMoveCopiesNothing stores samples that do not compress, and then starts the last node.
func requireMoveCopiesNothing(t *testing.T, nodes []*harness.Server) {
	const series, samples = 1000, 2000
	start, random := time.Now().Add(-time.Hour), rand.New(rand.NewPCG(1, 2))
	var ballast []harness.Series
	for i := range series {
		s := harness.Series{Labels: labels.FromStrings("__name__", "ballast", "instance", fmt.Sprint(i))}
		for j := range int64(samples) {
			s.Times, s.Values = append(s.Times, start.UnixMilli()+j), append(s.Values, random.Float64())
		}
		ballast = append(ballast, s)
	}
	for some := range slices.Chunk(ballast, 50) {
		nodes[0].Write(some...)
	}
	traffic := func(nodes []*harness.Server) (sum float64) {
		for _, node := range nodes {
			sum += ownMetric(t, node, "salar_engine_transferred_bytes_total") + ownMetric(t, node, "salar_cluster_sent_bytes_total") +
				ownMetric(t, node, "salar_cluster_received_bytes_total")
		}
		return sum
	}
	nodes[0].Flush()
	before := traffic(nodes[:3])
	nodes[3].Start()
	awaitBalance(t, nodes)
	moving := traffic(nodes) - before

	before = ownMetric(t, nodes[3], "salar_engine_transferred_bytes_total")
	require.EqualValues(t, series*samples, nodes[0].Query("sum(count_over_time(ballast[1d]))", time.Now()).(model.Vector)[0].Value)
	stored := ownMetric(t, nodes[3], "salar_engine_transferred_bytes_total") - before
	t.Logf("moving 64 buckets took %.0f KiB of engine and node traffic in all; their new holder then read %.0f KiB of samples from them", moving/1024, stored/1024)
	require.Greater(t, stored, float64(series*samples))
	require.Less(t, moving, stored/10)
}
