// Package config defines the server's settings and reads them from a YAML file.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/query/rules"
	"github.com/salar/salar/server/access"
)

// Config is every setting of a server. A field tagged `restart` is not changed by a reload.
type Config struct {
	Data        string   `restart:"" yaml:"data"`
	Engine      string   `restart:"" yaml:"engine"`
	Advertise   string   `restart:"" yaml:"advertise"`
	Listen      string   `restart:"" yaml:"listen"`
	GRPCListen  string   `restart:"" yaml:"grpc_listen"`
	ExternalURL string   `restart:"" yaml:"external_url"`
	Promote     []string `restart:"" yaml:"promote"`
	Buckets     int      `restart:"" yaml:"buckets"`
	Memory      Bytes    `restart:"" yaml:"memory"`
	MinFreeDisk Bytes    `restart:"" yaml:"min_free_disk"`

	LogLevel  slog.Level `yaml:"log_level"`
	LogFormat string     `restart:"" yaml:"log_format"`

	Retention       Duration        `yaml:"retention"`
	RetentionSize   Bytes           `yaml:"retention_size"`
	RetentionRules  []RetentionRule `yaml:"retention_rules"`
	RollupRetention Duration        `restart:"" yaml:"rollup_retention"`

	NoAuth bool           `yaml:"no_auth"`
	Tokens []access.Token `yaml:"tokens"`
	TLS    web.TLSConfig  `yaml:"tls_server_config"`

	OTLP   OTLP         `yaml:"otlp"`
	Limits Limits       `yaml:"limits"`
	Rules  rules.Config `yaml:"rules"`
}

// RetentionRule gives a tenant, the series that match a selector, or both a retention of their own.
type RetentionRule struct {
	Tenant   string `yaml:"tenant"`
	Selector string `yaml:"selector"`
	// Retention is required, since zero means for ever.
	Retention *Duration `yaml:"retention"`
}

// OTLP adjusts the translation of OpenTelemetry's metrics.
type OTLP struct {
	DropResourceAttributes []string `yaml:"drop_resource_attributes"`
	KeepCommandLines       bool     `yaml:"keep_command_lines"`
}

// Limits bound what clients can ask. Zero selects the default of the package that applies the limit.
type Limits struct {
	RequestBody     Bytes `yaml:"request_body"`
	LabelsPerSeries int   `yaml:"labels_per_series"`
	LabelName       Bytes `yaml:"label_name"`
	LabelValue      Bytes `yaml:"label_value"`
	Series          int   `yaml:"series"`
	SeriesPerTenant int   `yaml:"series_per_tenant"`
	SeriesPerMetric int   `yaml:"series_per_metric"`
	Tenants         int   `yaml:"tenants"`

	QueryText    Bytes    `restart:"" yaml:"query_text"`
	QueryNesting int      `restart:"" yaml:"query_nesting"`
	QuerySteps   int      `restart:"" yaml:"query_steps"`
	QueryTime    Duration `restart:"" yaml:"query_time"`
	QueryMemory  Bytes    `restart:"" yaml:"query_memory"`

	Connections   int      `restart:"" yaml:"connections"`
	ClientTimeout Duration `restart:"" yaml:"client_timeout"`
}

// Default returns the settings of a server without a file or flags.
func Default() *Config {
	return &Config{
		Data:       "salar-data",
		Listen:     "127.0.0.1:9470",
		GRPCListen: "127.0.0.1:9471",
		LogFormat:  "text",
		Limits:     Limits{Connections: 4096, ClientTimeout: Duration(30 * time.Second)},
	}
}

// Load reads a file over the defaults. Relative paths in it start at the file's folder.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	c, err := parse(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func parse(text []byte, dir string) (*Config, error) {
	c := Default()
	c.Data = ""
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		// The library's wording names Go types, which mean nothing to a user.
		return nil, errors.New(regexp.MustCompile(`field (\S+) not found in type \S+`).ReplaceAllString(err.Error(), `unknown key "$1"`))
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("the file must hold one YAML document")
	}
	if c.Data = promconfig.JoinDir(dir, c.Data); c.Data == "" {
		c.Data = Default().Data
	}
	c.TLS.SetDirectory(dir)
	c.Rules.SetDirectory(dir)
	return c, nil
}
