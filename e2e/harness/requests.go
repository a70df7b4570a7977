package harness

import (
	"maps"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/api"
	promapi "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
)

// Series is a run of float samples. Times are in milliseconds.
type Series struct {
	Labels labels.Labels
	Times  []int64
	Values []float64
}

// Encode returns a remote-write 1.0 message, for Client.Send.
func Encode(series ...Series) []byte {
	var message []byte
	for _, s := range series {
		message = rig.RemoteWrite1.AppendSeries(message, rig.AppendLabels(nil, s.Labels), s.Times, s.Values, nil)
	}
	return message
}

// Write stores samples through remote-write 1.0.
func (s *Server) Write(series ...Series) {
	s.t.Helper()
	require.NoError(s.t, s.Send(s.t.Context(), rig.RemoteWrite1, Encode(series...)))
}

// Get returns the body of a successful reply.
func (s *Server) Get(path string) []byte {
	s.t.Helper()
	return s.call(http.MethodGet, path)
}

// Post makes a call that has no body and returns the body of a successful reply.
func (s *Server) Post(path string) []byte {
	s.t.Helper()
	return s.call(http.MethodPost, path)
}

// Flush moves all that Salar holds into its tables.
func (s *Server) Flush() {
	s.t.Helper()
	s.Post("/api/v1/admin/flush")
}

func (s *Server) call(method, path string) []byte {
	s.t.Helper()
	body, err := s.Do(s.t.Context(), method, path, nil, nil)
	require.NoError(s.t, err, "%s %s", method, path)
	return body
}

// API returns Prometheus's own client for the server. It sends Header with every request.
func (s *Server) API() promapi.API {
	s.t.Helper()
	client, err := api.NewClient(api.Config{Address: s.URL, RoundTripper: withHeader(s.Header)})
	require.NoError(s.t, err)
	return promapi.NewAPI(client)
}

type withHeader http.Header

func (h withHeader) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, h)
	request.Close = true // The server may be restarted before the next request.
	return http.DefaultTransport.RoundTrip(request)
}

// Query evaluates PromQL at an instant; the zero time means now. A selector with a range gives the
// raw samples.
func (s *Server) Query(query string, at time.Time) model.Value {
	s.t.Helper()
	value, _, _, err := s.API().Query(s.t.Context(), query, at)
	require.NoError(s.t, err, query)
	return value
}

// QueryRange evaluates PromQL at each step of a range.
func (s *Server) QueryRange(query string, start, end time.Time, step time.Duration) model.Matrix {
	s.t.Helper()
	value, _, _, err := s.API().QueryRange(s.t.Context(), query, promapi.Range{Start: start, End: end, Step: step})
	require.NoError(s.t, err, query)
	return rig.AsMatrix(value)
}

// Await repeats a query, at the present time, until it returns a series, and returns that answer.
func (s *Server) Await(query string) model.Value {
	s.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(100 * time.Millisecond) {
		if value := s.Query(query, time.Now()); len(rig.AsMatrix(value)) > 0 {
			return value
		}
		require.True(s.t, time.Now().Before(deadline), "%s never returned a series", query)
	}
}
