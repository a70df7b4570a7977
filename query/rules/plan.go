package rules

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/discovery/targetgroup"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/promql"
)

// plan is a tenant's configuration with its files read and all of it checked, so that putting it
// in force reads nothing that could have changed since.
type plan struct {
	TenantConfig

	paths          []string
	groups         map[string]*rulefmt.RuleGroups // by path
	targets        map[string][]*targetgroup.Group
	externalLabels labels.Labels
}

const tenantLabel = "tenant"

func newPlan(name string, cfg TenantConfig, p parser.Parser, logger *slog.Logger) (*plan, error) {
	if err := tenant.Validate(name); err != nil {
		return nil, err
	}
	paths, err := cfg.files()
	if err != nil {
		return nil, err
	}
	targets, err := cfg.alertmanagers()
	if err != nil {
		return nil, fmt.Errorf("alerting: %w", err)
	}
	external := labels.FromMap(cfg.ExternalLabels)
	if !external.IsValid(model.UTF8Validation) {
		return nil, fmt.Errorf("invalid external_labels %s", external)
	}
	// An Alertmanager takes alerts with equal labels for one, so one tenant could resolve another's.
	if _, set := cfg.ExternalLabels[tenantLabel]; !set && name != tenant.Default {
		external = labels.NewBuilder(external).Set(tenantLabel, name).Labels()
	}
	groups := make(map[string]*rulefmt.RuleGroups, len(paths))
	for _, path := range paths {
		var errs []error
		if groups[path], errs = rulefmt.ParseFile(path, false, model.UTF8Validation, p, logger); len(errs) > 0 {
			return nil, errors.Join(errs...)
		}
	}
	return &plan{TenantConfig: cfg, paths: paths, groups: groups, targets: targets, externalLabels: external}, nil
}

// limitedParser holds rules to the engine's limits, so that one which could never run is refused
// when it is loaded.
type limitedParser struct {
	parser.Parser

	engine *promql.Engine
}

func (p limitedParser) ParseExpr(query string) (parser.Expr, error) { return p.engine.ParseExpr(query) }
