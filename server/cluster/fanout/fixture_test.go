package fanout_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/api"
	"github.com/salar/salar/query/export"
	"github.com/salar/salar/query/nrql"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

const (
	minute = int64(60_000)
	start  = 1_700_000_000_000 / (24 * 60 * minute) * (24 * 60 * minute)
	end    = start + 60*minute
)

// node is a member with all that answers queries.
type node struct {
	*fanouttest.Node
	promql *promql.Engine
	nrql   *nrql.Engine
	mux    *http.ServeMux
}

type fixture struct {
	*fanouttest.Cluster
	nodes map[*fanouttest.Node]*node
}

func newFixture(t *testing.T, opts clustertest.Options, executor scan.Options, prepare ...func(*fanouttest.Node)) *fixture {
	t.Parallel()
	f := &fixture{nodes: map[*fanouttest.Node]*node{}}
	f.Cluster = fanouttest.New(t, opts, executor, func(own *fanouttest.Node) {
		n := &node{Node: own, mux: http.NewServeMux()}
		n.promql, n.nrql = promql.NewEngine(own, own.Executor, promql.Options{}), nrql.NewEngine(own, own.Executor, nrql.Options{})
		t.Cleanup(n.promql.Close)
		for _, route := range api.New(api.Options{Store: own, Executor: own.Executor, PromQL: n.promql, NRQL: n.nrql}).Routes() {
			n.mux.Handle(route.Method+" "+route.Pattern, route.Handler)
		}
		n.mux.Handle(export.Path, export.NewHandler(own, n.promql))
		for _, p := range prepare {
			p(own)
		}
		f.nodes[own] = n
	})
	return f
}

func (f *fixture) node(i int) *node { return f.nodes[f.Node(i)] }

// stored is all that a series has.
type stored struct {
	labels    labels.Labels
	traits    series.Traits
	samples   []codec.Sample
	exemplars []exemplar.Exemplar
}

type describer []stored

func (d describer) Describe(entry int, description *series.Description) error {
	d[entry].labels.Range(func(l labels.Label) { description.Labels = append(description.Labels, l) })
	description.Traits = d[entry].traits
	description.Traits.Attributes = slices.Clone(description.Traits.Attributes) // The store reuses it.
	return nil
}

func write(t *testing.T, store series.Appender, all ...stored) {
	t.Helper()
	batch := store.NewBatch(tenant.Default)
	defer store.Release(batch)
	for _, s := range all {
		batch.AddSeries(batch.Hash([]byte(s.labels.String())))
		for _, sample := range s.samples {
			if sample.H.IsZero() {
				batch.AddFloat(sample.T, sample.ST, sample.V)
			} else {
				batch.AddHistogram(sample.T, sample.ST, sample.H)
			}
		}
		for _, e := range s.exemplars {
			batch.AddExemplar(e)
		}
	}
	result, err := store.Append(t.Context(), batch, describer(all))
	require.NoError(t, err)
	require.NoError(t, result.Err)
}

// counters returns a series for each host, in four zones, that gains one a second from start to end.
func counters(metric string, hosts int, interval int64) []stored {
	all := make([]stored, hosts)
	for i := range all {
		all[i].labels = labels.FromStrings("__name__", metric, "job", "web", "instance", fmt.Sprint("host-", i), "zone", fmt.Sprint(i%4))
		for at := start; at <= end; at += interval {
			all[i].samples = append(all[i].samples, codec.Sample{T: at, V: float64(1000*i) + float64(at-start)/1000})
		}
	}
	return all
}

// matching selects all time.
func matching(selectors ...string) series.Query {
	q := series.Query{Tenant: tenant.Default, Min: math.MinInt64, Max: math.MaxInt64}
	for _, selector := range selectors {
		matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(selector)
		if err != nil {
			panic(err)
		}
		q.Selectors = append(q.Selectors, matchers)
	}
	return q
}

// askRange evaluates PromQL at every fifth minute, from the tenth on.
func (n *node) askRange(ctx context.Context, query string, opts promql.QueryOptions) (answer string, samplesRead int64, _ error) {
	result, err := n.promql.Range(ctx, query, time.UnixMilli(start+10*minute), time.UnixMilli(end), 5*time.Minute, opts)
	if err != nil {
		return "", 0, err
	}
	defer result.Close()
	return result.Value.String(), result.SamplesRead, nil
}

// ask answers a query in either language, without the cache.
func (n *node) ask(ctx context.Context, query string) (string, error) {
	if !nrql.Detect(query) {
		answer, _, err := n.askRange(ctx, query, promql.QueryOptions{NoCache: true})
		return answer, err
	}
	result, err := n.nrql.Query(ctx, query, nrql.QueryOptions{Now: time.UnixMilli(end)})
	if err != nil {
		return "", err
	}
	defer result.Close()
	var text bytes.Buffer
	if _, err := result.WriteTo(&text); err != nil {
		return "", err
	}
	var answer struct{ Results json.RawMessage }
	err = json.Unmarshal(text.Bytes(), &answer)
	return string(answer.Results), err
}

func (n *node) mustAsk(t *testing.T, query string) string {
	t.Helper()
	answer, err := n.ask(t.Context(), query)
	require.NoError(t, err, query)
	return answer
}

func (n *node) traffic(t *testing.T) int { return n.Traffic(t, "Task", "Select", "Read") }

// contents describes each series that a selection has samples of, exactly. It calls between before every part.
func contents(t *testing.T, selection scan.Selection, between func(part int)) map[string]string {
	t.Helper()
	found := map[string]string{}
	for part := range selection.Parts() {
		between(part)
		first, last := selection.Part(part)
		require.NoError(t, selection.Read(t.Context(), part, nil, func(i int, samples *codec.Samples) error {
			name := selection.Labels(i).String()
			require.True(t, first <= i && i < last)
			require.NotContains(t, found, name)
			text := fmt.Append(nil, selection.Label(i, "instance"), selection.Label(i, "none"), *selection.Traits(i))
			for k := range samples.Len() {
				s := samples.At(k)
				text = fmt.Append(text, " ", s.T, s.ST, math.Float64bits(s.V), s.H.Int, s.H.Float)
			}
			found[name] = string(text)
			return nil
		}))
	}
	require.NoError(t, selection.ReadExemplars(t.Context(), func(i int, exemplars []exemplar.Exemplar) error {
		found[selection.Labels(i).String()] += fmt.Sprint(exemplars)
		return nil
	}))
	return found
}

func selectContents(t *testing.T, store scan.Source, q series.Query) map[string]string {
	t.Helper()
	selection, err := store.Select(t.Context(), q)
	require.NoError(t, err)
	defer selection.Close()
	return contents(t, selection, func(int) {})
}
