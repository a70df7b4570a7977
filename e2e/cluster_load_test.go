//go:build slow

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

const (
	// Each round gives every host a gauge's sample and a delta. So many hosts reach every node.
	hosts = 100
	// writePatience is short, so that a write is repeated elsewhere while a paused node still has it.
	writePatience = 4 * time.Second
	loadPause     = 250 * time.Millisecond
)

// sender writes rounds in order, each until some node acknowledges it and never again.
type sender struct {
	name  string
	start time.Time
	// acknowledged is the number of whole rounds.
	acknowledged atomic.Int64
}

func (s *sender) timeOf(round int64) time.Time {
	return s.start.Add(time.Duration(round) * time.Second)
}

func (s *sender) sendGauges(ctx context.Context, via rig.Client, round int64) error {
	var all []harness.Series
	for host := range hosts {
		all = append(all, harness.Series{
			Labels: labels.FromStrings("__name__", "level", "job", s.name, "instance", fmt.Sprint(host)),
			Times:  []int64{s.timeOf(round).UnixMilli()}, Values: []float64{float64(round)},
		})
	}
	return via.Send(ctx, rig.RemoteWrite1, harness.Encode(all...))
}

func (s *sender) sendDeltas(ctx context.Context, via rig.Client, round int64) error {
	var counts []map[string]any
	for host := range hosts {
		counts = append(counts, map[string]any{
			"name": "events", "type": "count", "value": 1, "timestamp": s.timeOf(round - 1).UnixMilli(), "interval.ms": 1000,
			"attributes": map[string]string{"job": s.name, "instance": fmt.Sprint(host)},
		})
	}
	body, err := json.Marshal([]map[string]any{{"metrics": counts}})
	if err == nil {
		_, err = via.Do(ctx, http.MethodPost, "/metric/v1", http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
	}
	return err
}

// checks is the number of kinds of question that check asks.
const checks = 5

// check asks a node about the rounds that were acknowledged. A wrong answer fails the test; no answer is an error.
func (s *sender) check(ctx context.Context, t *testing.T, via rig.Client, kind int) error {
	rounds := s.acknowledged.Load()
	if rounds == 0 {
		return nil
	}
	last := fmt.Sprint(s.timeOf(rounds - 1).Unix())
	query := func(path string, params url.Values, selector string, into any) error {
		params.Set("query", fmt.Sprintf(selector, `{job="`+s.name+`"}`))
		body, err := via.Do(ctx, http.MethodGet, "/api/v1/"+path+"?"+params.Encode(), nil, nil)
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &struct{ Data struct{ Result any } }{struct{ Result any }{into}})
	}
	each := func(selector string, series int, value int64) error {
		var vector model.Vector
		err := query("query", url.Values{"time": {last}}, selector, &vector)
		if err == nil && assert.Len(t, vector, series, "%s through %s", selector, via.URL) {
			for _, sample := range vector {
				assert.EqualValues(t, value, sample.Value, "%s through %s: %s", selector, via.URL, sample.Metric)
			}
		}
		return err
	}
	switch kind % checks {
	case 0:
		return each("sum(count_over_time(level%s[1d]))", 1, hosts*rounds)
	case 1:
		return each("sum_over_time(level%s[1d])", hosts, rounds*(rounds-1)/2)
	case 2:
		return each("events%s", hosts, rounds)
	case 3:
		return each("sum(events%s)", 1, hosts*rounds)
	}
	var matrix model.Matrix
	err := query("query_range", url.Values{"start": {fmt.Sprint(s.start.Unix())}, "end": {last}, "step": {"1"}}, "sum(level%s)", &matrix)
	if err == nil && assert.Len(t, matrix, 1) && assert.Len(t, matrix[0].Values, int(rounds)) {
		for round, sample := range matrix[0].Values {
			assert.EqualValues(t, hosts*round, sample.Value, "round %d through %s", round, via.URL)
		}
	}
	return err
}

// load is steady writes and queries through every node, running or not.
type load struct {
	t       *testing.T
	nodes   []rig.Client
	senders []*sender

	answered, refused atomic.Int64
	stop              func()
}

func newLoad(t *testing.T, nodes []rig.Client) *load {
	l := &load{t: t, nodes: nodes}
	for i := range 3 {
		l.senders = append(l.senders, &sender{name: fmt.Sprint("sender", i), start: time.Now().Add(-2 * time.Hour).Truncate(time.Second)})
	}
	return l
}

func (l *load) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for i, s := range l.senders {
		running.Go(func() { l.write(ctx, s, i) })
	}
	for _, node := range l.nodes {
		running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				l.note(l.senders[i%len(l.senders)].check(ctx, l.t, node, i))
				time.Sleep(2 * loadPause)
			}
		})
	}
	l.stop = func() { cancel(); running.Wait() }
	l.t.Cleanup(l.stop)
}

func (l *load) write(ctx context.Context, s *sender, next int) {
	for ctx.Err() == nil {
		for _, send := range []func(context.Context, rig.Client, int64) error{s.sendGauges, s.sendDeltas} {
			for acknowledged := false; !acknowledged; next++ {
				if ctx.Err() != nil {
					return
				}
				attempt, cancel := context.WithTimeout(ctx, writePatience)
				acknowledged = l.note(send(attempt, l.nodes[next%len(l.nodes)], s.acknowledged.Load()))
				cancel()
				time.Sleep(loadPause / 2)
			}
		}
		s.acknowledged.Add(1)
	}
}

// note accepts only the failures that a client retries: 503, or no reply.
func (l *load) note(err error) (succeeded bool) {
	if refusal, ok := errors.AsType[*rig.StatusError](err); ok {
		assert.Equal(l.t, http.StatusServiceUnavailable, refusal.Code, refusal.Body)
		l.refused.Add(1)
	} else if err == nil {
		l.answered.Add(1)
	}
	return err == nil
}

// awaitProgress returns once every sender has had some more rounds acknowledged.
func (l *load) awaitProgress() {
	l.t.Helper()
	for _, s := range l.senders {
		goal := s.acknowledged.Load() + 3
		require.Eventually(l.t, func() bool { return s.acknowledged.Load() >= goal }, harness.Patience, 50*time.Millisecond, "%s is stuck", s.name)
	}
}

// requireAll requires every kind of answer from a node, and every acknowledged sample once.
func (l *load) requireAll(node *harness.Server) {
	l.t.Helper()
	for _, s := range l.senders {
		for kind := range checks {
			require.NoError(l.t, s.check(l.t.Context(), l.t, node.Client, kind))
		}
		rounds := s.acknowledged.Load()
		want := make([]model.SamplePair, rounds)
		for round := range rounds {
			want[round] = model.SamplePair{Timestamp: model.TimeFromUnix(s.timeOf(round).Unix()), Value: model.SampleValue(round)}
		}
		stored := rig.AsMatrix(node.Query(`level{job="`+s.name+`"}[1d]`, s.timeOf(rounds-1)))
		require.Len(l.t, stored, hosts)
		for _, series := range stored {
			require.Equal(l.t, want, series.Values, series.Metric)
		}
	}
}
