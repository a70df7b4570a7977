package rules

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/rules"
)

// GroupStatus is a group at one moment. Its JSON is that of Prometheus's API.
type GroupStatus struct {
	Name           string       `json:"name"`
	File           string       `json:"file"`
	Rules          []RuleStatus `json:"rules"`
	Interval       float64      `json:"interval"`
	Limit          int          `json:"limit"`
	EvaluationTime float64      `json:"evaluationTime"`
	LastEvaluation time.Time    `json:"lastEvaluation"`
}

// RuleStatus is a rule of either kind.
type RuleStatus struct {
	*AlertingStatus

	Type           string           `json:"type"`
	Name           string           `json:"name"`
	Query          string           `json:"query"`
	Labels         labels.Labels    `json:"labels"`
	Health         rules.RuleHealth `json:"health"`
	LastError      string           `json:"lastError,omitempty"`
	EvaluationTime float64          `json:"evaluationTime"`
	LastEvaluation time.Time        `json:"lastEvaluation"`
}

// AlertingStatus holds the fields that a recording rule lacks.
type AlertingStatus struct {
	State         string        `json:"state"`
	Duration      float64       `json:"duration"`
	KeepFiringFor float64       `json:"keepFiringFor"`
	Annotations   labels.Labels `json:"annotations"`
	Alerts        []AlertStatus `json:"alerts"`
}

// AlertStatus is an alert that is pending or firing.
type AlertStatus struct {
	Labels          labels.Labels `json:"labels"`
	Annotations     labels.Labels `json:"annotations"`
	State           string        `json:"state"`
	ActiveAt        time.Time     `json:"activeAt"`
	KeepFiringSince time.Time     `json:"keepFiringSince,omitzero"`
	Value           string        `json:"value"`
}

// Status returns a tenant's groups, by file and then by name, from whichever nodes run them.
func (m *Manager) Status(ctx context.Context, tenant string) (groups []GroupStatus, err error) {
	if m.survey == nil {
		for _, group := range m.Groups(tenant) {
			groups = append(groups, groupStatus(group))
		}
		return groups, nil
	}
	reports, err := m.survey(ctx, tenant)
	if err != nil {
		return nil, err
	}
	for _, report := range reports {
		var some []GroupStatus
		if err := json.Unmarshal(report, &some); err != nil {
			return nil, err
		}
		groups = append(groups, some...)
	}
	slices.SortFunc(groups, func(a, b GroupStatus) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Name, b.Name)) })
	return groups, nil
}

func groupStatus(group *rules.Group) GroupStatus {
	status := GroupStatus{
		Name: group.Name(), File: group.File(), Interval: group.Interval().Seconds(), Limit: group.Limit(),
		EvaluationTime: group.GetEvaluationTime().Seconds(), LastEvaluation: group.GetLastEvaluation(),
	}
	for _, rule := range group.Rules() {
		status.Rules = append(status.Rules, ruleStatus(rule))
	}
	return status
}

func ruleStatus(rule rules.Rule) RuleStatus {
	status := RuleStatus{
		Type: "recording", Name: rule.Name(), Query: rule.Query().String(), Labels: rule.Labels(), Health: rule.Health(),
		EvaluationTime: rule.GetEvaluationDuration().Seconds(), LastEvaluation: rule.GetEvaluationTimestamp(),
	}
	if err := rule.LastError(); err != nil {
		status.LastError = err.Error()
	}
	if alerting, ok := rule.(*rules.AlertingRule); ok {
		status.Type = "alerting"
		status.AlertingStatus = &AlertingStatus{
			State: alerting.State().String(), Annotations: alerting.Annotations(), Alerts: alertStatuses(alerting),
			Duration: alerting.HoldDuration().Seconds(), KeepFiringFor: alerting.KeepFiringFor().Seconds(),
		}
	}
	return status
}

func alertStatuses(rule *rules.AlertingRule) []AlertStatus {
	alerts := []AlertStatus{}
	for _, alert := range rule.ActiveAlerts() {
		alerts = append(alerts, AlertStatus{
			Labels: alert.Labels, Annotations: alert.Annotations, State: alert.State.String(),
			ActiveAt: alert.ActiveAt, KeepFiringSince: alert.KeepFiringSince, Value: strconv.FormatFloat(alert.Value, 'e', -1, 64),
		})
	}
	slices.SortFunc(alerts, func(a, b AlertStatus) int { return labels.Compare(a.Labels, b.Labels) })
	return alerts
}
