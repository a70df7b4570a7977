//go:build deploy

package deploy

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// A sandbox stands for a container or a machine. It moves the absolute paths in all that it is
// given to a temporary folder, and Salar's ports to free ones on loopback.
type sandbox struct {
	t                  *testing.T
	root               string
	httpAddr, grpcAddr string
	// hosts are pairs of an address elsewhere and the one that stands for it.
	hosts []string
}

func newSandbox(t *testing.T) *sandbox {
	addrs, err := rig.FreeAddrs(2)
	require.NoError(t, err)
	return &sandbox{t: t, root: t.TempDir(), httpAddr: addrs[0], grpcAddr: addrs[1]}
}

func (s *sandbox) move(text string) string {
	text = regexp.MustCompile(`(^|[\s={])(/(?:etc|var|secrets|setup|prometheus)\b)`).ReplaceAllString(text, "${1}"+s.root+"${2}")
	return strings.NewReplacer(slices.Concat(s.hosts, []string{
		"127.0.0.1:9470", s.httpAddr, ":9470", s.httpAddr, "127.0.0.1:9471", s.grpcAddr, ":9471", s.grpcAddr,
	})...).Replace(text)
}

func (s *sandbox) moveAll(texts []string) (moved []string) {
	for _, text := range texts {
		moved = append(moved, s.move(text))
	}
	return moved
}

// place returns where a path is, and makes the folder that holds it.
func (s *sandbox) place(path string) string {
	path = filepath.Join(s.root, path)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	return path
}

func (s *sandbox) write(path, text string) {
	require.NoError(s.t, os.WriteFile(s.place(path), []byte(s.move(text)), 0o600))
}

// start runs a command, and waits until readyURL answers if there is one.
func (s *sandbox) start(command, env []string, readyURL string) *rig.Process {
	s.t.Helper()
	process := &rig.Process{
		Path:     "env", // It looks the program up in the PATH below.
		Args:     s.moveAll(command),
		Env:      append(s.moveAll(env), "PATH="+harness.Path(s.t)),
		LogFile:  filepath.Join(s.t.TempDir(), "log"),
		ReadyURL: s.move(readyURL),
	}
	s.t.Cleanup(func() {
		process.Kill()
		if s.t.Failed() {
			s.t.Logf("log of %v:\n%s", command, process.LogTail(50))
		}
	})
	// A first start on Cassandra makes the schema, which takes minutes on a busy machine.
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*harness.Patience)
	defer cancel()
	require.NoError(s.t, process.Start(ctx))
	return process
}

// client speaks to the sandbox's Salar, with a token unless that is empty.
func (s *sandbox) client(token string) rig.Client {
	client := rig.Client{URL: "http://" + s.httpAddr}
	if token != "" {
		client.Header = bearer(token)
	}
	return client
}

// image is what the Dockerfile's last stage gives a container.
type image struct {
	user, healthURL      string
	entrypoint, cmd, env []string
}

func readImage(t *testing.T) (img image) {
	text := readFile(t, deployDir, "Dockerfile")
	list := func(text string) (words []string) {
		require.NoError(t, json.Unmarshal([]byte(text), &words))
		return words
	}
	for line := range strings.Lines(text[strings.LastIndex(text, "\nFROM "):]) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "USER":
			img.user = rest
		case "ENV":
			img.env = append(img.env, rest)
		case "ENTRYPOINT":
			img.entrypoint = list(rest)
		case "CMD":
			img.cmd = list(rest)
		case "HEALTHCHECK":
			img.healthURL = regexp.MustCompile(`http://[^"]+`).FindString(rest)
		}
	}
	require.NotEmpty(t, img.healthURL)
	return img
}
