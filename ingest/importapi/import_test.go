package importapi

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/file"
	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/export"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

const everything = `{__name__!=""}`

type selectors struct{}

func (selectors) ParseSelector(text string) ([]*labels.Matcher, error) {
	return parser.NewParser(parser.Options{}).ParseMetricSelector(text)
}

// server is a store behind the import and export handlers.
type server struct {
	t     testing.TB
	store *series.Store
	url   string
}

func newServer(t testing.TB) *server {
	s, mux := &server{t: t, store: seriestest.New(t)}, http.NewServeMux()
	mux.Handle(Path, NewHandler(ingest.NewReceiver(s.store, ingest.Options{}, nil)))
	mux.Handle(export.Path, export.NewHandler(scan.Local(s.store), selectors{}))
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux.ServeHTTP(w, r.WithContext(tenant.NewContext(r.Context(), r.Header.Get(tenant.Header))))
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL
	return s
}

func (s *server) client(name string) *client.Client {
	c, err := client.Flags{Server: s.url, Tenant: name}.Client()
	require.NoError(s.t, err)
	return c
}

type report struct {
	samples, more int
	rejections    []string
}

func (r *report) Stored(points series.Counts) { r.samples += points.Samples + points.Histograms }
func (r *report) RejectMore(records int)      { r.more += records }
func (r *report) Note(_, _ string)            {}
func (r *report) Reject(_ string, line int, reason error) {
	r.rejections = append(r.rejections, fmt.Sprintf("%d: %v", line, reason))
}

func (s *server) importText(name, text string) *report {
	r := &report{}
	uploader := NewUploader(s.t.Context(), s.client(name), r)
	importer := file.Importer{Sink: uploader, Report: r, Stdin: strings.NewReader(text)}
	require.NoError(s.t, importer.Read(s.t.Context(), file.Source{Path: file.Stdin}))
	require.NoError(s.t, uploader.Flush())
	return r
}

