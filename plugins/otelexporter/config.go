package otelexporter

import (
	"errors"
	"net/url"
	"strings"
	"time"
	"unicode"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configcompression"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
)

// Config is the exporter's section of a Collector's configuration.
type Config struct {
	// Client holds the endpoint, TLS, compression and the Collector's other HTTP settings.
	Client   confighttp.ClientConfig `mapstructure:",squash"`
	Delivery `mapstructure:",squash"`
}

// Delivery says as whom batches are sent, and how long they are kept.
type Delivery struct {
	// Token needs the right to write. A server without tokens needs none.
	Token configopaque.String `mapstructure:"token"`
	// Tenant defaults to the token's own.
	Tenant string `mapstructure:"tenant"`

	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
}

func defaultConfig() component.Config {
	client := confighttp.NewDefaultClientConfig()
	client.Endpoint = "http://127.0.0.1:9470"
	client.Compression = configcompression.TypeZstd
	client.Timeout = 30 * time.Second

	// Salar takes points in any order and counts a repeated one once, so a batch is never too
	// late to send again. The queue's size bounds what an outage holds.
	retry := configretry.NewDefaultBackOffConfig()
	retry.InitialInterval = time.Second
	retry.MaxElapsedTime = 0

	queue := configoptional.Some(exporterhelper.NewDefaultQueueConfig())
	return &Config{Client: client, Delivery: Delivery{Retry: retry, Queue: queue}}
}

// Unmarshal refuses unknown keys. ClientConfig's own method makes the Collector overlook them, and
// a misspelt "tenant" would send data to the wrong one.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	type clientWithoutMethods confighttp.ClientConfig
	type section struct {
		Client clientWithoutMethods `mapstructure:",squash"`
		Own    Delivery             `mapstructure:",squash"`
	}
	if err := conf.Unmarshal(&section{}); err != nil {
		return err
	}
	return conf.Unmarshal(c)
}

// Validate refuses settings with which no request could succeed.
func (c *Config) Validate() error {
	if u, err := url.Parse(c.Client.Endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("endpoint must be Salar's HTTP address, such as https://salar.example.com:9470")
	}
	if strings.ContainsFunc(string(c.Token)+c.Tenant, unicode.IsControl) {
		return errors.New("token and tenant must not hold a line break or another control character")
	}
	switch compression := c.Client.Compression; {
	case !compression.IsCompressed(), compression == configcompression.TypeZstd, compression == configcompression.TypeGzip:
		return nil
	default:
		return errors.New("compression must be zstd, gzip or none")
	}
}
