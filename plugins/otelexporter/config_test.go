package otelexporter

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
)

type settings = map[string]any

// load reads settings as a Collector does.
func load(given settings) (*Config, error) {
	config := NewFactory().CreateDefaultConfig().(*Config)
	if err := confmap.NewFromStringMap(given).Unmarshal(config); err != nil {
		return nil, err
	}
	return config, config.Validate()
}

func TestDefaultsOutlastAnOutage(t *testing.T) {
	config, err := load(nil)
	require.NoError(t, err)
	require.NoError(t, componenttest.CheckConfigStruct(config))
	require.True(t, config.Queue.HasValue())
	require.True(t, config.Retry.Enabled)
	require.Zero(t, config.Retry.MaxElapsedTime)
}

func TestSettingsKeepTheOtherDefaults(t *testing.T) {
	config, err := load(settings{
		"timeout":          "5s",
		"retry_on_failure": settings{"max_interval": "1m"},
		"sending_queue":    settings{"storage": "file_storage", "queue_size": 7, "batch": settings{"flush_timeout": "1s"}},
	})
	require.NoError(t, err)
	require.Equal(t, 5*time.Second, config.Client.Timeout)
	require.EqualValues(t, "zstd", config.Client.Compression)
	require.Equal(t, time.Minute, config.Retry.MaxInterval)
	require.True(t, config.Retry.Enabled)
	require.EqualValues(t, 7, config.Queue.Get().QueueSize)
	require.Equal(t, 10, config.Queue.Get().NumConsumers)
}

func TestTokenIsNotPrinted(t *testing.T) {
	config, err := load(settings{"token": "salar_secret"})
	require.NoError(t, err)
	require.Equal(t, "salar_secret", string(config.Token))
	require.NotContains(t, fmt.Sprintf("%+v", config), "salar_secret")
}

func TestBadSettingsAreRefused(t *testing.T) {
	for message, given := range map[string]settings{
		"endpoint must be":    {"endpoint": "localhost:9470"},
		"HTTP address":        {"endpoint": ""},
		"line break":          {"token": "salar_secret\n"},
		"compression must be": {"compression": "lz4"},
		"tennant":             {"tennant": "acme"},
		"queue_length":        {"sending_queue": settings{"queue_length": 5}},
	} {
		_, err := load(given)
		require.ErrorContains(t, err, message, given)
	}
}
