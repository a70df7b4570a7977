package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/series"
)

// StorePolicy returns the store's limits and retention.
func (c *Config) StorePolicy() (series.Policy, error) {
	if c.Engine != "" && c.RetentionSize != 0 {
		return series.Policy{}, errors.New("retention_size needs the embedded engine, since a shared one does not tell its size: use retention instead")
	}
	policy := series.Policy{
		Retention:     time.Duration(c.Retention),
		RetentionSize: int64(c.RetentionSize),
		Limits: series.Limits{
			LabelsPerSeries: c.Limits.LabelsPerSeries,
			LabelNameBytes:  int(c.Limits.LabelName),
			LabelValueBytes: int(c.Limits.LabelValue),
			Series:          c.Limits.Series,
			SeriesPerTenant: c.Limits.SeriesPerTenant,
			SeriesPerMetric: c.Limits.SeriesPerMetric,
			Tenants:         c.Limits.Tenants,
		},
	}
	for i, r := range c.RetentionRules {
		rule, err := r.convert()
		if err != nil {
			return series.Policy{}, fmt.Errorf("retention rule %d: %w", i+1, err)
		}
		policy.RetentionRules = append(policy.RetentionRules, rule)
	}
	return policy, nil
}

func (r RetentionRule) convert() (rule series.RetentionRule, err error) {
	if r.Retention == nil {
		return rule, errors.New("it needs a retention; 0 keeps for ever")
	}
	if r.Tenant == "" && r.Selector == "" {
		return rule, errors.New("it needs a tenant, a selector or both")
	}
	if r.Tenant != "" {
		// As a name, "*" would match no one, while it reads as everyone.
		if r.Tenant == "*" {
			return rule, errors.New("leave the tenant out to cover all tenants")
		}
		if err := tenant.Validate(r.Tenant); err != nil {
			return rule, err
		}
	}
	rule = series.RetentionRule{Tenant: r.Tenant, Retention: time.Duration(*r.Retention)}
	if r.Selector != "" {
		rule.Matchers, err = parser.NewParser(parser.Options{}).ParseMetricSelector(r.Selector)
	}
	return rule, err
}

// External returns the external URL without a trailing slash, or nil if there is none.
func (c *Config) External() (*url.URL, error) {
	if c.ExternalURL == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimRight(c.ExternalURL, "/"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("external_url must be a plain URL such as https://metrics.example.com/salar")
	}
	return u, nil
}

// ServerTLS returns the TLS settings of both listeners, or nil if they speak plain text.
func (c *Config) ServerTLS() (*tls.Config, error) {
	settings := c.TLS
	if settings.ClientAllowedSans != nil && settings.ClientAuth != "RequireAndVerifyClientCert" {
		return nil, errors.New("tls_server_config: client_allowed_sans needs client_auth_type: RequireAndVerifyClientCert")
	}
	if !settings.IsEnabled() {
		return nil, nil
	}
	settings.MinVersion = cmp.Or(settings.MinVersion, tls.VersionTLS12)
	converted, err := web.ConfigToTLSConfig(&settings)
	if err != nil {
		return nil, fmt.Errorf("tls_server_config: %w", err)
	}
	// A resumed session would skip the check of a client's names, even after a reload.
	converted.SessionTicketsDisabled = converted.ClientAuth != tls.NoClientCert
	return converted, nil
}
