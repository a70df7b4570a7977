package rules

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	commonconfig "github.com/prometheus/common/config"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/discovery"
	"github.com/prometheus/prometheus/discovery/targetgroup"
)

// Config holds each tenant's rules.
type Config map[string]TenantConfig

// TenantConfig has the keys of prometheus.yml, so that they can be pasted in.
type TenantConfig struct {
	// RuleFiles are paths or glob patterns.
	RuleFiles []string `yaml:"rule_files"`
	// EvaluationInterval is for groups that name none. Zero means a minute.
	EvaluationInterval model.Duration `yaml:"evaluation_interval"`
	// QueryOffset evaluates rules this far in the past, so that late samples count.
	QueryOffset model.Duration `yaml:"rule_query_offset"`
	// ExternalLabels are added to the alerts that are sent.
	ExternalLabels map[string]string     `yaml:"external_labels"`
	Alerting       config.AlertingConfig `yaml:"alerting"`
}

// SetDirectory resolves relative paths against a directory.
func (c Config) SetDirectory(dir string) {
	for _, tenant := range c {
		for i, file := range tenant.RuleFiles {
			tenant.RuleFiles[i] = commonconfig.JoinDir(dir, file)
		}
		for _, alertmanager := range tenant.Alerting.AlertmanagerConfigs {
			if alertmanager != nil {
				alertmanager.SetDirectory(dir)
			}
		}
	}
}

// files expands the patterns. A plain path stays even if it is missing, so that reading it fails.
func (c TenantConfig) files() ([]string, error) {
	var files []string
	for _, pattern := range c.RuleFiles {
		if !strings.ContainsAny(pattern, "*?[") {
			files = append(files, pattern)
			continue
		}
		matches, err := filepath.Glob(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		files = append(files, matches...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// alertmanagers checks the alerting section and returns its targets, as the notifier takes them.
func (c TenantConfig) alertmanagers() (map[string][]*targetgroup.Group, error) {
	if slices.Contains(c.Alerting.AlertmanagerConfigs, nil) {
		return nil, errors.New("an entry of alertmanagers is empty")
	}
	if err := c.Alerting.Validate(model.UTF8Validation); err != nil {
		return nil, err
	}
	targets := map[string][]*targetgroup.Group{}
	for key, alertmanager := range c.Alerting.AlertmanagerConfigs.ToMap() {
		if alertmanager.SigV4Config != nil {
			return nil, errors.New("sigv4 is not supported")
		}
		if _, err := commonconfig.NewClientFromConfig(alertmanager.HTTPClientConfig, "alertmanager"); err != nil {
			return nil, err
		}
		targets[key] = nil
		for _, source := range alertmanager.ServiceDiscoveryConfigs {
			static, ok := source.(discovery.StaticConfig)
			if !ok {
				return nil, fmt.Errorf("%s_sd_configs is not supported; use static_configs", source.Name())
			}
			targets[key] = append(targets[key], static...)
		}
	}
	return targets, nil
}