// export returns the lines in order, which the server does not promise.
func (s *server) export(name, selector string, span ...string) []string {
	params := url.Values{"match[]": {selector}}
	if len(span) > 0 {
		params["start"], params["end"] = span[:1], span[1:]
	}
	response, err := s.client(name).Do(s.t.Context(), client.Form(export.Path, params))
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return sortedLines(string(body))
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

const allKinds = `{"metric":{"__name__":"a","b":"\"é\n"},"values":[0,-0,0.1,1e+300,5e-324,null,"NaN","NaN:fff8000000000123","Infinity"],"timestamps":[1,2,3,4,5,6,7,8,1709287200000]}
{"metric":{"__name__":"c_total"},"traits":{"type":"counter"},"values":[1,2],"timestamps":[1000,2000],"starts":[500,500]}
{"metric":{"__name__":"d_count","a_b":"1"},"traits":{"type":"summary","role":"count","delta":true,"originalName":"d.x","attributes":[{"label":"a_b","original":"a.b","kind":"number"}]},"values":[5,7,1],"timestamps":[9000,9000,20000],"starts":[3000,3000,9000]}
{"metric":{"__name__":"d_max","a_b":"1"},"traits":{"type":"summary","role":"max","delta":true,"originalName":"d.x"},"values":[0.25],"timestamps":[9000],"starts":[3000]}
{"metric":{"__name__":"h"},"traits":{"type":"histogram"},"histograms":[{"hint":"reset","schema":-53,"count":10,"sum":4.5,"zeroThreshold":0,"zeroCount":0,"positive":{"spans":[{"offset":1,"length":2}],"counts":[7,3]},"bounds":[0.5,1]},{"float":true,"hint":"gauge","schema":2,"count":1.5,"sum":"NaN","zeroThreshold":0.001,"zeroCount":0.25,"negative":{"spans":[{"offset":-4,"length":1}],"counts":[1.25]}}],"timestamps":[1000,2000]}
{"metric":{"__name__":"h"},"traits":{"type":"histogram"},"values":[null],"timestamps":[3000]}
{"metric":{"__name__":"h"},"traits":{"type":"histogram"},"exemplars":[{"labels":{"trace_id":"x"},"value":0.5,"timestamp":2000}]}
{"metadata":{"family":"c","type":"counter","help":"Counts."}}
{"metadata":{"family":"unused","type":"gauge","unit":"bytes"}}
`

func TestEveryKindOfDataComesBackExactly(t *testing.T) {
	s, want := newServer(t), sortedLines(allKinds)
	for range 2 {
		require.Empty(t, s.importText("one", allKinds).rejections)
		require.Equal(t, want, s.export("one", everything))
		require.NoError(t, s.store.Flush(t.Context()))
		require.Equal(t, want, s.export("one", everything))
	}
	require.Empty(t, s.export("another", everything))

	lines := slices.Collect(strings.Lines(allKinds))
	require.Equal(t, lines[2:4], s.export("one", "d_count"), "the hidden maximum goes with its count")
	require.Equal(t, []string{lines[7], `{"metric":{"__name__":"c_total"},"traits":{"type":"counter"},"values":[2],"timestamps":[2000],"starts":[500]}` + "\n"},
		s.export("one", "c_total", "1.5", "1970-01-01T00:00:02Z"))
	names, err := s.store.LabelValues(t.Context(), series.Query{Tenant: "one", Max: math.MaxInt64}, "__name__")
	require.NoError(t, err)
	require.Equal(t, []string{"a", "c_total", "d_count", "h"}, names)
}

func TestArbitraryBitsAcrossBatches(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var samples codec.Samples
	for i := range int64(250_000) {
		samples.Append(codec.Sample{T: 1709287200000 + i*1000, ST: i % 2 * 1000, V: math.Float64frombits(r.Uint64())})
	}
	var text bytes.Buffer
	require.NoError(t, file.NewPrinter(&text).Write(&record.Record{Labels: []labels.Label{{Name: "__name__", Value: "m"}}, Samples: samples}))

	s := newServer(t)
	require.Equal(t, &report{samples: samples.Len()}, s.importText("one", text.String()))
	require.True(t, slices.Equal(sortedLines(text.String()), s.export("one", "m")))
}

func TestRefusalsNameTheirLinesAndLaterValuesWin(t *testing.T) {
	const rows, ahead = 200_000, 99_999_999_999
	var text strings.Builder
	text.WriteString("time,metric,value\n")
	for line := 2; line <= rows; line++ {
		at := 1709287200
		if line%50_000 == 0 {
			at = ahead
		}
		fmt.Fprintf(&text, "%d,m%d,%d\n", at, line%2, line)
	}
	s := newServer(t)
	r := s.importText("one", text.String())
	require.Len(t, r.rejections, 4)
	for i, rejection := range r.rejections {
		require.Regexp(t, fmt.Sprintf("^%d: .*(ahead|future|too_new)", (i+1)*50_000), rejection)
	}
	require.Equal(t, []string{`{"metric":{"__name__":"m1"},"values":[199999],"timestamps":[1709287200000]}` + "\n"}, s.export("one", "m1"))

	r = s.importText("one", strings.Repeat(`{"metric":{"no":"name"},"values":[1],"timestamps":[1]}`+"\n", 150))
	require.Contains(t, r.rejections[0], "no metric name")
	require.Equal(t, 150, len(r.rejections)+r.more)

	r = s.importText("one", `{"metadata":{"family":"`+strings.Repeat("x", 100_000)+`"}}`)
	require.Len(t, r.rejections, 1, "refused metadata is reported too")
}

func TestBadExportsAreRefused(t *testing.T) {
	c := newServer(t).client("one")
	for query, message := range map[string]string{
		"": "no match[]", "match[]=sum(": "invalid selector", "match[]=m&start=x": "invalid start", "match[]=m&start=2&end=1": "before start",
	} {
		params, err := url.ParseQuery(query)
		require.NoError(t, err)
		_, err = c.Do(t.Context(), client.Form(export.Path, params))
		require.ErrorContains(t, err, "400")
		require.ErrorContains(t, err, message)
	}
}

func FuzzBatch(f *testing.F) {
	uploader := NewUploader(f.Context(), nil, &report{})
	importer := file.Importer{Sink: uploader, Report: &report{}, Stdin: strings.NewReader(allKinds)}
	require.NoError(f, importer.Read(f.Context(), file.Source{Path: file.Stdin}))
	f.Add(uploader.filling.body.B)
	f.Add([]byte{opSeriesAgain, 0})
	f.Add([]byte{opSeries, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})

	handler := NewHandler(ingest.NewReceiver(seriestest.New(f), ingest.Options{}, nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		request, response := httptest.NewRequest(http.MethodPost, Path, bytes.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Content-Type", contentType)
		handler.ServeHTTP(response, request)
		require.Contains(t, []int{http.StatusOK, http.StatusBadRequest}, response.Code, response.Body.String())
	})
}

func BenchmarkImportJSONLines(b *testing.B) {
	const lines, length = 2000, 720
	var text bytes.Buffer
	r, printer := rand.New(rand.NewPCG(1, 2)), file.NewPrinter(&text)
	for line := range lines {
		rec, total := record.Record{Labels: []labels.Label{{Name: "__name__", Value: "m"}, {Name: "instance", Value: fmt.Sprint(line)}}}, 0
		for i := range int64(length) {
			total += r.IntN(1000)
			rec.Samples.Append(codec.Sample{T: 1709287200000 + i*30_000, V: float64(total) / 100})
		}
		require.NoError(b, printer.Write(&rec))
	}
	s, contents := newServer(b), text.String()
	for b.Loop() {
		s.importText("one", contents)
		require.NoError(b, s.store.FlushHead(b.Context()))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines*length), "ns/sample")
}

// cancellingWriter ends its request as soon as the answer starts.
type cancellingWriter struct {
	*httptest.ResponseRecorder
	cancel context.CancelFunc
}

func (w cancellingWriter) Write(p []byte) (int, error) {
	w.cancel()
	return w.ResponseRecorder.Write(p)
}

func TestAFailedExportCannotPassForAWholeOne(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "m{instance=\"%d\"} 1 1709287200\n", i)
	}
	s := newServer(t)
	s.importText(tenant.Default, text.String())
	require.NoError(t, s.store.Flush(t.Context()))

	ctx, cancel := context.WithCancel(t.Context())
	w := cancellingWriter{httptest.NewRecorder(), cancel}
	require.PanicsWithValue(t, http.ErrAbortHandler, func() {
		export.NewHandler(scan.Local(s.store), selectors{}).ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, export.Path+"?match[]=m", nil))
	})
	rejections := s.importText("copy", w.Body.String()).rejections
	require.Len(t, rejections, 1)
	require.Contains(t, rejections[0], "the export is incomplete")
}
