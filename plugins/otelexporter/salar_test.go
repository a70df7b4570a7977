package otelexporter

import (
	"encoding/json"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds every wait. It is long because a busy machine is not a failure.
const patience = time.Minute

// program is salar, built from this tree. The tests cannot use the root module's harness: whoever
// builds a Collector would then inherit all of the server's dependencies.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "salar-exporter-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "salar")
	if output, err := exec.Command("go", "build", "-C", "../..", "-o", program, "./cmd/salar").CombinedOutput(); err != nil {
		log.Panicf("build salar: %v\n%s", err, output)
	}
	m.Run()
}

// salar is a real server with an empty store.
type salar struct {
	t    *testing.T
	addr string
}

func startSalar(t *testing.T, config string) salar {
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := salar{t, spare.Addr().String()}
	require.NoError(t, spare.Close())

	file := filepath.Join(t.TempDir(), "salar.yml")
	require.NoError(t, os.WriteFile(file, []byte("data: data\nlog_level: warn\n"+config), 0o600))
	server := exec.CommandContext(t.Context(), program, "serve", "--config", file, "--listen", s.addr, "--grpc-listen", "127.0.0.1:0")
	server.Stderr = t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	return s
}

// client reads from a server through Prometheus's API.
type client struct {
	*http.Client
	t             *testing.T
	url           string
	token, tenant string
}

// connect waits until the server is ready.
func (s salar) connect(scheme string, through *http.Client) client {
	c := client{Client: through, t: s.t, url: scheme + "://" + s.addr}
	require.Eventually(s.t, func() bool {
		response, err := c.Get(c.url + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, patience, 10*time.Millisecond)
	return c
}

// value returns the one number that a query comes to, or "" if it finds nothing.
func (c client) value(query string) string {
	request, err := http.NewRequest(http.MethodGet, c.url+"/api/v1/query?query="+url.QueryEscape(query), nil)
	require.NoError(c.t, err)
	if c.token != "" {
		request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "X-Scope-Orgid": {c.tenant}}
	}
	response, err := c.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	require.Equal(c.t, http.StatusOK, response.StatusCode)
	var reply struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	require.NoError(c.t, json.NewDecoder(response.Body).Decode(&reply))
	if len(reply.Data.Result) == 0 {
		return ""
	}
	require.Len(c.t, reply.Data.Result, 1)
	return reply.Data.Result[0].Value[1].(string)
}
