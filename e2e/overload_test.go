//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

const (
	overloadMemory = 1 << 30
	overloadBatch  = 2000
	// overloadMaxSeries bounds the test. It is far more than fit in the memory.
	overloadMaxSeries = 20_000_000
	overloadPeriod    = 45 * time.Second
)

// sendPods writes one batch of series, each of a pod of its own.
func sendPods(ctx context.Context, c rig.Client, first int, at time.Time) error {
	batch, now := make([]harness.Series, overloadBatch), []int64{at.UnixMilli()}
	for i := range batch {
		n := first + i
		batch[i] = harness.Series{Times: now, Values: []float64{float64(n)}, Labels: labels.FromStrings(
			"__name__", "load_"+strconv.Itoa(n%20), "job", "fleet", "instance", strconv.Itoa(n/250), "pod", fmt.Sprintf("checkout-%016x", n))}
	}
	return c.Send(ctx, rig.RemoteWrite1, harness.Encode(batch...))
}

// outcomes counts replies by kind, and fails the test on a refusal that does not say why.
type outcomes struct {
	t      *testing.T
	mu     sync.Mutex
	counts map[string]int
}

func (o *outcomes) note(ctx context.Context, kind string, err error) {
	refusal, refused := errors.AsType[*rig.StatusError](err)
	switch {
	case refused:
		assert.Regexp(o.t, "limit|overloaded", refusal.Body, kind)
		kind += " " + strconv.Itoa(refusal.Code)
	case ctx.Err() != nil:
		return
	case !assert.NoError(o.t, err, kind):
		time.Sleep(time.Second)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.counts[kind]++
}

// stallConnections opens connections that stop in a request's headers or its body.
func stallConnections(t *testing.T, addr string, count int) {
	const head = "POST /api/v1/write HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\nContent-Encoding: snappy\r\n"
	texts := []string{head, head + "Content-Length: 60000000\r\n\r\n" + strings.Repeat("x", 20_000)}
	for i := range count {
		conn, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, texts[i%2])
		require.NoError(t, err)
	}
}

func TestOverloadStaysWithinMemory(t *testing.T) {
	s := harness.Salar(t, "", "--memory", strconv.Itoa(overloadMemory))
	seen := &outcomes{t: t, counts: map[string]int{}}
	canary := func() {
		now := time.Now()
		s.Write(harness.Series{Labels: labels.FromStrings("__name__", "canary"), Times: []int64{now.UnixMilli()}, Values: []float64{1}})
		require.Len(t, rig.AsMatrix(s.Query("canary", now)), 1)
	}
	canary()

	filling, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	churned := replacePods(t, s)
	next := churned
	for ; seen.counts["write 400"] == 0; next += overloadBatch {
		require.Less(t, next, overloadMaxSeries, "no series was refused")
		require.NoError(t, filling.Err())
		seen.note(filling, "write", sendPods(filling, s.Client, next, time.Now()))
	}
	t.Logf("the series limit was met after %d series", next-churned)

	ctx, cancel := context.WithTimeout(t.Context(), overloadPeriod)
	var load sync.WaitGroup
	defer load.Wait()
	defer cancel()
	stallConnections(t, s.Addr, 1000)
	load.Go(func() { churnPods(ctx, s.Client, seen, next) })
	queries := []string{`sum by (pod) (rate({job="fleet"}[5m]))`, `{job="fleet"}`, `topk(5, load_1 / on (pod) load_1)`, `quantile(0.9, load_2)`, `count(load_3)`}
	for i := range 200 {
		load.Go(func() {
			for ctx.Err() == nil {
				form := url.Values{"query": {queries[i%len(queries)]}, "step": {"5"}, "nocache": {"1"}}
				form["start"], form["end"] = []string{fmt.Sprint(time.Now().Unix() - 600)}, []string{fmt.Sprint(time.Now().Unix())}
				_, err := s.Do(ctx, http.MethodGet, "/api/v1/query_range?"+form.Encode(), nil, nil)
				seen.note(ctx, "query", err)
			}
		})
	}
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		canary()
	}
	load.Wait()

	usage, err := s.Usage()
	require.NoError(t, err)
	t.Logf("peak memory %d MiB; replies %v", usage.PeakMemory>>20, seen.counts)
	require.Less(t, usage.PeakMemory, int64(overloadMemory))
	require.Positive(t, seen.counts["query"], "no heavy query was answered")
	require.NotEmpty(t, rig.AsMatrix(s.Query("count(load_3)", time.Now())))
}

// replacePods plays hours of churn, several times the series that fit, and returns their number.
// None may be refused, since each wave has gone quiet by the time of the next.
func replacePods(t *testing.T, s *harness.Server) (next int) {
	for wave := 15; wave > 0; wave-- {
		at := time.Now().Add(-time.Duration(wave) * 20 * time.Minute)
		for range 100 {
			require.NoError(t, sendPods(t.Context(), s.Client, next, at))
			next += overloadBatch
		}
		s.Flush()
	}
	return next
}

// churnPods keeps sending new series to a server that is full, and makes it flush meanwhile.
func churnPods(ctx context.Context, c rig.Client, seen *outcomes, next int) {
	for i := 1; ctx.Err() == nil && next < 2*overloadMaxSeries; i++ {
		seen.note(ctx, "churn", sendPods(ctx, c, next, time.Now()))
		next += overloadBatch
		if i%50 == 0 {
			_, err := c.Do(ctx, http.MethodPost, "/api/v1/admin/flush", nil, nil)
			seen.note(ctx, "flush", err)
		}
	}
}
