//go:build deploy

package deploy

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// object holds the fields that the tests read, of any kind of Kubernetes object.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas int
		Groups   []any
		Template struct{ Spec pod }
	}
}

type pod struct {
	Containers []struct {
		Args []string
		Env  []struct {
			Name, Value string
			From        map[string]map[string]string `yaml:"valueFrom"`
		}
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
		Mounts    []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name   string
		Secret map[string]string
	}
}

type probe struct {
	Get struct{ Path, Scheme string } `yaml:"httpGet"`
}

func (p probe) url() string { return strings.ToLower(p.Get.Scheme) + "://127.0.0.1:9470" + p.Get.Path }

// A release is the chart's objects by kind and name, as in "Secret/salar-tokens".
type release map[string]object

func render(t *testing.T, values string, flags ...string) release {
	box := newSandbox(t)
	box.write("values.yaml", values)
	flags = append([]string{"helm/salar", "--values", box.place("values.yaml")}, flags...)
	tool(t, "helm", append([]string{"lint", "--strict"}, flags...)...)
	decoder := yaml.NewDecoder(bytes.NewReader(tool(t, "helm", append([]string{"template", "salar"}, flags...)...)))
	objects := release{}
	for {
		var next object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects[next.Kind+"/"+next.Metadata.Name] = next
	}
}

func (r release) secret(t *testing.T, name, key string) string {
	text, err := base64.StdEncoding.DecodeString(r["Secret/"+name].Data[key])
	require.NoError(t, err)
	require.NotEmpty(t, text, "%s of %s", key, name)
	return string(text)
}

// startPod runs a pod of a workload as the kubelet would, until both of its probes pass.
func (r release) startPod(t *testing.T, workload string) (*sandbox, *rig.Process) {
	const podIP = "POD"
	require.Contains(t, r, workload)
	box, spec, img := newSandbox(t), r[workload].Spec.Template.Spec, readImage(t)
	box.hosts = []string{"[" + podIP + "]:9471", "[" + strings.Replace(box.grpcAddr, ":", "]:", 1)}
	container := spec.Containers[0]
	for _, mount := range container.Mounts {
		for _, volume := range spec.Volumes {
			if name := volume.Secret["secretName"]; volume.Name == mount.Name {
				for key := range r["Secret/"+name].Data {
					box.write(path.Join(mount.Path, key), r.secret(t, name, key))
				}
			}
		}
	}
	var references []string
	for _, variable := range container.Env {
		value := strings.NewReplacer(references...).Replace(variable.Value)
		if variable.From["fieldRef"]["fieldPath"] == "status.podIP" {
			value = podIP
		} else if ref := variable.From["secretKeyRef"]; ref != nil {
			value = r.secret(t, ref["name"], ref["key"])
		}
		references = append(references, "$("+variable.Name+")", value)
		img.env = append(img.env, variable.Name+"="+value)
	}
	if strings.Contains(strings.Join(img.env, " "), emulatedEngine) {
		require.Contains(t, strings.Join(img.env, " "), emulatorVariable+"=127.0.0.1:")
	}
	process := box.start(slices.Concat(img.entrypoint, container.Args), img.env, container.Readiness.url())
	_, err := rig.Client{URL: box.move(container.Liveness.url())}.Do(t.Context(), http.MethodGet, "", nil, nil)
	require.NoError(t, err)
	return box, process
}

func TestChartWithItsDefaults(t *testing.T) {
	t.Parallel()
	r := render(t, "")
	require.Equal(t, 1, r["StatefulSet/salar"].Spec.Replicas)
	box, server := r.startPod(t, "StatefulSet/salar")
	as := func(name string) rig.Client { return box.client(r.secret(t, "salar-tokens", name)) }
	requireRoundTrip(t, as("write"), as("read"))
	requireStatus(t, http.StatusUnauthorized, box.client(""), http.MethodGet, "/api/v1/labels")
	requireStatus(t, http.StatusForbidden, as("read"), http.MethodPost, "/api/v1/write")
	_, err := as("scrape").Do(t.Context(), http.MethodGet, "/metrics", nil, nil)
	require.NoError(t, err)
	_, err = as("admin").Do(t.Context(), http.MethodPost, "/api/v1/admin/flush", nil, nil)
	require.NoError(t, err)
	require.NoError(t, server.Stop())

	require.NotEqual(t, r.secret(t, "salar-tokens", "admin"), render(t, "").secret(t, "salar-tokens", "admin"))
}

