package series

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// Metadata, running totals and tenants outlive their samples. Under churn they would fill the
// store's memory and its limits, so once a day it forgets those that nothing needs any more.

// forgetUnused does that work, unless it has been done today. The caller holds Store.rewriting.
func (s *Store) forgetUnused(ctx context.Context, policy *Policy, now int64) error {
	if s.forgottenOn == rowkey.DayOf(now) {
		return nil
	}
	if s.cluster != nil {
		if err := s.loadMetadata(ctx, table.PrefixRange(metaKey(metadataRow))); err != nil {
			return err
		}
	}
	for _, tenant := range s.metadata.owners() {
		if err := s.reviewMetadata(ctx, tenant, policy, now); err != nil {
			return err
		}
	}
	if err := s.forgetTotals(ctx, policy, now); err != nil {
		return err
	}
	s.forgetTenants()
	s.forgottenOn = rowkey.DayOf(now)
	return nil
}

// metadataSlack is the days by which a family's last sample may follow the day that it was last seen.
const metadataSlack = 2

// reviewMetadata notes today on the families that have recent series, and removes those whose
// samples must all have expired. Each node vouches for its own series, so none has to see them all.
func (s *Store) reviewMetadata(ctx context.Context, tenant string, policy *Policy, now int64) error {
	today := s.today()
	names, err := s.metricNames(ctx, Query{Tenant: tenant, Min: (max(today, metadataSlack) - metadataSlack).Start(), Max: rowkey.MaxTime})
	if err != nil {
		return err
	}
	var oldest rowkey.Day
	if policy.RetentionSize > 0 {
		oldest = s.oldestDay(rowkey.DayOf(now))
	}
	return s.reviseMetadata(ctx, tenant, func(m storedMetadata) (storedMetadata, bool) {
		if hasSeries(names, m.Family) {
			m.seen = max(m.seen, today)
		}
		first := rowkey.DayOf(policy.familyHorizon(tenant, m.Family, now))
		if s.rollups.retention > 0 {
			first = min(first, s.firstRollupDay())
		}
		return m, int(m.seen)+metadataSlack >= int(max(first, oldest))
	})
}

// hasSeries reports whether any of the sorted names is the family's, with or without a suffix.
func hasSeries(names []string, family string) bool {
	_, exact := slices.BinarySearch(names, family)
	at, _ := slices.BinarySearch(names, family+"_")
	return exact || at < len(names) && strings.HasPrefix(names[at], family+"_")
}

// familyHorizon returns the time before which no series of a family is kept.
func (p *Policy) familyHorizon(tenant, family string, now int64) int64 {
	oldest := int64(math.MaxInt64)
	maySpare := func(m *labels.Matcher) bool { return m.Name != model.MetricNameLabel || !m.Matches(family) }
	for _, rule := range p.RetentionRules {
		if !rule.appliesTo(tenant) {
			continue
		}
		if oldest = min(oldest, horizon(now, rule.Retention)); !slices.ContainsFunc(rule.Matchers, maySpare) {
			return oldest
		}
	}
	return min(oldest, horizon(now, p.Retention))
}

// forgetTotals drops the totals of series that rules expired long ago. Where days go whole, folding does it.
func (s *Store) forgetTotals(ctx context.Context, policy *Policy, now int64) error {
	if len(policy.RetentionRules) == 0 {
		return nil
	}
	longest := max(policy.Retention, s.rollups.retention, time.Millisecond)
	for _, rule := range policy.RetentionRules {
		longest = max(longest, rule.Retention)
	}
	for _, b := range s.heldBuckets() {
		b.maintenance.Lock()
		err := s.foldTotals(ctx, []table.Range{bucketTotals(b)}, 0, rowkey.DayOf(horizon(now, longest)))
		if b.maintenance.Unlock(); err != nil {
			return err
		}
	}
	return nil
}

// forgetTenants stops counting the tenants that have nothing left.
func (s *Store) forgetTenants() {
	stored, described := s.directory.all(), s.metadata.owners()
	// A writer enrols its series before it notes anything in the log of changes.
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	maps.DeleteFunc(s.census.tenants, func(name string, t *tenantCensus) bool {
		_, hasMetadata := slices.BinarySearch(described, name)
		return t.series == 0 && stored[name] == nil && !hasMetadata
	})
	s.changes.forget(func(name string) bool { return s.census.tenants[name] == nil })
}

// dropEmptyDays takes out of the directory those of the days whose catalog a purge has left empty.
// The caller holds the maintenance lock.
func (s *Store) dropEmptyDays(ctx context.Context, b *bucket, days []tenantDay) error {
	var empty []tenantDay
	for _, key := range days {
		listed := false
		scan := table.Scan{Ranges: []table.Range{tenantRange(b.number, key.day, key.tenant)}, Limit: 1, Background: true}
		err := s.tables.catalog.Scan(ctx, scan, func([]byte, *table.Cell) error {
			listed = true
			return table.ErrStopScan
		})
		if err != nil {
			return err
		} else if !listed {
			empty = append(empty, key)
		}
	}
	if len(empty) == 0 {
		return nil
	}
	for _, key := range empty {
		if err := s.dropLastPack(ctx, b, key, empty); err != nil {
			return err
		}
	}
	defer s.catalogs.clear()
	return s.editDirectory(ctx, b, empty, func(_ tenantDay, entry *bucketDay) { *entry = bucketDay{} })
}
