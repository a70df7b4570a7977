package main

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/genproto/pluginv2"
	"github.com/stretchr/testify/require"
)

// health returns the outcome of "Save & test".
func (g grafana) health(t *testing.T) string {
	reply, err := g.diagnostics.CheckHealth(t.Context(), &pluginv2.CheckHealthRequest{PluginContext: backend.ToProto().PluginContext(g.context())})
	require.NoError(t, err)
	return reply.GetStatus().String() + ": " + reply.GetMessage()
}

func TestTokenAndTenant(t *testing.T) {
	server := startSalar(t, "http", http.DefaultClient, fmt.Sprintf(`
tokens:
  - {name: all, sha256: "%x", tenant: "*", rights: [write, read]}
  - {name: sender, sha256: "%x", rights: [write]}
`, sha256.Sum256([]byte("all")), sha256.Sum256([]byte("sender"))))
	server.fill(t, http.Header{"Authorization": {"Bearer all"}, "X-Scope-Orgid": {"acme"}})
	plugin := startPlugin(t)
	as := func(token, tenant string) grafana {
		return plugin.configured(t, server, object{"tenant": tenant}, map[string]string{"token": token})
	}

	require.Regexp(t, "^OK: Connected to Salar .", as("all", "acme").health(t))
	require.Equal(t, []string{"numeric-multi Value[3]"}, describe(as("all", "acme").frames(t, instant("count(cpu)"))))
	require.Equal(t, []string{""}, describe(as("all", "").frames(t, instant("count(cpu)"))))

	for token, status := range map[string]backend.Status{"": 401, "wrong": 401, "sender": 403} {
		require.Regexp(t, "^ERROR: .*token", as(token, "").health(t))
		require.Equal(t, status, as(token, "").ask(t, instant("1"))["A"].Status)
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // For its certificate.
	lender.Close()
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	certificate := encode("CERTIFICATE", lender.Certificate().Raw)
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	server := startSalar(t, "https", lender.Client(), fmt.Sprintf("tls_server_config: {cert: %q, key: %q}", certificate, encode("PRIVATE KEY", key)))
	g := startPlugin(t)

	require.Regexp(t, "^ERROR: .*certificate", g.configured(t, server, object{}, nil).health(t))
	require.Regexp(t, "^OK", g.configured(t, server, object{"tlsAuthWithCACert": true}, map[string]string{"tlsCACert": certificate}).health(t))
}

func TestWrongSettingsAreExplained(t *testing.T) {
	others := http.NewServeMux()
	others.HandleFunc("/page/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	others.HandleFunc("/prometheus/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"success","data":{}}`) })
	others.Handle("/moved/", http.RedirectHandler("/page/", http.StatusFound))
	other := httptest.NewServer(others)
	defer other.Close()
	g := startPlugin(t)

	for url, message := range map[string]string{
		"":                           "the URL must be",
		"localhost:9470":             "the URL must be",
		"http://" + unusedAddress(t): "no answer from Salar",
		other.URL:                    "404 Not Found",
		other.URL + "/page":          "check the URL",
		other.URL + "/moved/":        "302 Found",
	} {
		g := g.configured(t, salar(url), object{}, nil)
		require.Regexp(t, "^ERROR: .*"+message, g.health(t))
		require.ErrorContains(t, g.ask(t, instant("1"))["A"].Error, message)
	}
	require.Regexp(t, "^ERROR: .*not Salar", g.configured(t, salar(other.URL+"/prometheus"), object{}, nil).health(t))
	require.Regexp(t, "^ERROR: .*scrape interval", g.configured(t, salar(other.URL), object{"timeInterval": "0s"}, nil).health(t))
}

func TestManifestNamesThisPlugin(t *testing.T) {
	text, err := os.ReadFile("src/plugin.json")
	require.NoError(t, err)
	var manifest struct {
		ID                string
		Backend, Alerting bool
	}
	require.NoError(t, json.Unmarshal(text, &manifest))
	require.Equal(t, pluginID, manifest.ID)
	require.True(t, manifest.Backend && manifest.Alerting)
}
