// Package rules evaluates each tenant's recording and alerting rules and sends its alerts.
package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/rules"

	"github.com/salar/salar/query/promql"
)

// Options are what rules run on. PromQL is required.
type Options struct {
	PromQL *promql.Engine
	// ExternalURL is the server's address as its users know it, for the links in alerts.
	ExternalURL *url.URL
	// Cluster, if set, has each group run on one node only.
	Cluster    Cluster
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Manager runs the rules of every tenant.
type Manager struct {
	opts Options
	// changing orders Apply and Close. They replace the map of tenants, so readers need no lock.
	changing sync.Mutex
	closed   bool
	tenants  atomic.Pointer[map[string]*evaluator]
	// survey is nil outside a cluster.
	survey func(ctx context.Context, tenant string) ([][]byte, error)
}

// New returns a manager with no rules. Close it before the store.
func New(opts Options) *Manager {
	opts.ExternalURL = cmp.Or(opts.ExternalURL, &url.URL{})
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	m := &Manager{opts: opts}
	m.tenants.Store(&map[string]*evaluator{})
	if opts.Cluster != nil {
		m.survey = opts.Cluster.NewSurvey("Rules", m.report)
	}
	if opts.Registerer != nil {
		opts.Registerer.MustRegister(collector{m})
	}
	return m
}

// Apply reads the rule files and puts them in force. If any tenant's files or settings are bad,
// nothing changes. Rules that stay keep their pending and firing alerts.
func (m *Manager) Apply(cfg Config) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.closed {
		return errors.New("the rule manager is closed")
	}
	plans, err := m.plan(cfg)
	if err != nil {
		return err
	}
	previous, next := *m.tenants.Load(), make(map[string]*evaluator, len(plans))
	for name, p := range plans {
		if next[name] = previous[name]; next[name] == nil {
			next[name] = newEvaluator(name, m.opts)
		}
		err = errors.Join(err, next[name].apply(p))
	}
	m.replace(next)
	return err
}

func (m *Manager) plan(cfg Config) (map[string]*plan, error) {
	limited := limitedParser{Parser: parser.NewParser(parser.Options{}), engine: m.opts.PromQL}
	plans := make(map[string]*plan, len(cfg))
	for _, name := range slices.Sorted(maps.Keys(cfg)) {
		p, err := newPlan(name, cfg[name], limited, m.opts.Logger)
		if err != nil {
			return nil, fmt.Errorf("rules of tenant %q: %w", name, err)
		}
		plans[name] = p
	}
	return plans, nil
}

// replace publishes the tenants and stops those that are no longer among them.
func (m *Manager) replace(next map[string]*evaluator) {
	var stopping sync.WaitGroup
	for name, e := range *m.tenants.Swap(&next) {
		if next[name] == nil {
			stopping.Go(e.stop)
		}
	}
	stopping.Wait()
}

// Groups returns a tenant's groups, by file and then by name, as this node has them.
func (m *Manager) Groups(tenant string) []*rules.Group {
	if e := (*m.tenants.Load())[tenant]; e != nil {
		return e.rules.RuleGroups()
	}
	return nil
}

// Close stops all rules, and returns once the queued alerts have been tried.
func (m *Manager) Close() {
	m.changing.Lock()
	defer m.changing.Unlock()
	m.closed = true
	m.replace(nil)
}

// collector gathers the metrics of whichever tenants have rules now.
type collector struct{ manager *Manager }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	for _, e := range *c.manager.tenants.Load() {
		e.metrics.Collect(metrics)
	}
}
