package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/config"
)

// patience bounds a wait. It is long because a busy machine is not a failure.
const patience = time.Minute

// fixture is a server on loopback, with a real configuration file and data folder.
type fixture struct {
	*Server
	t       testing.TB
	dir     string
	options Options
	log     logBuffer
	client  *http.Client
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// prepare returns a fixture that has not started. Whatever its configuration says, it binds loopback.
func prepare(t testing.TB, yaml string) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: t.TempDir(), client: &http.Client{Transport: &http.Transport{}, Timeout: patience}}
	f.configure(yaml)
	f.options = Options{
		Load:   func() (*config.Config, error) { return config.Load(filepath.Join(f.dir, "salar.yaml")) },
		Log:    &f.log,
		listen: func(*net.TCPAddr) (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") },
	}
	t.Cleanup(func() {
		f.stop()
		if t.Failed() {
			t.Log(f.log.String())
		}
	})
	return f
}

func start(t testing.TB, yaml string) *fixture {
	t.Helper()
	return prepare(t, yaml).start()
}

func (f *fixture) configure(yaml string) { f.writeFile("salar.yaml", "data: data\n"+yaml) }

func (f *fixture) writeFile(name, text string) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

func (f *fixture) listen() (err error) {
	f.Server, err = Listen(f.options)
	return err
}

func (f *fixture) start() *fixture {
	f.t.Helper()
	require.NoError(f.t, f.listen())
	require.NoError(f.t, f.Open(f.t.Context()))
	return f
}

func (f *fixture) stop() {
	if f.Server != nil {
		f.client.CloseIdleConnections()
		require.NoError(f.t, f.Close())
		f.Server = nil
	}
}

func (f *fixture) restart() {
	f.stop()
	f.start()
}

// answer is a whole HTTP reply.
type answer struct {
	status int
	header http.Header
	body   string
}

// do sends a request with the given header names and values.
func (f *fixture) do(method, path string, body []byte, headers ...string) answer {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, "http://"+f.HTTPAddr()+path, bytes.NewReader(body))
	require.NoError(f.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := f.client.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (f *fixture) get(path string, headers ...string) answer {
	f.t.Helper()
	return f.do(http.MethodGet, path, nil, headers...)
}

// expect requires a status, and a body that holds the text.
func (f *fixture) expect(a answer, status int, text string) {
	f.t.Helper()
	require.Equal(f.t, status, a.status, a.body)
	require.Contains(f.t, a.body, text)
}

func (f *fixture) flush(headers ...string) {
	f.t.Helper()
	f.expect(f.do(http.MethodPost, "/api/v1/admin/flush", nil, headers...), http.StatusNoContent, "")
}

// timeSeries returns samples a minute apart. The labels are a name, then pairs in the order given.
func timeSeries(labels string, first time.Time, values ...float64) prompb.TimeSeries {
	var s prompb.TimeSeries
	for _, pair := range strings.Fields("__name__=" + labels) {
		name, value, _ := strings.Cut(pair, "=")
		s.Labels = append(s.Labels, prompb.Label{Name: name, Value: value})
	}
	for i, v := range values {
		s.Samples = append(s.Samples, prompb.Sample{Timestamp: minute(first, i).UnixMilli(), Value: v})
	}
	return s
}

func minute(first time.Time, i int) time.Time { return first.Add(time.Duration(i) * time.Minute) }

// past is a time on an earlier day.
func past() time.Time { return time.Date(2025, time.March, 10, 12, 0, 0, 0, time.UTC) }

func (f *fixture) sendSnappy(message interface{ Marshal() ([]byte, error) }, headers ...string) answer {
	f.t.Helper()
	encoded, err := message.Marshal()
	require.NoError(f.t, err)
	headers = append([]string{"Content-Type", "application/x-protobuf", "Content-Encoding", "snappy"}, headers...)
	return f.do(http.MethodPost, "/api/v1/write", snappy.Encode(nil, encoded), headers...)
}

func (f *fixture) send(s prompb.TimeSeries, headers ...string) answer {
	f.t.Helper()
	return f.sendSnappy(&prompb.WriteRequest{Timeseries: []prompb.TimeSeries{s}}, headers...)
}

func (f *fixture) write(s prompb.TimeSeries, headers ...string) {
	f.t.Helper()
	f.expect(f.send(s, headers...), http.StatusNoContent, "")
}

// data decodes the data of a successful reply.
func (f *fixture) data(a answer, into any) {
	f.t.Helper()
	f.expect(a, http.StatusOK, "")
	require.NoError(f.t, json.Unmarshal([]byte(a.body), &struct{ Data any }{into}))
}

// values answers an instant query with the values of all its series, as text.
func (f *fixture) values(query string, at time.Time, headers ...string) string {
	f.t.Helper()
	var data struct {
		Result []struct {
			Value  *model.SamplePair
			Values []model.SamplePair
		}
	}
	f.data(f.get("/api/v1/query?"+url.Values{"query": {query}, "time": {at.Format(time.RFC3339Nano)}}.Encode(), headers...), &data)
	var texts []string
	for _, series := range data.Result {
		if series.Value != nil {
			series.Values = append(series.Values, *series.Value)
		}
		for _, pair := range series.Values {
			texts = append(texts, pair.Value.String())
		}
	}
	return strings.Join(texts, " ")
}

func (f *fixture) dial(creds credentials.TransportCredentials, options ...grpc.DialOption) *grpc.ClientConn {
	f.t.Helper()
	if creds == nil {
		creds = insecure.NewCredentials()
	}
	conn, err := grpc.NewClient(f.GRPCAddr(), append(options, grpc.WithTransportCredentials(creds))...)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// keyring makes tokens, and the configuration that admits them.
type keyring struct {
	yaml    string
	secrets []string
}

func (k *keyring) add(t testing.TB, tenant string, rights ...access.Right) string {
	t.Helper()
	secret, token, err := access.NewToken(fmt.Sprint("token", len(k.secrets)), tenant, rights)
	require.NoError(t, err)
	if k.yaml == "" {
		k.yaml = "tokens:\n"
	}
	entry, err := json.Marshal(map[string]any{"name": token.Name, "sha256": token.SHA256, "tenant": tenant, "rights": rights})
	require.NoError(t, err)
	k.yaml += fmt.Sprintf("- %s\n", entry)
	k.secrets = append(k.secrets, secret)
	return secret
}
