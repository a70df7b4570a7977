package nrql

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"
	promparser "github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/metricapi"
	"github.com/salar/salar/ingest/otlp"
	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// TestScripts runs the files in testdata against the head, after flushes, after restarts and on a
// cluster. The present is 12:00 on Wednesday 15 May 2024, and the commands are:
//
//	load [at=11:00] [every=10m] [start=HH:MM]  series in promtool's notation, as remote-write 1.0 brings them
//	metadata FAMILY=TYPE…                      as remote-write 1.0 brings it
//	otlp, metric-api                           a JSON request, in which @HH:MM is a time
//	query                                      a query on each line; prints their rows or errors
//	range                                      clauses on each line; prints the range and its windows
func TestScripts(t *testing.T) {
	for _, state := range []string{"head", "flushed", "restarted", "cluster"} {
		t.Run(state, func(t *testing.T) {
			datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
				datadriven.RunTest(t, path, newScript(t, state).run)
			})
		})
	}
}

type script struct {
	state  string
	fs     vfs.FS
	store  series.Appender
	engine *Engine
	shut   func()
}

func newScript(t *testing.T, state string) *script {
	s := &script{state: state, fs: vfs.NewMem()}
	if state == "cluster" {
		s.engine, s.store = newClusterEngine(t)
	} else {
		s.open(t)
	}
	return s
}

func (s *script) open(t *testing.T) {
	store, shut := seriestest.Open(t, s.fs, series.Options{Manual: true})
	s.store, s.engine, s.shut = store, newEngine(store), shut
}

// settle brings what was just written to the state under test.
func (s *script) settle(t *testing.T) {
	switch s.state {
	case "flushed":
		require.NoError(t, s.store.(*series.Store).Flush(t.Context()))
	case "restarted":
		s.shut()
		s.open(t)
	}
}

func (s *script) run(t *testing.T, d *datadriven.TestData) string {
	var out []string
	switch d.Cmd {
	case "query", "range":
		for line := range strings.Lines(d.Input) {
			out = append(out, s.query(t, d.Cmd, strings.TrimSpace(line))...)
		}
		return strings.Join(out, "\n")
	case "load":
		s.load(t, d)
	case "metadata":
		s.metadata(t, d)
	case "otlp":
		s.post(t, otlp.NewHandler, d.Input, time.Time.UnixNano)
	case "metric-api":
		s.post(t, metricapi.NewHandler, d.Input, time.Time.UnixMilli)
	default:
		d.Fatalf(t, "unknown command %s", d.Cmd)
	}
	s.settle(t)
	return ""
}

func clock(t *testing.T, text string) time.Time {
	at, err := time.Parse("2006-01-02 15:04", noon.Format("2006-01-02 ")+text)
	require.NoError(t, err)
	return at
}

func (s *script) load(t *testing.T, d *datadriven.TestData) {
	at, every, start := "11:00", "10m", ""
	d.MaybeScanArgs(t, "at", &at)
	d.MaybeScanArgs(t, "every", &every)
	d.MaybeScanArgs(t, "start", &start)
	step, err := time.ParseDuration(every)
	require.NoError(t, err)
	for line := range strings.Lines(d.Input) {
		set, values, err := promparser.NewParser(promparser.Options{}).ParseSeriesDesc(strings.TrimSpace(line))
		require.NoError(t, err)
		g := given{labels: set}
		for i, v := range values {
			sample := codec.Sample{T: clock(t, at).Add(time.Duration(i) * step).UnixMilli(), V: v.Value, H: codec.Histogram{Float: v.Histogram}}
			if start != "" {
				sample.ST = clock(t, start).UnixMilli()
			}
			if !v.Omitted {
				g.samples = append(g.samples, sample)
			}
		}
		write(t, s.store, tenant.Default, g)
	}
}

func (s *script) metadata(t *testing.T, d *datadriven.TestData) {
	batch := s.store.NewBatch(tenant.Default)
	defer s.store.Release(batch)
	for _, arg := range d.CmdArgs {
		batch.AddMetadata(series.Metadata{Family: arg.Key, Type: model.MetricType(arg.Vals[0])})
	}
	_, err := s.store.Append(t.Context(), batch, describer{})
	require.NoError(t, err)
}

func (s *script) post(t *testing.T, newHandler func(*ingest.Receiver) http.Handler, body string, number func(time.Time) int64) {
	body = regexp.MustCompile(`@\d\d:\d\d`).ReplaceAllStringFunc(body, func(at string) string {
		return strconv.FormatInt(number(clock(t, at[1:])), 10)
	})
	request, reply := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	newHandler(ingest.NewReceiver(s.store, ingest.Options{}, prometheus.NewRegistry())).ServeHTTP(reply, request)
	require.Less(t, reply.Code, 300, reply.Body.String())
	require.NotContains(t, reply.Body.String(), "rejected")
}

func (s *script) query(t *testing.T, command, text string) (lines []string) {
	if command == "range" {
		text = "SELECT count(*) FROM Metric " + text
	}
	e := new(*s.engine)
	a, err := ask(t.Context(), t, e, text)
	require.Zero(t, e.executor.Reserved())
	if err != nil {
		return []string{err.Error()}
	}
	// Ranking facets in a scan of their own must change nothing.
	e.maxUnranked = 0
	again, err := ask(t.Context(), t, e, text)
	require.NoError(t, err)
	require.Equal(t, a, again)

	if command == "range" {
		show := func(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02 15:04:05.999") }
		line := show(a.Metadata.BeginTimeMillis) + " to " + show(a.Metadata.EndTimeMillis)
		if end, timed := a.Results[0][endKey].(float64); timed {
			line += fmt.Sprintf(", %d of %s", len(a.Results), time.Duration(end-a.Results[0][beginKey].(float64))*time.Second)
		}
		return []string{line}
	}
	for _, row := range a.Results {
		lines = append(lines, showRow(t, a.Metadata.Columns, row))
	}
	if len(lines) == 0 {
		lines = []string{"no rows"}
	}
	for _, message := range a.Metadata.Messages {
		lines = append(lines, "note: "+message)
	}
	return lines
}

func showRow(t *testing.T, columns []string, row map[string]any) string {
	var cells []string
	for _, name := range columns {
		v, present := row[name]
		switch {
		case !present:
		case name == beginKey || name == endKey:
			cells = append(cells, time.Unix(int64(v.(float64)), 0).UTC().Format("15:04"))
		case name == timestampAttribute:
			cells = append(cells, time.UnixMilli(int64(v.(float64))).UTC().Format("15:04"))
		default:
			text, err := json.Marshal(rounded(v))
			require.NoError(t, err)
			cells = append(cells, name+"="+string(text))
		}
	}
	require.Len(t, cells, len(row), "a key is missing from the metadata")
	return strings.Join(cells, " ")
}

// rounded keeps 13 digits, enough for a time in milliseconds.
func rounded(v any) any {
	switch v := v.(type) {
	case float64:
		short, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 13, 64), 64)
		return short
	case []any:
		for i := range v {
			v[i] = rounded(v[i])
		}
	}
	return v
}
