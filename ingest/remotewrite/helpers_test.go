package remotewrite

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest/internal/ingesttest"
	"github.com/salar/salar/storage/codec"
)

const (
	base   = ingesttest.Base
	minute = ingesttest.Minute
	typeV1 = mediaType
	typeV2 = mediaType + ";proto=" + messageV2
)

// input is a series to send in either version. Its labels are names and values, as they will go.
type input struct {
	labels    []string
	samples   []codec.Sample
	exemplars []exemplar.Exemplar
	// Only 2.0 sends these.
	kind       writev2.Metadata_MetricType
	help, unit string
}

func named(name string, pairs ...string) input {
	return input{labels: append([]string{"__name__", name}, pairs...)}
}

// with gives the series samples a minute apart.
func (in input) with(values ...float64) input {
	for i, v := range values {
		in = in.at(base+int64(i)*minute, v)
	}
	return in
}

func (in input) at(t int64, v float64) input {
	in.samples = append(in.samples, codec.Sample{T: t, V: v})
	return in
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encodeV1(all ...input) []byte {
	var request prompb.WriteRequest
	for _, in := range all {
		var s prompb.TimeSeries
		for i := 0; i < len(in.labels); i += 2 {
			s.Labels = append(s.Labels, prompb.Label{Name: in.labels[i], Value: in.labels[i+1]})
		}
		for _, sample := range in.samples {
			switch {
			case sample.H.Int != nil:
				s.Histograms = append(s.Histograms, prompb.FromIntHistogram(sample.T, sample.H.Int))
			case sample.H.Float != nil:
				s.Histograms = append(s.Histograms, prompb.FromFloatHistogram(sample.T, sample.H.Float))
			default:
				s.Samples = append(s.Samples, prompb.Sample{Timestamp: sample.T, Value: sample.V})
			}
		}
		for _, e := range in.exemplars {
			s.Exemplars = append(s.Exemplars, prompb.Exemplar{Labels: prompb.FromLabels(e.Labels, nil), Value: e.Value, Timestamp: e.Ts})
		}
		request.Timeseries = append(request.Timeseries, s)
	}
	return must(request.Marshal())
}

func encodeV2(all ...input) []byte {
	var request writev2.Request
	symbols := writev2.NewSymbolTable()
	for _, in := range all {
		var s writev2.TimeSeries
		for _, text := range in.labels {
			s.LabelsRefs = append(s.LabelsRefs, symbols.Symbolize(text))
		}
		s.Metadata = writev2.Metadata{Type: in.kind, HelpRef: symbols.Symbolize(in.help), UnitRef: symbols.Symbolize(in.unit)}
		for _, sample := range in.samples {
			switch {
			case sample.H.Int != nil:
				s.Histograms = append(s.Histograms, writev2.FromIntHistogram(sample.ST, sample.T, sample.H.Int))
			case sample.H.Float != nil:
				s.Histograms = append(s.Histograms, writev2.FromFloatHistogram(sample.ST, sample.T, sample.H.Float))
			default:
				s.Samples = append(s.Samples, writev2.Sample{Timestamp: sample.T, StartTimestamp: sample.ST, Value: sample.V})
			}
		}
		for _, e := range in.exemplars {
			s.Exemplars = append(s.Exemplars, writev2.Exemplar{LabelsRefs: symbols.SymbolizeLabels(e.Labels, nil), Value: e.Value, Timestamp: e.Ts})
		}
		request.Timeseries = append(request.Timeseries, s)
	}
	request.Symbols = symbols.Symbols()
	return must(request.Marshal())
}

func traced(t int64, id string) exemplar.Exemplar {
	return exemplar.Exemplar{Labels: labels.FromStrings("trace_id", id), Value: 0.5, Ts: t, HasTs: true}
}

// sender writes in one version.
type sender struct {
	*ingesttest.Fixture
	t           testing.TB
	contentType string
}

func newSender(t testing.TB, contentType string) sender {
	return sender{ingesttest.New(t, NewHandler), t, contentType}
}

func inBothVersions(t *testing.T, test func(*testing.T, sender)) {
	t.Run("1.0", func(t *testing.T) { test(t, newSender(t, typeV1)) })
	t.Run("2.0", func(t *testing.T) { test(t, newSender(t, typeV2)) })
}

func (s sender) encode(all ...input) []byte {
	if s.contentType == typeV2 {
		return encodeV2(all...)
	}
	return encodeV1(all...)
}

func (s sender) post(message []byte) *httptest.ResponseRecorder {
	return s.Post(s.contentType, "snappy", snappy.Encode(nil, message))
}

func (s sender) write(all ...input) {
	s.t.Helper()
	s.expect(s.encode(all...), http.StatusNoContent)
}

// expect requires a status, and a reply that has all the given words.
func (s sender) expect(message []byte, status int, words ...string) {
	s.t.Helper()
	w := s.post(message)
	require.Equal(s.t, status, w.Code, w.Body.String())
	for _, word := range words {
		require.Contains(s.t, w.Body.String(), word)
	}
}

func (s sender) requireValues(want map[string]string) {
	s.t.Helper()
	s.InEveryState(func() { require.Equal(s.t, want, s.Read().Values()) })
}
