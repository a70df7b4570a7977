package client_test

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/client"
)

func connect(t *testing.T, flags client.Flags, handler http.HandlerFunc) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	flags.Server = server.URL + flags.Server
	c, err := flags.Client()
	require.NoError(t, err)
	return c
}

func TestCallCarriesTheCallerAndKeepsThePathPrefix(t *testing.T) {
	c := connect(t, client.Flags{Server: "/salar/", Token: "secret\n", Tenant: "blue"}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"status":"success","warnings":["w"],"infos":["i"],"data":["`+r.URL.Path+`","`+
			r.Header.Get("Authorization")+`","`+r.Header.Get("X-Scope-OrgID")+`","`+r.FormValue("query")+`"]}`)
	})
	var got []string
	notes, err := c.Call(t.Context(), client.Form("/api/v1/query", url.Values{"query": {"1+1&x"}}), &got)
	require.NoError(t, err)
	require.Equal(t, []string{"/salar/api/v1/query", "Bearer secret", "blue", "1+1&x"}, got)
	require.Equal(t, []string{"w", "i"}, notes)
}

func TestOverloadAndALostConnectionAreRetriedWithTheSameBody(t *testing.T) {
	var tries atomic.Int32
	c := connect(t, client.Flags{}, func(w http.ResponseWriter, r *http.Request) {
		switch tries.Add(1) {
		case 1:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			panic(http.ErrAbortHandler)
		default:
			_, _ = io.Copy(w, r.Body)
		}
	})
	resp, err := c.Do(t.Context(), client.Request{Method: http.MethodPost, Path: "/", Body: []byte("samples")})
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Equal(t, "samples", string(body))
	require.EqualValues(t, 3, tries.Load())
}

func TestRefusalsSayWhatToDoAndAreNotRetried(t *testing.T) {
	for _, tc := range []struct {
		token      string
		code       int
		body, want string
	}{
		{"", 401, "no token", "pass a token with --token"},
		{"x", 401, "unknown token", "check --token"},
		{"x", 403, "no right", "use a token that has this right"},
		{"", 404, "", "check that --server"},
		{"", 302, "", "redirects to /login"},
		{"", 400, `{"status":"error","errorType":"bad_data","error":"bad \u001b[2J query"}`, `bad \x1b[2J query`},
		{"", 503, `{"status":"error","errorType":"timeout","error":"query timed out"}`, "query timed out"},
	} {
		var tries atomic.Int32
		c := connect(t, client.Flags{Token: tc.token}, func(w http.ResponseWriter, _ *http.Request) {
			tries.Add(1)
			if tc.code == http.StatusFound {
				w.Header().Set("Location", "/login")
			}
			w.WriteHeader(tc.code)
			_, _ = io.WriteString(w, tc.body)
		})
		_, err := c.Call(t.Context(), client.Form("/", nil), nil)
		var refusal *client.StatusError
		require.ErrorAs(t, err, &refusal)
		require.Equal(t, tc.code, refusal.Code)
		require.ErrorContains(t, err, tc.want)
		require.EqualValues(t, 1, tries.Load())
	}
}

func TestAServerThatIsDownIsReportedWithoutItsPassword(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	c, err := client.Flags{Server: "http://me:hunter2@" + server.Listener.Addr().String()}.Client()
	require.NoError(t, err)
	_, err = c.Call(t.Context(), client.Form("/", nil), nil)
	require.ErrorAs(t, err, new(*client.UnreachableError))
	require.ErrorContains(t, err, "salar serve")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestTLSTrustsOnlyTheNamedAuthority(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	call := func(flags client.Flags) error {
		c, err := flags.Client()
		require.NoError(t, err)
		_, err = c.Call(t.Context(), client.Form("/", nil), nil)
		return err
	}
	require.ErrorContains(t, call(client.Flags{Server: server.URL}), "--tls-ca")
	require.NoError(t, call(client.Flags{Server: server.URL, TLSCA: authority}))
}

func TestBadFlags(t *testing.T) {
	for _, flags := range []client.Flags{{Server: "localhost:9470"}, {Server: "ftp://127.0.0.1"}, {Server: "http://127.0.0.1", Tenant: "a/b"}} {
		_, err := flags.Client()
		require.Error(t, err, flags)
	}
}

func TestPrintable(t *testing.T) {
	require.Equal(t, `a\nb\t\x1b[0m\u009b\u202e é 温 `+"\ufffd", client.Printable("a\nb\t\x1b[0m\u009b\u202e é 温 \x9b"))
}

func TestTheWrongSchemeIsNotTakenForAServerThatIsDown(t *testing.T) {
	server := httptest.NewServer(nil)
	defer server.Close()
	c, err := client.Flags{Server: "https://" + server.Listener.Addr().String()}.Client()
	require.NoError(t, err)
	_, err = c.Do(t.Context(), client.Form("/", nil))
	require.ErrorContains(t, err, "the scheme and the port")
}
