package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/rules"
)

// RuleSource lists the rules in force.
type RuleSource interface {
	// Status returns a tenant's groups, by file and then by name. The caller may change them.
	Status(ctx context.Context, tenant string) ([]rules.GroupStatus, error)
}

func (a *API) groups(ctx context.Context) ([]rules.GroupStatus, error) {
	if a.opts.Rules == nil {
		return nil, nil
	}
	return a.opts.Rules.Status(ctx, tenant.FromContext(ctx))
}

func (a *API) alerts(ctx context.Context, c *call) error {
	groups, err := a.groups(ctx)
	if err != nil {
		return err
	}
	alerts := []rules.AlertStatus{}
	for _, group := range groups {
		for _, rule := range group.Rules {
			if rule.AlertingStatus != nil {
				alerts = append(alerts, rule.Alerts...)
			}
		}
	}
	return c.replyValue(object{"alerts": alerts})
}

func (a *API) rules(ctx context.Context, c *call) error {
	filter := c.ruleFilter()
	limit, token := optional(&c.params, "group_limit", 0, strconv.Atoi), c.form.Get("group_next_token")
	c.check("group_limit", limit > 0 || c.form.Get("group_limit") == "", "group_limit needs to be greater than 0")
	c.check("group_next_token", limit > 0 || token == "", "group_limit needs to be present in order to paginate over the groups")
	groups, err := a.groups(ctx)
	if err != nil {
		return err
	}
	first := 0
	if token != "" {
		first = slices.IndexFunc(groups, func(g rules.GroupStatus) bool { return pageToken(g) == token })
		c.check("group_next_token", first >= 0, "no such group; were the rule groups changed?")
	}
	if c.err != nil {
		return c.err
	}
	page, views := object{}, []rules.GroupStatus{}
	for _, group := range groups[first:] {
		if group.Rules = filter.pick(group); len(group.Rules) == 0 {
			continue
		}
		if limit > 0 && len(views) == limit {
			page["groupNextToken"] = pageToken(group)
			break
		}
		views = append(views, group)
	}
	page["groups"] = views
	return c.replyValue(page)
}

func pageToken(group rules.GroupStatus) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(group.File+";"+group.Name)))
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

func (f ruleFilter) pick(group rules.GroupStatus) (picked []rules.RuleStatus) {
	if !accepts(f.groups, group.Name) || !accepts(f.files, group.File) {
		return nil
	}
	for _, rule := range group.Rules {
		alerting := rule.AlertingStatus != nil
		if accepts(f.names, rule.Name) && (f.kind == "" || alerting == (f.kind == "alert")) && f.selects(rule.Labels) {
			if alerting && f.excludeAlerts {
				rule.Alerts = nil
			}
			picked = append(picked, rule)
		}
	}
	return picked
}

func (f ruleFilter) selects(set labels.Labels) bool {
	return len(f.selectors) == 0 || slices.ContainsFunc(f.selectors, func(s []*labels.Matcher) bool { return labels.Selector(s).Matches(set) })
}
