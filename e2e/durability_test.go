package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

const (
	ledgerWriters = 3
	ledgerSeries  = 20
)

// ledger writes numbered rounds and remembers how many were acknowledged. A round is a sample
// for each of a writer's gauges, and a delta of one, whose total would show a doubled write.
type ledger struct {
	acknowledged [ledgerWriters]atomic.Int64
}

// ledgerTime spaces the rounds so that they cross days.
func ledgerTime(round int64) time.Time {
	return time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(round) * 10 * time.Minute)
}

func writeLedgerRound(ctx context.Context, c rig.Client, writer int, round int64) error {
	var gauges []harness.Series
	for i := range ledgerSeries {
		gauges = append(gauges, harness.Series{
			Labels: labels.FromStrings("__name__", "round", "job", strconv.Itoa(writer), "instance", strconv.Itoa(i)),
			Times:  []int64{ledgerTime(round).UnixMilli()}, Values: []float64{float64(round)},
		})
	}
	if err := c.Send(ctx, rig.RemoteWrite1, harness.Encode(gauges...)); err != nil {
		return err
	}
	delta := fmt.Sprintf(`{"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "rounds", "sum": {
		"aggregationTemporality": 1, "isMonotonic": true, "dataPoints": [{"asInt": 1, "startTimeUnixNano": %d, "timeUnixNano": %d,
		"attributes": [{"key": "job", "value": {"stringValue": "%d"}}]}]}}]}]}]}`, ledgerTime(round-1).UnixNano(), ledgerTime(round).UnixNano(), writer)
	_, err := c.Do(ctx, http.MethodPost, "/v1/metrics", http.Header{"Content-Type": {"application/json"}}, strings.NewReader(delta))
	return err
}

// run writes and flushes until stop is called. As real senders do, it repeats what failed.
func (l *ledger) run(t *testing.T, c rig.Client) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for writer := range ledgerWriters {
		running.Go(func() {
			for ctx.Err() == nil {
				if writeLedgerRound(ctx, c, writer, l.acknowledged[writer].Load()+1) == nil {
					l.acknowledged[writer].Add(1)
				}
			}
		})
	}
	running.Go(func() {
		for ctx.Err() == nil {
			_, _ = c.Do(ctx, http.MethodPost, "/api/v1/admin/flush", nil, nil)
			time.Sleep(50 * time.Millisecond)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func (l *ledger) counts() (counts [ledgerWriters]int64) {
	for i := range counts {
		counts[i] = l.acknowledged[i].Load()
	}
	return counts
}

// advance waits until every writer has had some more rounds acknowledged.
func (l *ledger) advance(t *testing.T, rounds int64) {
	for i, count := range l.counts() {
		require.Eventually(t, func() bool { return l.acknowledged[i].Load() >= count+rounds }, harness.Patience, time.Millisecond)
	}
}

// requireLedger checks that each series holds its rounds without a gap: all of those that were
// acknowledged at one moment, and at most one more than at a later one.
func requireLedger(t *testing.T, s *harness.Server, least, most [ledgerWriters]int64) {
	t.Helper()
	matrix := rig.AsMatrix(s.Query(`{__name__=~"round|rounds_total"}[20y]`, time.Now()))
	require.Len(t, matrix, ledgerWriters*(ledgerSeries+1))
	for _, series := range matrix {
		writer, err := strconv.Atoi(string(series.Metric["job"]))
		require.NoError(t, err)
		samples := series.Values
		if series.Metric["__name__"] == "rounds_total" {
			require.Zero(t, samples[0].Value)
			samples = samples[1:]
		}
		require.GreaterOrEqual(t, int64(len(samples)), least[writer], "%s lost samples", series.Metric)
		require.LessOrEqual(t, int64(len(samples)), most[writer]+1, "%s gained samples", series.Metric)
		for i, sample := range samples {
			want := model.SamplePair{Timestamp: model.Time(ledgerTime(int64(i + 1)).UnixMilli()), Value: model.SampleValue(i + 1)}
			require.Equal(t, want, sample, series.Metric)
		}
	}
}

func TestKillLosesAndDoublesNothing(t *testing.T) {
	s := harness.Salar(t, "")
	random := rand.New(rand.NewPCG(1, 2))
	var l ledger
	for range 15 {
		stop := l.run(t, s.Client)
		l.advance(t, 1)
		time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		s.Kill()
		stop()
		if random.IntN(3) == 0 {
			killDuringRecovery(t, s, time.Duration(random.Int64N(int64(100*time.Millisecond))))
		}
		s.Start()
		requireLedger(t, s, l.counts(), l.counts())
	}
}

func killDuringRecovery(t *testing.T, s *harness.Server, after time.Duration) {
	ready := s.ReadyURL
	s.ReadyURL = ""
	require.NoError(t, s.Process.Start(t.Context()))
	time.Sleep(after)
	s.Kill()
	s.ReadyURL = ready
}

func TestBackupUnderWritesRestoresTheSameAnswers(t *testing.T) {
	s, dir := harness.Salar(t, ""), filepath.Join(t.TempDir(), "backup")
	var l ledger
	l.run(t, s.Client)
	for range 3 {
		l.advance(t, 30)
		before := l.counts()
		taken := harness.Run(t, "backup", "--server", s.URL, dir)
		require.Zero(t, taken.Code, taken.Stderr)
		after := l.counts()

		twin := harness.NewSalar(t, "")
		restored := harness.Run(t, "restore", "--data", twin.DataDir, dir)
		require.Zero(t, restored.Code, restored.Stderr)
		twin.Start()
		requireLedger(t, twin, before, after)
		end := ledgerTime(min(before[0], before[1], before[2]))
		for _, query := range []string{"increase(rounds_total[1h])", "sum by (job) (round)"} {
			want := s.QueryRange(query, ledgerTime(0), end, time.Hour)
			require.Len(t, want, ledgerWriters)
			require.NoError(t, rig.Compare(want, twin.QueryRange(query, ledgerTime(0), end, time.Hour), 0), query)
		}
		twin.Stop()

		again := harness.Run(t, "restore", "--data", twin.DataDir, dir)
		require.NotZero(t, again.Code)
		require.Contains(t, again.Stderr, "never overwrites")
	}
}
