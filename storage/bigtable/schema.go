package bigtable

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	bt "cloud.google.com/go/bigtable"

	"github.com/salar/salar/storage/table"
)

func toTableConf(id string, schema table.Schema) (*bt.TableConf, error) {
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	if !isTableID(id) {
		return nil, table.Invalidf("table %.100q: Bigtable takes up to 50 letters, digits or any of -_.", id)
	}
	conf := &bt.TableConf{TableID: id, ColumnFamilies: map[string]bt.Family{stampFamily: {GCPolicy: bt.MaxAgePolicy(stampLifetime)}}}
	for _, f := range schema.Families {
		switch {
		case f.Name == stampFamily:
			return nil, table.Invalidf("the column family %s is reserved", stampFamily)
		case f.Aggregate != table.NoAggregate:
			return nil, fmt.Errorf("the aggregate family %s: %w", f.Name, errors.ErrUnsupported)
		}
		conf.ColumnFamilies[f.Name] = bt.Family{GCPolicy: toPolicy(f.GC)}
	}
	for _, key := range schema.Splits {
		conf.SplitKeys = append(conf.SplitKeys, string(key))
	}
	if schema.Protected {
		conf.DeletionProtection = bt.Protected
	}
	return conf, nil
}

// fromTableInfo also reports whether the table was made by toTableConf.
func fromTableInfo(name string, info *bt.TableInfo) (schema table.Schema, ours bool) {
	schema = table.Schema{Name: name, Conditional: true, Protected: info.DeletionProtection == bt.Protected}
	for _, f := range info.FamilyInfos {
		if f.Name != stampFamily {
			schema.Families = append(schema.Families, table.Family{Name: f.Name, GC: fromPolicy(f.FullGCPolicy)})
		}
	}
	slices.SortFunc(schema.Families, func(a, b table.Family) int { return strings.Compare(a.Name, b.Name) })
	return schema, slices.Contains(info.Families, stampFamily)
}

func toPolicy(rule table.GCRule) bt.GCPolicy {
	parts := convertAll(rule.Union, toPolicy)
	if rule.MaxVersions > 0 {
		parts = append(parts, bt.MaxVersionsPolicy(rule.MaxVersions))
	}
	if rule.MaxAge > 0 {
		parts = append(parts, bt.MaxAgePolicy(rule.MaxAge))
	}
	if len(rule.Intersection) > 0 {
		parts = append(parts, bt.IntersectionPolicy(convertAll(rule.Intersection, toPolicy)...))
	}
	return combine(parts, bt.NoGcPolicy(), bt.UnionPolicy)
}

func fromPolicy(policy bt.GCPolicy) (rule table.GCRule) {
	switch p := policy.(type) {
	case bt.MaxVersionsGCPolicy:
		rule.MaxVersions = int(p)
	case bt.MaxAgeGCPolicy:
		rule.MaxAge = time.Duration(p)
	case bt.UnionGCPolicy:
		rule.Union = convertAll(p.Children, fromPolicy)
	case bt.IntersectionGCPolicy:
		rule.Intersection = convertAll(p.Children, fromPolicy)
	}
	return rule
}

func convertAll[From, To any](values []From, convert func(From) To) (converted []To) {
	for _, v := range values {
		converted = append(converted, convert(v))
	}
	return converted
}

// combine joins parts only if there are several, as the API requires.
func combine[T any](parts []T, none T, join func(...T) T) T {
	switch len(parts) {
	case 0:
		return none
	case 1:
		return parts[0]
	default:
		return join(parts...)
	}
}
