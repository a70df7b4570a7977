package rules

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/discovery/targetgroup"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/notifier"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/rules"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/promql"
)

// Prometheus's defaults.
const (
	defaultInterval = model.Duration(time.Minute)
	outageTolerance = time.Hour
	forGracePeriod  = 10 * time.Minute
	resendDelay     = time.Minute
	queueCapacity   = 10_000
)

// evaluator runs one tenant's rules and sends its alerts.
type evaluator struct {
	engine      *promql.Engine
	external    *url.URL
	externalURL string
	logger      *slog.Logger
	plan        atomic.Pointer[plan]

	cluster Cluster
	tenures sync.Map // of *tenure, by group

	rules    *rules.Manager
	notifier *notifier.Manager
	targets  chan map[string][]*targetgroup.Group
	metrics  *prometheus.Registry

	cancel                    context.CancelFunc
	evaluating, notifications sync.WaitGroup
}

func newEvaluator(name string, opts Options) *evaluator {
	ctx, cancel := context.WithCancel(tenant.NewContext(context.Background(), name))
	logger := opts.Logger.With("tenant", name)
	e := &evaluator{
		external:    opts.ExternalURL,
		logger:      logger,
		cluster:     opts.Cluster,
		engine:      opts.PromQL,
		externalURL: strings.TrimSuffix(opts.ExternalURL.String(), "/"),
		targets:     make(chan map[string][]*targetgroup.Group),
		metrics:     prometheus.NewRegistry(),
		cancel:      cancel,
	}
	registerer := prometheus.WrapRegistererWith(prometheus.Labels{"tenant": name}, e.metrics)
	e.notifier = notifier.NewManager(
		&notifier.Options{QueueCapacity: queueCapacity, DrainOnShutdown: true, Registerer: registerer}, model.UTF8Validation, logger)
	e.rules = rules.NewManager(&rules.ManagerOptions{
		Context:                ctx,
		ExternalURL:            opts.ExternalURL,
		QueryFunc:              e.query,
		NotifyFunc:             e.notify,
		AppendableV2:           opts.PromQL.Storage(),
		Queryable:              opts.PromQL.Storage(),
		GroupLoader:            e,
		DefaultRuleQueryOffset: func() time.Duration { return time.Duration(e.plan.Load().QueryOffset) },
		OutageTolerance:        outageTolerance,
		ForGracePeriod:         forGracePeriod,
		ResendDelay:            resendDelay,
		Logger:                 logger,
		Registerer:             registerer,
	})
	if e.cluster != nil {
		// The library restores only the groups of its first update. Here a takeover does that instead.
		_ = e.rules.Update(time.Duration(defaultInterval), nil, labels.EmptyLabels(), "", nil) // There is nothing to load.
	}
	e.notifications.Go(func() { e.notifier.Run(e.targets) })
	e.evaluating.Go(e.rules.Run)
	return e
}

func (e *evaluator) apply(p *plan) error {
	e.plan.Store(p)
	err := e.notifier.ApplyConfig(&config.Config{
		GlobalConfig:   config.GlobalConfig{ExternalLabels: p.externalLabels, MetricNameValidationScheme: model.UTF8Validation},
		AlertingConfig: p.Alerting,
	})
	if err != nil {
		return err
	}
	// The notifier takes the second, empty update only once it has applied the first. No alert can
	// then fire before there is somewhere to send it.
	e.targets <- p.targets
	e.targets <- nil
	var evaluate rules.GroupEvalIterationFunc
	if e.cluster != nil {
		evaluate = e.evaluateIfHeld
	}
	return e.rules.Update(time.Duration(cmp.Or(p.EvaluationInterval, defaultInterval)), p.paths, p.externalLabels, e.externalURL, evaluate)
}

// stop abandons the evaluations under way and sends the alerts that are queued. It writes no stale
// markers, which would erase the `for` state that the next start restores.
func (e *evaluator) stop() {
	e.cancel()
	e.rules.Stop()
	e.evaluating.Wait()
	e.notifier.Stop()
	e.notifications.Wait()
}

// Load implements rules.GroupLoader.
func (e *evaluator) Load(path string, _ bool, _ model.ValidationScheme) (*rulefmt.RuleGroups, []error) {
	return e.plan.Load().groups[path], nil
}

// Parse implements rules.GroupLoader.
func (e *evaluator) Parse(query string) (parser.Expr, error) { return e.engine.ParseExpr(query) }

func (e *evaluator) query(ctx context.Context, query string, at time.Time) (prom.Vector, error) {
	result, err := e.engine.Instant(ctx, query, at, promql.QueryOptions{NoCache: true})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	switch value := result.Value.(type) {
	case prom.Vector:
		return value, nil
	case prom.Scalar:
		return prom.Vector{{T: value.T, F: value.V}}, nil
	default:
		return nil, errors.New("the rule's result is neither an instant vector nor a scalar")
	}
}

func (e *evaluator) notify(_ context.Context, expr string, alerts ...*rules.Alert) {
	if len(alerts) == 0 {
		return
	}
	source := e.externalURL + "/?" + url.Values{"query": {expr}}.Encode()
	notifications := make([]*notifier.Alert, len(alerts))
	for i, alert := range alerts {
		end := alert.ResolvedAt
		if end.IsZero() {
			end = alert.ValidUntil
		}
		notifications[i] = &notifier.Alert{Labels: alert.Labels, Annotations: alert.Annotations, StartsAt: alert.FiredAt, EndsAt: end, GeneratorURL: source}
	}
	e.notifier.Send(notifications...)
}
