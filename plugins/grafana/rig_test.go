package main

import (
	"encoding/json"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/grpcplugin"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/stretchr/testify/require"
)

// programs is the folder of salar and the plugin, both built from this tree.
var programs string

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "salar-grafana-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(programs)
	for module, main := range map[string]string{".": ".", "../..": "./cmd/salar"} {
		if output, err := exec.Command("go", "build", "-C", module, "-o", programs, main).CombinedOutput(); err != nil {
			log.Panicf("build %s: %v\n%s", main, err, output)
		}
	}
	m.Run()
}

type object = map[string]any

// salar is the address of a real server.
type salar string

// unusedAddress returns a loopback address that nothing listens on.
func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// startSalar runs a server with an empty store, and waits until it answers the client.
func startSalar(t *testing.T, scheme string, client *http.Client, config string) salar {
	dir, address := t.TempDir(), unusedAddress(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), []byte("log_level: warn\n"+config), 0o600))
	server := exec.CommandContext(t.Context(), filepath.Join(programs, "salar"),
		"serve", "--config=config", "--listen="+address, "--grpc-listen=127.0.0.1:0")
	server.Dir, server.Stderr = dir, t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	url := scheme + "://" + address
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if ready, err := client.Get(url + "/-/ready"); err == nil && ready.Body.Close() == nil && ready.StatusCode == http.StatusOK {
			return salar(url)
		}
		require.True(t, time.Now().Before(deadline), "salar never became ready")
	}
}

func (s salar) write(t *testing.T, path string, header http.Header, body any) {
	request, err := http.NewRequest(http.MethodPost, string(s)+path, strings.NewReader(string(toJSON(t, body))))
	require.NoError(t, err)
	request.Header = header.Clone()
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Less(t, response.StatusCode, 300)
}

func toJSON(t *testing.T, value any) []byte {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return text
}

// grafana stands in for Grafana's server: it starts the plugin's binary and speaks gRPC to it.
type grafana struct {
	data        grpcplugin.DataClient
	diagnostics grpcplugin.DiagnosticsClient
	settings    backend.DataSourceInstanceSettings
	headers     map[string]string
}

func startPlugin(t *testing.T) grafana {
	process := plugin.NewClient(&plugin.ClientConfig{
		Cmd: exec.Command(filepath.Join(programs, "grafana")),
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion: grpcplugin.ProtocolVersion,
			MagicCookieKey:  grpcplugin.MagicCookieKey, MagicCookieValue: grpcplugin.MagicCookieValue,
		},
		Plugins:          plugin.PluginSet{"data": &grpcplugin.DataGRPCPlugin{}, "diagnostics": &grpcplugin.DiagnosticsGRPCPlugin{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Logger:           hclog.NewNullLogger(),
	})
	t.Cleanup(process.Kill)
	connection, err := process.Client()
	require.NoError(t, err)
	dispense := func(name string) any {
		service, err := connection.Dispense(name)
		require.NoError(t, err)
		return service
	}
	return grafana{data: dispense("data").(grpcplugin.DataClient), diagnostics: dispense("diagnostics").(grpcplugin.DiagnosticsClient)}
}

// configured saves the data source's settings.
func (g grafana) configured(t *testing.T, url salar, jsonData object, secrets map[string]string) grafana {
	// The plugin keeps an instance for each id and time of saving.
	id := time.Now().UnixNano()
	g.settings = backend.DataSourceInstanceSettings{
		ID: id, UID: time.Unix(0, id).String(), URL: string(url), JSONData: toJSON(t, jsonData), DecryptedSecureJSONData: secrets,
	}
	return g
}

func (g grafana) alerting() grafana {
	g.headers = map[string]string{"FromAlert": "true"}
	return g
}

func (g grafana) context() backend.PluginContext {
	return backend.PluginContext{PluginID: pluginID, DataSourceInstanceSettings: &g.settings}
}

// ask runs queries, named A, B and so on, over the fixture's range at a step of a minute.
func (g grafana) ask(t *testing.T, queries ...object) backend.Responses {
	request := &backend.QueryDataRequest{PluginContext: g.context(), Headers: g.headers}
	for i, query := range queries {
		kind, _ := query["queryType"].(string)
		request.Queries = append(request.Queries, backend.DataQuery{
			RefID: string(rune('A' + i)), QueryType: kind, JSON: toJSON(t, query),
			TimeRange: backend.TimeRange{From: minute(3), To: minute(6)}, Interval: time.Minute, MaxDataPoints: 100,
		})
	}
	reply, err := g.data.QueryData(t.Context(), backend.ToProto().QueryDataRequest(request))
	require.NoError(t, err)
	response, err := backend.FromProto().QueryDataResponse(reply)
	require.NoError(t, err)
	return response.Responses
}

// frames runs a query that must succeed.
func (g grafana) frames(t *testing.T, query object) data.Frames {
	t.Helper()
	response := g.ask(t, query)["A"]
	require.NoError(t, response.Error, query)
	return response.Frames
}