func TestChartWithOwnTokensRulesAndMonitoring(t *testing.T) {
	t.Parallel()
	token := harness.Run(t, "token")
	values := `
generatedTokens: null
files:
  own.yml: "groups: [{name: own, rules: [{record: one, expr: vector(1)}]}]"
monitoring:
  serviceMonitor: {enabled: true, credentials: {name: mine, key: token}}
config:
  retention_size: 5000000000
  limits: {series: 2000000}
  rules: {default: {rule_files: [own.yml]}}
  ` + token.Stderr[strings.Index(token.Stderr, "tokens:"):]
	r := render(t, values, "--set-file", "monitoring.alerts=monitoring/alerts.yml,monitoring.dashboard=monitoring/dashboard.json")
	require.NotContains(t, r, "Secret/salar-tokens")
	require.Contains(t, r, "ServiceMonitor/salar")
	require.NotEmpty(t, r["PrometheusRule/salar"].Spec.Groups)
	require.Equal(t, readFile(t, deployDir, "monitoring/dashboard.json"), r["ConfigMap/salar-dashboard"].Data["salar.json"])

	box, _ := r.startPod(t, "StatefulSet/salar")
	rules, err := box.client(strings.TrimSpace(token.Stdout)).Do(t.Context(), http.MethodGet, "/api/v1/rules", nil, nil)
	require.NoError(t, err)
	require.Contains(t, string(rules), "vector(1)")
}

func TestChartOnAnEngine(t *testing.T) {
	t.Parallel()
	r := render(t, "engine: {existingSecret: mine}\nenv: [{name: "+emulatorVariable+", value: '"+harness.Salar(t, "").GRPCAddr+"'}]")
	r["Secret/mine"] = object{Data: map[string]string{"url": base64.StdEncoding.EncodeToString([]byte(emulatedEngine))}}
	require.NotContains(t, r, "StatefulSet/salar")
	require.Equal(t, 3, r["Deployment/salar"].Spec.Replicas)
	first, leaving := r.startPod(t, "Deployment/salar")
	second, _ := r.startPod(t, "Deployment/salar")
	write, read := r.secret(t, "salar-tokens", "write"), r.secret(t, "salar-tokens", "read")
	requireRoundTrip(t, first.client(write), second.client(read))
	require.NoError(t, leaving.Stop())
	requireRoundTrip(t, second.client(write), second.client(read))
	require.NoDirExists(t, first.place("/var/lib/salar"), "the pod has nowhere to write")
}

func TestChartWithTLS(t *testing.T) {
	t.Parallel()
	r := render(t, "tls: {existingSecret: mine}")
	spec := r["StatefulSet/salar"].Spec.Template.Spec
	require.Equal(t, "HTTPS", spec.Containers[0].Readiness.Get.Scheme)
	require.Equal(t, "mine", spec.Volumes[1].Secret["secretName"])
	require.Contains(t, r.secret(t, "salar-config", "salar.yaml"), "cert_file: "+spec.Containers[0].Mounts[2].Path+"/tls.crt")
}

func TestChartRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		"replicas=2":           "set engine.url",
		"generatedTokens=null": "needs a token",
		"generatedTokens.scrape=null,monitoring.serviceMonitor.enabled=true":   "credentials",
		"config.tls_server_config.client_auth_type=RequireAndVerifyClientCert": "no client certificate",
	} {
		output, err := exec.CommandContext(t.Context(), "helm", "template", deployDir+"/helm/salar", "--set", value).CombinedOutput()
		require.Error(t, err, value)
		require.Contains(t, string(output), want)
	}
}
