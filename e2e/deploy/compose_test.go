//go:build deploy

package deploy

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

type service struct {
	User                string
	Entrypoint, Command []string
	Environment         map[string]string
	Volumes             []struct{ Type, Source, Target string }
	Ports               []struct {
		HostIP string `json:"host_ip"`
	}
}

// A stack is a Compose file's services, each with a sandbox that has its volumes.
type stack struct {
	t        *testing.T
	services map[string]service
	boxes    map[string]*sandbox
}

func readServices(t *testing.T, file string) map[string]service {
	var project struct{ Services map[string]service }
	require.NoError(t, json.Unmarshal(tool(t, "docker-compose", "-f", "compose/"+file, "config", "--format", "json"), &project))
	return project.Services
}

// newStack reads a Compose file. The name "salar" resolves to the service entry, and hosts are as
// in a sandbox.
func newStack(t *testing.T, file, entry string, hosts ...string) *stack {
	s := &stack{t: t, services: readServices(t, file), boxes: map[string]*sandbox{}}
	for name := range s.services {
		box := newSandbox(t)
		s.boxes[name] = box
		hosts = append(hosts, name+":9470", box.httpAddr, name+":9471", box.grpcAddr)
	}
	hosts = append(hosts, "salar:9470", s.boxes[entry].httpAddr)
	volumes := t.TempDir()
	for name, box := range s.boxes {
		box.hosts = hosts
		for _, mount := range s.services[name].Volumes {
			if mount.Type == "bind" {
				box.write(mount.Target, readFile(t, mount.Source))
				continue
			}
			require.NoError(t, os.MkdirAll(filepath.Join(volumes, mount.Source), 0o700))
			require.NoError(t, os.Symlink(filepath.Join(volumes, mount.Source), box.place(mount.Target)))
		}
	}
	return s
}

func (s *stack) makeSecrets() {
	secrets := s.services["secrets"]
	require.NoError(s.t, s.boxes["secrets"].start(slices.Concat(secrets.Entrypoint, secrets.Command), nil, "").Wait())
}

func (s *stack) secret(service, path string) string {
	return strings.TrimSpace(readFile(s.t, s.boxes[service].place(path)))
}

func (s *stack) startSalar(name string) *rig.Process {
	img := readImage(s.t)
	require.Empty(s.t, slices.Concat(s.services[name].Entrypoint, s.services[name].Command), "the image's own command is used")
	for key, value := range s.services[name].Environment {
		require.NotContains(s.t, s.boxes[name].move(value), "cassandra-", "a host that was not moved to loopback")
		img.env = append(img.env, key+"="+value)
	}
	return s.boxes[name].start(slices.Concat(img.entrypoint, img.cmd), img.env, img.healthURL)
}

func (s *stack) startPrometheus() rig.Client {
	box := s.boxes["prometheus"]
	command := slices.Concat([]string{"prometheus", "--web.listen-address=" + box.httpAddr}, s.services["prometheus"].Command)
	box.start(command, nil, "http://"+box.httpAddr+"/-/ready")
	return box.client("")
}

// grafana returns a client with the address and the password of the provisioned data source.
func (s *stack) grafana() rig.Client {
	var provisioning struct {
		Datasources []struct {
			URL    string
			User   string            `yaml:"basicAuthUser"`
			Secure map[string]string `yaml:"secureJsonData"`
		}
	}
	text := s.secret("grafana", "/etc/grafana/provisioning/datasources/salar.yaml")
	require.NoError(s.t, yaml.Unmarshal([]byte(text), &provisioning))
	source := provisioning.Datasources[0]
	file := regexp.MustCompile(`^\$__file\{(.*)\}$`).ReplaceAllString(source.Secure["basicAuthPassword"], "$1")
	credentials := base64.StdEncoding.EncodeToString([]byte(source.User + ":" + strings.TrimSpace(readFile(s.t, file))))
	return rig.Client{URL: source.URL, Header: http.Header{"Authorization": {"Basic " + credentials}}}
}

// requireMonitored follows Salar's own metrics through Prometheus and Salar to Grafana's data source.
func (s *stack) requireMonitored(nodes int) {
	rules, err := s.startPrometheus().Do(s.t.Context(), http.MethodGet, "/api/v1/rules", nil, nil)
	require.NoError(s.t, err)
	require.Contains(s.t, string(rules), "SalarDown")
	grafana := s.grafana()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		reply, err := grafana.Do(s.t.Context(), http.MethodGet, "/api/v1/query?query=count(salar_build_info)", nil, nil)
		require.NoError(c, err)
		require.Contains(c, string(reply), fmt.Sprintf(`"%d"`, nodes))
	}, harness.Patience, 200*time.Millisecond)
	requireStatus(s.t, http.StatusForbidden, grafana, http.MethodPost, "/api/v1/write")
}

func TestComposeStack(t *testing.T) {
	t.Parallel()
	s := newStack(t, "compose.yaml", "salar")
	s.makeSecrets()
	admin, password := s.secret("salar", "/secrets/admin.token"), s.secret("grafana", "/secrets/admin.password")
	s.makeSecrets()
	require.Equal(t, password, s.secret("grafana", "/secrets/admin.password"), "a second start keeps the secrets")
	for key, path := range s.services["grafana"].Environment {
		require.NotEmpty(t, s.secret("grafana", path), key)
	}

	server := s.startSalar("salar")
	requireStatus(t, http.StatusUnauthorized, s.boxes["salar"].client(""), http.MethodGet, "/api/v1/labels")
	requireRoundTrip(t, s.boxes["salar"].client(admin), s.grafana())
	s.requireMonitored(1)
	require.NoError(t, server.Stop())
}

func TestContainersAreUnprivilegedAndPublishOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	require.Regexp(t, `^[1-9]\d*:[1-9]\d*$`, readImage(t).user)
	for _, file := range []string{"compose.yaml", "cluster.yaml"} {
		for name, service := range readServices(t, file) {
			if name != "secrets" {
				require.NotContains(t, []string{"0", "root"}, service.User, name)
			}
			for _, port := range service.Ports {
				require.Equal(t, "127.0.0.1", port.HostIP, name)
			}
		}
	}
}
