package rules

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/rules"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/salar/salar/internal/tenant"
)

// Cluster gives each of any number of named jobs to one node.
type Cluster interface {
	// Term is empty unless this node has the job now. It changes if the node's session does.
	Term(ctx context.Context, job string) string
	// NewSurvey returns a function that has the nodes report on a tenant, each job once. Report
	// covers the jobs that covers accepts.
	NewSurvey(name string, report func(ctx context.Context, tenant string, covers func(job string) bool) ([]byte, error)) func(ctx context.Context, tenant string) ([][]byte, error)
}

// moveTolerance is how long, beyond two of its intervals, a group can lie idle and only have moved.
// A longer pause is an outage, which does not count towards an alert's `for`.
const moveTolerance = time.Minute

// job leaves the file out, whose path may differ from node to node.
func job(tenant string, group *rules.Group) string { return tenant + "\x00" + group.Name() }

// tenure is this node's hold on a group.
type tenure struct {
	mu sync.Mutex
	// term is that in which the group's alerts were last right. It is empty once another node has had a turn.
	term string
	// outage is when the group was found to have been down, until the evaluation after next.
	outage time.Time
}

func (e *evaluator) tenure(group *rules.Group) *tenure {
	t, _ := e.tenures.LoadOrStore(rules.GroupKey(group.File(), group.Name()), &tenure{})
	return t.(*tenure)
}

// evaluateIfHeld implements rules.GroupEvalIterationFunc.
func (e *evaluator) evaluateIfHeld(ctx context.Context, group *rules.Group, at time.Time) {
	t := e.tenure(group)
	t.mu.Lock()
	err := e.takeOverLocked(ctx, group, t, at)
	held := t.term != ""
	if held && !t.outage.IsZero() && at.Sub(t.outage) >= group.Interval() {
		// As in Prometheus, an alert gets a second chance: its data may not have been back at first.
		_, err = e.restore(ctx, group, t.outage, at)
		t.outage = time.Time{}
	}
	t.mu.Unlock()
	if err != nil && ctx.Err() == nil {
		e.logger.Warn("restoring a group's alerts failed", "group", group.Name(), "err", err)
	}
	if held {
		rules.DefaultEvalIterationFunc(ctx, group, at)
	}
}

// takeOverLocked brings a group's alerts up to date if it has come to this node.
func (e *evaluator) takeOverLocked(ctx context.Context, group *rules.Group, t *tenure, at time.Time) error {
	term := e.cluster.Term(ctx, job(tenant.FromContext(ctx), group))
	if term == t.term {
		return nil
	}
	t.term, t.outage = "", time.Time{}
	if term == "" {
		return nil
	}
	for _, rule := range group.AlertingRules() {
		// What is left from an earlier term is dropped without a word to the Alertmanagers, as pending alerts are.
		rule.ForEachActiveAlert(func(a *rules.Alert) { *a = rules.Alert{Labels: a.Labels, State: rules.StatePending, ActiveAt: at} })
	}
	wasDown, err := e.restore(ctx, group, at, at)
	if err != nil {
		return err
	}
	if t.term = term; wasDown {
		t.outage = at
	}
	return nil
}

// restore finds the group's alerts, writing and sending nothing, and gives them the ages that
// ALERTS_FOR_STATE recorded before a takeover. It reports whether those records were old.
func (e *evaluator) restore(ctx context.Context, group *rules.Group, takeover, at time.Time) (wasDown bool, err error) {
	alerting := group.AlertingRules()
	if len(alerting) == 0 {
		return false, nil
	}
	rehearse := func() {
		for _, rule := range alerting {
			// The evaluation proper reports a rule's errors.
			_, _ = rule.Eval(ctx, group.QueryOffset(), at, e.query, e.external, group.Limit())
		}
	}
	rehearse()
	before := takeover.Add(-group.QueryOffset())
	querier, err := e.engine.Storage().Querier(before.Add(-outageTolerance).UnixMilli(), before.UnixMilli()-1)
	if err != nil {
		return false, err
	}
	defer querier.Close()
	recent := before.Add(-2*group.Interval() - moveTolerance)
	ages := make([]map[string]time.Time, len(alerting))
	for i, rule := range alerting {
		var old bool
		if ages[i], old, err = recordedAges(ctx, querier, rule, recent); err != nil {
			return false, err
		}
		wasDown = wasDown || old
	}
	if wasDown {
		group.RestoreForState(takeover.Add(-time.Millisecond))
	}
	for i, rule := range alerting {
		rule.ForEachActiveAlert(func(a *rules.Alert) {
			if activeAt, ok := ages[i][a.Labels.String()]; ok {
				a.ActiveAt = activeAt
			}
		})
	}
	rehearse() // fires those that are old enough
	return wasDown, nil
}

// recordedAges returns when each of a rule's alerts became active, by its labels, if its last
// record is recent. It also reports whether any alert's is older.
func recordedAges(ctx context.Context, querier storage.Querier, rule *rules.AlertingRule, recent time.Time) (ages map[string]time.Time, old bool, err error) {
	set, err := rule.QueryForStateSeries(ctx, querier)
	if err != nil {
		return nil, false, err
	}
	ages = map[string]time.Time{}
	for set.Next() {
		var t int64
		var v float64
		samples := set.At().Iterator(nil)
		for samples.Next() == chunkenc.ValFloat {
			t, v = samples.At()
		}
		switch {
		case samples.Err() != nil:
			return nil, false, samples.Err()
		case value.IsStaleNaN(v):
		case t < recent.UnixMilli():
			old = true
		default:
			ages[labels.NewBuilder(set.At().Labels()).Del(model.MetricNameLabel).Labels().String()] = time.Unix(int64(v), 0).UTC()
		}
	}
	return ages, old, set.Err()
}

// report takes over the groups that have just moved here, so that their alerts are never missing.
func (m *Manager) report(ctx context.Context, name string, covers func(job string) bool) ([]byte, error) {
	var groups []GroupStatus
	if e := (*m.tenants.Load())[name]; e != nil {
		for _, group := range e.rules.RuleGroups() {
			if !covers(job(name, group)) {
				continue
			}
			t := e.tenure(group)
			t.mu.Lock()
			err := e.takeOverLocked(tenant.NewContext(ctx, name), group, t, time.Now())
			t.mu.Unlock()
			if err != nil {
				return nil, err
			}
			groups = append(groups, groupStatus(group))
		}
	}
	return json.Marshal(groups)
}
