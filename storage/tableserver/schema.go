package tableserver

import (
	"cmp"
	"context"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/salar/salar/storage/table"
)

// The API has no field for how a family is stored, so a call that creates families can say it in
// its metadata.
const (
	// LocalityGroupKey names the group that the new families join.
	LocalityGroupKey = "salar-locality-group"
	// CompressionKey is "fast", the default, or "small".
	CompressionKey = "salar-compression"
)

func toFamily(ctx context.Context, name string, f *adminpb.ColumnFamily) (table.Family, error) {
	option := func(key string) string { return strings.Join(metadata.ValueFromIncomingContext(ctx, key), ",") }
	family := table.Family{Name: name, LocalityGroup: option(LocalityGroupKey)}
	switch compression := option(CompressionKey); compression {
	case "", "fast":
		family.Compression = table.CompressFast
	case "small":
		family.Compression = table.CompressSmall
	default:
		return family, table.Invalidf("%s %.40q: use small or fast", CompressionKey, compression)
	}
	var gcErr, typeErr error
	family.GC, gcErr = toGCRule(f.GetGcRule())
	family.Aggregate, typeErr = toAggregate(f.GetValueType())
	return family, cmp.Or(gcErr, typeErr)
}

func toAggregate(t *adminpb.Type) (table.Aggregate, error) {
	if t.GetKind() == nil {
		return table.NoAggregate, nil
	}
	aggregate := t.GetAggregateType()
	if input := aggregate.GetInputType().GetInt64Type(); input != nil && input.GetEncoding().GetOrderedCodeBytes() == nil {
		switch aggregate.GetAggregator().(type) {
		case *adminpb.Type_Aggregate_Sum_:
			return table.Sum, nil
		case *adminpb.Type_Aggregate_Min_:
			return table.Min, nil
		case *adminpb.Type_Aggregate_Max_:
			return table.Max, nil
		}
	}
	return 0, unimplemented("value types other than the sum, minimum or maximum of big-endian 64-bit integers")
}

func fromAggregate(a table.Aggregate) *adminpb.Type {
	integer := &adminpb.Type{Kind: &adminpb.Type_Int64Type{Int64Type: &adminpb.Type_Int64{Encoding: &adminpb.Type_Int64_Encoding{
		Encoding: &adminpb.Type_Int64_Encoding_BigEndianBytes_{BigEndianBytes: &adminpb.Type_Int64_Encoding_BigEndianBytes{}},
	}}}}
	aggregate := &adminpb.Type_Aggregate{InputType: integer, StateType: integer}
	switch a {
	case table.Sum:
		aggregate.Aggregator = &adminpb.Type_Aggregate_Sum_{Sum: &adminpb.Type_Aggregate_Sum{}}
	case table.Min:
		aggregate.Aggregator = &adminpb.Type_Aggregate_Min_{Min: &adminpb.Type_Aggregate_Min{}}
	case table.Max:
		aggregate.Aggregator = &adminpb.Type_Aggregate_Max_{Max: &adminpb.Type_Aggregate_Max{}}
	default:
		return nil
	}
	return &adminpb.Type{Kind: &adminpb.Type_AggregateType{AggregateType: aggregate}}
}

func toGCRule(r *adminpb.GcRule) (rule table.GCRule, err error) {
	if size := proto.Size(r); size > maxGCRuleBytes {
		return rule, table.Invalidf("a GC rule of %d bytes is past the limit of %d", size, maxGCRuleBytes)
	}
	switch kind := r.GetRule().(type) {
	case *adminpb.GcRule_MaxNumVersions:
		if rule.MaxVersions = int(kind.MaxNumVersions); rule.MaxVersions < 1 {
			err = table.Invalidf("max_num_versions must be positive")
		}
	case *adminpb.GcRule_MaxAge:
		if rule.MaxAge = kind.MaxAge.AsDuration().Truncate(time.Microsecond); rule.MaxAge < time.Millisecond {
			err = table.Invalidf("max_age must be at least one millisecond")
		}
	case *adminpb.GcRule_Union_:
		rule.Union, err = toGCRules(kind.Union.GetRules())
	case *adminpb.GcRule_Intersection_:
		rule.Intersection, err = toGCRules(kind.Intersection.GetRules())
	}
	return rule, err
}

func toGCRules(rules []*adminpb.GcRule) (converted []table.GCRule, err error) {
	for _, r := range rules {
		rule, err := toGCRule(r)
		if err != nil {
			return nil, err
		}
		converted = append(converted, rule)
	}
	return converted, nil
}

func fromGCRule(rule table.GCRule) *adminpb.GcRule {
	var parts []*adminpb.GcRule
	if rule.MaxVersions > 0 {
		parts = append(parts, &adminpb.GcRule{Rule: &adminpb.GcRule_MaxNumVersions{MaxNumVersions: int32(rule.MaxVersions)}})
	}
	if rule.MaxAge > 0 {
		parts = append(parts, &adminpb.GcRule{Rule: &adminpb.GcRule_MaxAge{MaxAge: durationpb.New(rule.MaxAge)}})
	}
	if len(rule.Intersection) > 0 {
		all := &adminpb.GcRule_Intersection{Rules: appendGCRules(nil, rule.Intersection)}
		parts = append(parts, &adminpb.GcRule{Rule: &adminpb.GcRule_Intersection_{Intersection: all}})
	}
	switch {
	case len(parts) > 1 || len(rule.Union) > 0:
		return &adminpb.GcRule{Rule: &adminpb.GcRule_Union_{Union: &adminpb.GcRule_Union{Rules: appendGCRules(parts, rule.Union)}}}
	case len(parts) == 1:
		return parts[0]
	default:
		return &adminpb.GcRule{}
	}
}

func appendGCRules(dst []*adminpb.GcRule, rules []table.GCRule) []*adminpb.GcRule {
	for _, rule := range rules {
		dst = append(dst, fromGCRule(rule))
	}
	return dst
}

func fromSchema(name string, schema table.Schema, view adminpb.Table_View) *adminpb.Table {
	t := &adminpb.Table{Name: name}
	if view != adminpb.Table_SCHEMA_VIEW && view != adminpb.Table_FULL {
		return t
	}
	t.Granularity, t.DeletionProtection = adminpb.Table_MILLIS, schema.Protected
	t.ColumnFamilies = make(map[string]*adminpb.ColumnFamily, len(schema.Families))
	for _, f := range schema.Families {
		t.ColumnFamilies[f.Name] = &adminpb.ColumnFamily{GcRule: fromGCRule(f.GC), ValueType: fromAggregate(f.Aggregate)}
	}
	return t
}
