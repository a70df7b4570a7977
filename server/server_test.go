package server

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/folder"
)

func TestHealthyWhileRecoveringAndReadyAfter(t *testing.T) {
	f := prepare(t, "")
	require.NoError(t, f.listen())
	f.expect(f.get("/-/healthy"), http.StatusOK, "healthy")
	f.expect(f.get("/metrics"), http.StatusOK, "salar_build_info")
	for _, early := range []answer{f.get("/-/ready"), f.get("/api/v1/labels"), f.send(timeSeries("m", past(), 1))} {
		f.expect(early, http.StatusServiceUnavailable, "not ready")
		require.NotEmpty(t, early.header.Get("Retry-After"))
	}
	require.NoError(t, f.Open(t.Context()))
	f.expect(f.get("/-/ready"), http.StatusOK, "ready")
	f.expect(f.get("/nowhere"), http.StatusNotFound, "")
	f.expect(f.get("/api/v1/write"), http.StatusMethodNotAllowed, "")
	f.expect(f.get("/metrics"), http.StatusOK, `salar_http_requests_total{code="503",route="/-/ready"} 1`)
}

func TestLogsNameTheRealAddresses(t *testing.T) {
	f := start(t, "log_format: json")
	var line struct{ Msg, HTTP, GRPC string }
	require.NoError(t, json.NewDecoder(strings.NewReader(f.log.String())).Decode(&line))
	require.Equal(t, []string{"listening", f.HTTPAddr(), f.GRPCAddr()}, []string{line.Msg, line.HTTP, line.GRPC})
}

func TestTakenPortIsExplained(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	f := prepare(t, "listen: 127.0.0.1:0\ngrpc_listen: "+taken.Addr().String())
	f.options.listen = nil
	require.ErrorContains(t, f.listen(), taken.Addr().String()+" is already in use: stop what listens there, or choose another with --grpc-listen")

	f.configure("listen: 127.0.0.1:0\ngrpc_listen: 127.0.0.1:0")
	f.start() // The failed attempt let go of the folder.
}

// The fixture binds loopback whatever the address says.
func TestOnlyLoopbackWithoutTokens(t *testing.T) {
	var keys keyring
	keys.add(t, "default", access.Read)
	for _, exposed := range []string{"listen: ':9470'\n", "grpc_listen: 0.0.0.0:9471\n"} {
		f := prepare(t, exposed)
		require.ErrorContains(t, f.listen(), "only on loopback")
		require.NoDirExists(t, filepath.Join(f.dir, "data"))

		f.configure(exposed + keys.yaml)
		f.start().configure("")
		require.ErrorContains(t, f.Reload(), "only on loopback", "a reload must not open the server")
		f.expect(f.get("/api/v1/labels"), http.StatusUnauthorized, "token")

		f.configure(exposed + "no_auth: true")
		f.restart()
		f.expect(f.get("/api/v1/labels", "Host", "metrics.example"), http.StatusOK, "success")
	}
}

func TestExternalURLWorksWithOrWithoutItsPath(t *testing.T) {
	f := start(t, "external_url: https://metrics.example/salar/")
	f.write(timeSeries("m", past(), 1), "Host", "metrics.example", "Origin", "https://metrics.example")
	for _, prefix := range []string{"", "/salar"} {
		f.expect(f.get(prefix+"/api/v1/label/__name__/values", "Host", "metrics.example"), http.StatusOK, `["m"]`)
	}
	f.expect(f.get("/salar/api/v1/labels", "Host", "other.example"), http.StatusForbidden, "other.example")

	f.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	require.Equal(t, "/salar/?query=up", f.get("/salar?query=up").header.Get("Location"))
}

func TestAStoreKeepsItsLayout(t *testing.T) {
	f := start(t, "buckets: 4\npromote: [cluster]")
	f.configure("")
	f.restart()
	require.Equal(t, 2, strings.Count(f.log.String(), "buckets=4 promoted=cluster"))
	f.stop()
	f.configure("buckets: 8")
	require.NoError(t, f.listen())
	require.ErrorContains(t, f.Open(t.Context()), "buckets")
}

func TestLeftoversOfACrash(t *testing.T) {
	f := prepare(t, "")
	restoring, checkpoint := filepath.Join(f.dir, "data", folder.Restoring), filepath.Join(f.dir, "data", folder.Checkpoint)
	require.NoError(t, os.MkdirAll(restoring, 0o750))
	require.ErrorContains(t, f.listen(), "run salar restore again")
	require.NoError(t, os.Rename(restoring, checkpoint))
	f.start()
	require.NoDirExists(t, checkpoint)
}

func TestAnEmptyStoreIsSmall(t *testing.T) {
	f := start(t, "")
	var size int64
	require.NoError(t, filepath.Walk(f.dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	}))
	require.Less(t, size, int64(64<<10))
}

func TestAcknowledgedWritesOutlastAPowerCut(t *testing.T) {
	f, disk := prepare(t, ""), vfs.NewCrashableMem()
	f.options.fs = disk
	f.start().write(timeSeries("m", past(), 1, 2))
	f.options.fs = disk.CrashClone(vfs.CrashCloneCfg{})
	f.restart()
	require.Equal(t, "1 2", f.values("m[1h]", at(5)))
}

func TestAFailedSyncShowsInTheProbes(t *testing.T) {
	f, disk := prepare(t, ""), vfs.NewCrashableMem()
	var broken atomic.Bool
	f.options.fs = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return errorfs.ErrInjected
		}
		return nil
	}))
	f.start().write(timeSeries("m", past(), 1))
	broken.Store(true)
	f.expect(f.send(timeSeries("m", at(1), 2)), http.StatusServiceUnavailable, "")
	for _, probe := range []string{"/-/healthy", "/-/ready"} {
		f.expect(f.get(probe), http.StatusServiceUnavailable, "storage has stopped")
	}

	f.options.fs = disk.CrashClone(vfs.CrashCloneCfg{})
	require.ErrorContains(t, f.Close(), "until a restart")
	require.Equal(t, "1", f.start().values("m[1h]", at(5)))
}
