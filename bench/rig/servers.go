package rig

import (
	"os"
	"path/filepath"
)

// Server is a program that serves HTTP on loopback and keeps its files in one folder.
type Server struct {
	Process
	Client
	// Addr is the HTTP address, as host:port. GRPCAddr is set only for Salar.
	Addr, GRPCAddr string
	// DataDir holds what the server stores.
	DataDir string
	// ConfigFile is empty if the server was given no configuration.
	ConfigFile string
}

// Spec says where a server's program and files are, and how it differs from the default.
type Spec struct {
	// Bin is the folder of programs. Dir is a folder for this server alone.
	Bin, Dir string
	// Config is the text of a configuration file.
	Config string
	Args   []string
}

// Salar prepares `salar serve`.
func Salar(spec Spec) (*Server, error) {
	return spec.prepare("salar", "/-/ready", func(s *Server, spare string) []string {
		s.GRPCAddr = spare
		args := []string{"serve", "--data", s.DataDir, "--listen", s.Addr, "--grpc-listen", s.GRPCAddr}
		if s.ConfigFile != "" {
			args = append(args, "--config", s.ConfigFile)
		}
		return args
	})
}

// Prometheus prepares a Prometheus that also takes pushed samples and keeps them for a century.
func Prometheus(spec Spec) (*Server, error) {
	spec.Config += "\n" // It insists on a file, even an empty one.
	return spec.prepare("prometheus", "/-/ready", func(s *Server, _ string) []string {
		return []string{
			"--web.listen-address=" + s.Addr, "--config.file=" + s.ConfigFile,
			"--storage.tsdb.path=" + s.DataDir, "--storage.tsdb.retention.time=100y",
			"--web.enable-remote-write-receiver", "--web.enable-otlp-receiver", "--web.enable-admin-api",
		}
	})
}

// VictoriaMetrics prepares a single-node VictoriaMetrics that shows new samples without delay.
func VictoriaMetrics(spec Spec) (*Server, error) {
	return spec.prepare("victoria-metrics", "/-/ready", func(s *Server, _ string) []string {
		return []string{
			"-httpListenAddr=" + s.Addr, "-storageDataPath=" + s.DataDir,
			"-retentionPeriod=100y", "-search.latencyOffset=0s",
		}
	})
}

// NodeExporter prepares a node exporter.
func NodeExporter(spec Spec) (*Server, error) {
	return spec.prepare("node_exporter", "/", func(s *Server, _ string) []string {
		return []string{"--web.listen-address=" + s.Addr}
	})
}

// Alertmanager prepares a lone Alertmanager. By default it keeps alerts and notifies nobody.
func Alertmanager(spec Spec) (*Server, error) {
	if spec.Config == "" {
		spec.Config = "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"
	}
	return spec.prepare("alertmanager", "/-/ready", func(s *Server, _ string) []string {
		return []string{
			"--web.listen-address=" + s.Addr, "--cluster.listen-address=",
			"--config.file=" + s.ConfigFile, "--storage.path=" + s.DataDir,
		}
	})
}

// prepare lays out a server's folder and ports. The args function may use a second free address.
func (spec Spec) prepare(program, readyPath string, args func(s *Server, spare string) []string) (*Server, error) {
	addrs, err := FreeAddrs(2)
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: addrs[0], DataDir: filepath.Join(spec.Dir, "data")}
	s.URL = "http://" + s.Addr
	s.Path = filepath.Join(spec.Bin, program)
	s.LogFile = filepath.Join(spec.Dir, program+".log")
	s.ReadyURL = s.URL + readyPath
	if spec.Config != "" {
		s.ConfigFile = filepath.Join(spec.Dir, program+".yml")
		if err := os.WriteFile(s.ConfigFile, []byte(spec.Config), 0o600); err != nil {
			return nil, err
		}
	}
	s.Args = append(args(s, addrs[1]), spec.Args...)
	return s, nil
}
