package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/rules"

	"github.com/salar/salar/internal/tenant"
)

// RuleSource lists the rules in force.
type RuleSource interface {
	// Groups returns a tenant's groups, by file and then by name.
	Groups(tenant string) []*rules.Group
}

type groupView struct {
	Name           string     `json:"name"`
	File           string     `json:"file"`
	Rules          []ruleView `json:"rules"`
	Interval       float64    `json:"interval"`
	Limit          int        `json:"limit"`
	EvaluationTime float64    `json:"evaluationTime"`
	LastEvaluation time.Time  `json:"lastEvaluation"`
}

type ruleView struct {
	*alertingView

	Type           string           `json:"type"`
	Name           string           `json:"name"`
	Query          string           `json:"query"`
	Labels         labels.Labels    `json:"labels"`
	Health         rules.RuleHealth `json:"health"`
	LastError      string           `json:"lastError,omitempty"`
	EvaluationTime float64          `json:"evaluationTime"`
	LastEvaluation time.Time        `json:"lastEvaluation"`
}

// alertingView holds the fields that a recording rule lacks.
type alertingView struct {
	State         string        `json:"state"`
	Duration      float64       `json:"duration"`
	KeepFiringFor float64       `json:"keepFiringFor"`
	Annotations   labels.Labels `json:"annotations"`
	Alerts        []alertView   `json:"alerts"`
}

type alertView struct {
	Labels          labels.Labels `json:"labels"`
	Annotations     labels.Labels `json:"annotations"`
	State           string        `json:"state"`
	ActiveAt        time.Time     `json:"activeAt"`
	KeepFiringSince time.Time     `json:"keepFiringSince,omitzero"`
	Value           string        `json:"value"`
}

func (a *API) groups(ctx context.Context) []*rules.Group {
	if a.opts.Rules == nil {
		return nil
	}
	return a.opts.Rules.Groups(tenant.FromContext(ctx))
}

func (a *API) alerts(ctx context.Context, c *call) error {
	alerts := []alertView{}
	for _, group := range a.groups(ctx) {
		for _, rule := range group.AlertingRules() {
			alerts = append(alerts, viewAlerts(rule)...)
		}
	}
	return c.replyValue(object{"alerts": alerts})
}

func (a *API) rules(ctx context.Context, c *call) error {
	filter := c.ruleFilter()
	limit, token := optional(&c.params, "group_limit", 0, strconv.Atoi), c.form.Get("group_next_token")
	c.check("group_limit", limit > 0 || c.form.Get("group_limit") == "", "group_limit needs to be greater than 0")
	c.check("group_next_token", limit > 0 || token == "", "group_limit needs to be present in order to paginate over the groups")
	groups, first := a.groups(ctx), 0
	if token != "" {
		first = slices.IndexFunc(groups, func(g *rules.Group) bool { return pageToken(g) == token })
		c.check("group_next_token", first >= 0, "no such group; were the rule groups changed?")
	}
	if c.err != nil {
		return c.err
	}
	page, views := object{}, []groupView{}
	for _, group := range groups[first:] {
		view := filter.viewGroup(group)
		if len(view.Rules) == 0 {
			continue
		}
		if limit > 0 && len(views) == limit {
			page["groupNextToken"] = pageToken(group)
			break
		}
		views = append(views, view)
	}
	page["groups"] = views
	return c.replyValue(page)
}

func pageToken(group *rules.Group) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(rules.GroupKey(group.File(), group.Name()))))
}

// ruleFilter picks rules. Whatever is empty in it accepts all.
type ruleFilter struct {
	names, groups, files []string
	selectors            [][]*labels.Matcher
	kind                 string
	excludeAlerts        bool
}

func (c *call) ruleFilter() ruleFilter {
	f := ruleFilter{
		names: c.form["rule_name[]"], groups: c.form["rule_group[]"], files: c.form["file[]"],
		selectors:     c.selectors(c.api.opts.PromQL),
		kind:          strings.ToLower(c.form.Get("type")),
		excludeAlerts: optional(&c.params, "exclude_alerts", false, strconv.ParseBool),
	}
	c.check("type", f.kind == "" || f.kind == "alert" || f.kind == "record", `must be "alert" or "record"`)
	return f
}

func accepts(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func (f ruleFilter) viewGroup(group *rules.Group) groupView {
	view := groupView{
		Name: group.Name(), File: group.File(), Interval: group.Interval().Seconds(), Limit: group.Limit(),
		EvaluationTime: group.GetEvaluationTime().Seconds(), LastEvaluation: group.GetLastEvaluation(),
	}
	if !accepts(f.groups, group.Name()) || !accepts(f.files, group.File()) {
		return view
	}
	for _, rule := range group.Rules(f.selectors...) {
		_, alerting := rule.(*rules.AlertingRule)
		if accepts(f.names, rule.Name()) && (f.kind == "" || alerting == (f.kind == "alert")) {
			view.Rules = append(view.Rules, f.viewRule(rule))
		}
	}
	return view
}

func (f ruleFilter) viewRule(rule rules.Rule) ruleView {
	view := ruleView{
		Type: "recording", Name: rule.Name(), Query: rule.Query().String(), Labels: rule.Labels(), Health: rule.Health(),
		EvaluationTime: rule.GetEvaluationDuration().Seconds(), LastEvaluation: rule.GetEvaluationTimestamp(),
	}
	if err := rule.LastError(); err != nil {
		view.LastError = err.Error()
	}
	if alerting, ok := rule.(*rules.AlertingRule); ok {
		view.Type = "alerting"
		view.alertingView = &alertingView{
			State: alerting.State().String(), Annotations: alerting.Annotations(),
			Duration: alerting.HoldDuration().Seconds(), KeepFiringFor: alerting.KeepFiringFor().Seconds(),
		}
		if !f.excludeAlerts {
			view.Alerts = viewAlerts(alerting)
		}
	}
	return view
}

func viewAlerts(rule *rules.AlertingRule) []alertView {
	views := mapped(rule.ActiveAlerts(), func(alert *rules.Alert) alertView {
		return alertView{
			Labels: alert.Labels, Annotations: alert.Annotations, State: alert.State.String(),
			ActiveAt: alert.ActiveAt, KeepFiringSince: alert.KeepFiringSince, Value: strconv.FormatFloat(alert.Value, 'e', -1, 64),
		}
	})
	slices.SortFunc(views, func(a, b alertView) int { return labels.Compare(a.Labels, b.Labels) })
	return views
}
