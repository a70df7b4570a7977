package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/ingest/otlp"
	"github.com/salar/salar/server/access"
)

func (f *fixture) exportOver(conn *grpc.ClientConn, p sumPoint, headers ...string) error {
	_, err := pmetricotlp.NewGRPCClient(conn).Export(metadata.AppendToOutgoingContext(f.t.Context(), headers...), p.request(f.t))
	return err
}

func (f *fixture) eventually(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), what)
	}
}

func TestOneTenantSeesNothingOfAnother(t *testing.T) {
	var keys keyring
	owner := keys.add(t, "acme", access.Write, access.Read, access.Admin)
	stranger := keys.add(t, "other", access.Write, access.Read, access.Admin)
	f := prepare(t, keys.yaml+"rules: {acme: {rule_files: [rules.yaml]}}")
	f.writeFile("rules.yaml", "groups: [{name: private, rules: [{record: r, expr: m}]}]")
	f.start()
	now := time.Now().Truncate(time.Second)
	sample := timeSeries("m private=private site=private", now, 1)
	sample.Exemplars = []prompb.Exemplar{{Labels: []prompb.Label{{Name: "trace_id", Value: "private"}}, Timestamp: now.UnixMilli()}}
	f.expect(f.sendSnappy(&prompb.WriteRequest{
		Timeseries: []prompb.TimeSeries{sample}, Metadata: []prompb.MetricMetadata{{MetricFamilyName: "m", Help: "private"}},
	}, "Api-Key", owner), http.StatusNoContent, "")
	require.NoError(t, f.exportOver(f.dial(nil), sumPoint{to: 1, resource: map[string]any{"pod": "private"}}, "api-key", owner))
	f.expect(f.do(http.MethodPost, "/api/v1/admin/tsdb/delete_series?match[]=m", nil, "Api-Key", stranger), http.StatusNoContent, "")

	isolated := func(paths ...string) {
		for _, path := range paths {
			f.expect(f.get("/api/v1/"+path, "Api-Key", owner), http.StatusOK, "private")
			reply := f.get("/api/v1/"+path, "Api-Key", stranger)
			f.expect(reply, http.StatusOK, "")
			require.NotContains(t, reply.body, "private", path)
		}
	}
	isolated("status/tsdb")
	f.inEveryState(func(string) {
		isolated("query?query=m", fmt.Sprintf("query_range?query=m&start=%d&end=%d&step=60", now.Unix()-7200, now.Unix()),
			"query_exemplars?query=m", "series?match[]=m", "series?match[]=orders_total", "labels", "label/private/values", "metadata", "rules",
			"nrql?query=SELECT+latest(m)+FROM+Metric+FACET+site+UNTIL+"+fmt.Sprint(now.UnixMilli()+1000))
	}, "Api-Key", owner)
}

func TestChallengeSuitsTheCaller(t *testing.T) {
	var keys keyring
	keys.add(t, "acme", access.Read)
	f := start(t, keys.yaml)
	require.Equal(t, `Basic realm="Salar"`, f.get("/api/v1/labels").header.Get("WWW-Authenticate"))
	require.Equal(t, `Bearer realm="Salar"`, f.get("/api/v1/labels", "X-Requested-With", "fetch").header.Get("WWW-Authenticate"))
}

// shrinkingDisk reports whatever free space a test chooses.
type shrinkingDisk struct {
	vfs.FS
	free *atomic.Uint64
}

func (d shrinkingDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: 100 << 30, AvailBytes: d.free.Load()}, nil
}

func TestNearlyFullDiskRefusesOnlyWrites(t *testing.T) {
	f, disk := prepare(t, ""), shrinkingDisk{vfs.Default, new(atomic.Uint64)}
	f.options.fs = disk
	disk.free.Store(50 << 30)
	f.start().write(timeSeries("kept", past(), 1))
	f.write(timeSeries("unwanted", past(), 2))

	disk.free.Store(900 << 20)
	f.eventually("the disk is seen to be full", func() bool { return f.space.State().Full })
	refusal := f.send(timeSeries("kept", at(1), 3))
	f.expect(refusal, http.StatusServiceUnavailable, "min_free_disk is 1.0 GiB")
	require.NotEmpty(t, refusal.header.Get("Retry-After"))
	require.Equal(t, codes.Unavailable, status.Code(f.exportOver(f.dial(nil), delta(0, 1, 1))))

	f.restart()
	f.expect(f.get("/-/ready"), http.StatusOK, "")
	f.expect(f.do(http.MethodPost, "/api/v1/admin/tsdb/delete_series?match[]=unwanted", nil), http.StatusNoContent, "")
	f.flush()
	require.Equal(t, "1", f.values(`{__name__=~".+"}[1h]`, at(5)))

	disk.free.Store(2 << 30)
	f.eventually("writes resume", func() bool { return f.send(timeSeries("kept", at(1), 3)).status == http.StatusNoContent })
}

// stall opens a connection, sends the text, and goes quiet.
func (f *fixture) stall(address, text string) net.Conn {
	f.t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(f.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	require.NoError(f.t, err)
	return conn
}

func TestStalledClientsAreCutOff(t *testing.T) {
	f := start(t, "limits: {client_timeout: 500ms}")
	const rest = " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\nContent-Length: 1000\r\n\r\npart"
	conns := []net.Conn{f.stall(f.GRPCAddr(), "")}
	for _, text := range []string{"", "GET / HT", "POST /api/v1/write" + rest, "POST /nowhere" + rest, "GET /-/healthy" + rest} {
		conns = append(conns, f.stall(f.HTTPAddr(), text))
	}
	for i, conn := range conns {
		_, err := io.ReadAll(conn)
		require.NoError(t, err, "connection %d", i)
	}

	stream, err := f.dial(nil).NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, otlp.ExportMethod)
	require.NoError(t, err)
	require.Error(t, stream.RecvMsg(nil), "a call that never sends its message")
}

func TestSurplusConnectionsAreToldWhy(t *testing.T) {
	f := start(t, "limits: {connections: 16}")
	var stalled []net.Conn
	for range 16 {
		stalled = append(stalled, f.stall(f.HTTPAddr(), ""))
	}
	f.expect(f.get("/api/v1/labels"), http.StatusServiceUnavailable, "limit on connections (16)")
	f.expect(f.get("/-/healthy"), http.StatusOK, "")
	for _, conn := range stalled {
		require.NoError(t, conn.Close())
	}
	f.eventually("there is room again", func() bool { return f.httpListener.Open() < 16 })
	f.expect(f.get("/api/v1/labels"), http.StatusOK, "")
}

// BenchmarkFrontDoor measures all that lies between net/http and a write's handler, with tokens on.
func BenchmarkFrontDoor(b *testing.B) {
	var keys keyring
	secret := keys.add(b, "acme", access.Write)
	f := start(b, keys.yaml)
	f.mux.Store(f.newMux([]route{{http.MethodPost, "/api/v1/write", inTenant(access.Write), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}}))
	request, recorder := httptest.NewRequest(http.MethodPost, "/api/v1/write", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+secret)
	b.ReportAllocs()
	for b.Loop() {
		f.dispatch(recorder, request)
	}
	require.Empty(b, recorder.Body.String())
}
