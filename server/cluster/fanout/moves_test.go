package fanout_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/query/export"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

func TestQueriesStayWholeWhileNodesComeAndGo(t *testing.T) {
	f := newFixture(t, clustertest.Options{}, scan.Options{RemoteEngine: true})
	n := f.node(0)
	write(t, n, counters("requests_total", 100, minute)...)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var (
		askers   errgroup.Group
		answered [4]atomic.Int32
	)
	for i, query := range [len(answered)]string{
		"sum by (zone) (rate(requests_total[5m]))",
		"sum(quantile_over_time(scalar(count(requests_total)) / 100, requests_total[5m]))", // This fetches samples.
		"SELECT sum(requests_total), uniqueCount(instance) FROM Metric FACET zone",
		"SELECT * FROM Metric LIMIT 150",
	} {
		want := n.mustAsk(t, query)
		askers.Go(func() error {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				if got, err := n.ask(t.Context(), query); err != nil || got != want {
					stop()
					return fmt.Errorf("%s: got %.300q, %w", query, got, err)
				}
				answered[i].Add(1)
			}
			return nil
		})
	}
	for _, change := range []func(){
		func() { f.Add() },
		func() { f.Stop(f.Members[1]) },
		func() { f.Kill(f.Members[1]) },
		func() { f.Add() },
	} {
		change()
		f.AwaitBalance()
	}
	stop()
	require.NoError(t, askers.Wait())
	for i := range answered {
		require.Greater(t, answered[i].Load(), int32(1))
	}
}

func TestSelectionFollowsItsSeries(t *testing.T) {
	f := newFixture(t, clustertest.Options{Nodes: 4}, scan.Options{})
	n := f.node(0)
	write(t, n, variety()...)
	want := selectContents(t, n, matching())
	selection, err := n.Select(t.Context(), matching())
	require.NoError(t, err)
	defer selection.Close()
	got := contents(t, selection, func(part int) {
		switch part {
		case 0:
			write(t, n, counters("newer_total", 20, 30*minute)...)
			f.Kill(f.Members[1])
		case selection.Parts() / 2:
			f.Kill(f.Members[1])
			f.Kill(f.Members[1])
		}
	})
	require.Equal(t, want, got)
	explanation, err := selection.Explain(t.Context())
	require.NoError(t, err)
	require.GreaterOrEqual(t, explanation.Series, len(want))
}

// noisy returns series whose samples do not compress.
func noisy(hosts int, samples int64) []stored {
	random, all := rand.New(rand.NewPCG(2, 2)), make([]stored, hosts)
	for i := range all {
		all[i].labels = labels.FromStrings("__name__", "noisy", "instance", fmt.Sprint(i))
		for k := range samples {
			all[i].samples = append(all[i].samples, codec.Sample{T: start + k, V: random.NormFloat64()})
		}
	}
	return all
}

func TestAReadThatIsCutShortRepeatsNoSeries(t *testing.T) {
	f := newFixture(t, clustertest.Options{Nodes: 2, Buckets: 2}, scan.Options{})
	n := f.node(0)
	// A part outgrows what can be under way between two nodes, so the holder dies half way through it.
	all := noisy(24, 50_000)
	for _, s := range all {
		write(t, n, s)
	}
	selection, err := n.Select(t.Context(), matching())
	require.NoError(t, err)
	defer selection.Close()
	visits := map[int]int{}
	for part := range selection.Parts() {
		require.NoError(t, selection.Read(t.Context(), part, nil, func(i int, samples *codec.Samples) error {
			if visits[i] += samples.Len(); len(f.Members) == 2 && n.Traffic(t, "Read") > 1000 {
				f.Kill(f.Members[1])
			}
			return nil
		}))
	}
	require.Len(t, f.Members, 1)
	require.Len(t, visits, len(all))
	for _, samples := range visits {
		require.Equal(t, 50_000, samples)
	}
}

func TestDeletionReachesBucketsThatAreMoving(t *testing.T) {
	f := newFixture(t, clustertest.Options{}, scan.Options{})
	n := f.node(0)
	write(t, n, counters("kept_total", 40, 10*minute)...)
	for _, change := range []func(){func() { f.Kill(f.Members[1]) }, func() { f.Add() }} {
		write(t, n, counters("deleted_total", 40, 10*minute)...)
		change()
		require.NoError(t, n.Delete(t.Context(), matching("deleted_total")))
		require.Len(t, selectContents(t, n, matching()), 40)
		f.AwaitBalance()
		require.Equal(t, selectContents(t, n, matching("kept_total")), selectContents(t, n, matching()))
	}
}

// refusing is a store that can be made unable to adopt.
type refusing struct {
	cluster.Store
	refuses *atomic.Bool
}

func (s refusing) Adopt(ctx context.Context, buckets rowkey.BucketSet) error {
	if s.refuses.Load() {
		return table.ErrUnavailable
	}
	return s.Store.Adopt(ctx, buckets)
}

// hookedWriter calls a function before the first write of a reply.
type hookedWriter struct {
	http.ResponseWriter
	before func()
}

func (w *hookedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *hookedWriter) Write(p []byte) (int, error) {
	w.before()
	w.before = func() {}
	return w.ResponseWriter.Write(p)
}

func TestBucketsWithoutAHolderFailRequests(t *testing.T) {
	var refuses atomic.Bool
	impatient := func(m *clustertest.Member) { m.Options.Patience = 3 * clustertest.Beat }
	f := newFixture(t, clustertest.Options{}, scan.Options{}, func(n *fanouttest.Node) { n.Member.Served = refusing{n.Member.Store, &refuses} })
	write(t, f.node(0), counters("requests_total", 400, minute)...)
	f.Add(impatient)
	f.AwaitBalance()
	n := f.node(3)
	refuses.Store(true)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.mux.ServeHTTP(&hookedWriter{w, func() { f.Kill(f.Members[0]); f.Kill(f.Members[0]) }}, r)
	}))
	defer server.Close()
	reply, err := server.Client().Get(server.URL + export.Path + "?match[]=requests_total")
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF, "half an export passed for a whole one")
	require.Contains(t, string(body), `{"error":`)

	var askers errgroup.Group
	for _, target := range []string{
		"/api/v1/query?query=sum(requests_total)",
		"/api/v1/query?query=requests_total[1h]",
		"/api/v1/query_range?query=requests_total&start=0&end=60&step=1",
		"/api/v1/query_exemplars?query=requests_total",
		"/api/v1/nrql?query=" + url.QueryEscape("SELECT count(*) FROM Metric"),
		"/api/v1/series?match[]=requests_total",
		"/api/v1/labels",
		"/api/v1/status/tsdb",
		export.Path + "?match[]=requests_total",
	} {
		askers.Go(func() error {
			if reply := get(n, target); reply.Code != http.StatusServiceUnavailable {
				return fmt.Errorf("%s: %d %.300s", target, reply.Code, reply.Body)
			}
			return nil
		})
	}
	require.NoError(t, askers.Wait())
}
