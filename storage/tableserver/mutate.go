package tableserver

import (
	"cmp"
	"context"

	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"

	"github.com/salar/salar/storage/table"
)

// serverTime is the timestamp that asks for the server's clock.
const serverTime = -1

// now returns the present time as a version.
func (s *server) now() int64 { return s.opts.Now().UnixMilli() * table.VersionStep }

// versionOf returns the version at which SetCell writes.
func versionOf(timestamp int64, origin btpb.Mutation_TimestampOrigin, now int64) int64 {
	if timestamp == serverTime {
		return now
	} else if origin == btpb.Mutation_CLIENT_AUTO_GENERATED {
		return timestamp - timestamp%table.VersionStep
	}
	return timestamp
}

func checkMutationCount(n int) error {
	if n == 0 {
		return table.Invalidf("the request has no mutations")
	} else if n > maxMutations {
		return table.Invalidf("the request is past the limit of %d mutations", maxMutations)
	}
	return nil
}

func toMutations(mutations []*btpb.Mutation, now int64) ([]table.Mutation, error) {
	converted := make([]table.Mutation, len(mutations))
	for i, m := range mutations {
		var err error
		if converted[i], err = toMutation(m, now); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func toMutation(m *btpb.Mutation, now int64) (table.Mutation, error) {
	switch kind := m.GetMutation().(type) {
	case *btpb.Mutation_SetCell_:
		set := kind.SetCell
		version := versionOf(set.GetTimestampMicros(), m.GetTimestampOrigin(), now)
		return table.Mutation{Family: set.GetFamilyName(), Qualifier: set.GetColumnQualifier(), Version: version, Value: set.GetValue()}, nil
	case *btpb.Mutation_AddToCell_:
		return toAddition(kind.AddToCell, m.GetTimestampOrigin(), now)
	case *btpb.Mutation_MergeToCell_:
		// The state of a sum, a minimum or a maximum is merged just as an input is added.
		return toAddition(kind.MergeToCell, m.GetTimestampOrigin(), now)
	case *btpb.Mutation_DeleteFromColumn_:
		column := kind.DeleteFromColumn
		return table.Mutation{
			Op: table.DeleteColumn, Family: column.GetFamilyName(), Qualifier: column.GetColumnQualifier(),
			Version: column.GetTimeRange().GetStartTimestampMicros(), EndVersion: column.GetTimeRange().GetEndTimestampMicros(),
		}, nil
	case *btpb.Mutation_DeleteFromFamily_:
		return table.Mutation{Op: table.DeleteFamily, Family: kind.DeleteFromFamily.GetFamilyName()}, nil
	case *btpb.Mutation_DeleteFromRow_:
		return table.Mutation{Op: table.DeleteRow}, nil
	default:
		return table.Mutation{}, table.Invalidf("a mutation is empty or of an unknown kind")
	}
}

type addition interface {
	GetFamilyName() string
	GetColumnQualifier() *btpb.Value
	GetTimestamp() *btpb.Value
	GetInput() *btpb.Value
}

func toAddition(a addition, origin btpb.Mutation_TimestampOrigin, now int64) (table.Mutation, error) {
	qualifier, rawQualifier := a.GetColumnQualifier().GetKind().(*btpb.Value_RawValue)
	timestamp, rawTimestamp := a.GetTimestamp().GetKind().(*btpb.Value_RawTimestampMicros)
	if !rawQualifier || !rawTimestamp {
		return table.Mutation{}, table.Invalidf("an aggregate's cell is named by a raw_value and a raw_timestamp_micros")
	}
	m := table.Mutation{Op: table.AddToCell, Family: a.GetFamilyName(), Qualifier: qualifier.RawValue, Version: versionOf(timestamp.RawTimestampMicros, origin, now)}
	switch input := a.GetInput().GetKind().(type) {
	case *btpb.Value_IntValue:
		m.Value = table.EncodeInt(input.IntValue)
	case *btpb.Value_RawValue:
		m.Value = input.RawValue
	case *btpb.Value_BytesValue:
		m.Value = input.BytesValue
	}
	return m, nil
}

// checkIdempotency refuses a promise that the server cannot keep. Other mutations need no token.
func checkIdempotency(hasToken bool, mutations []table.Mutation) error {
	for i := 0; hasToken && i < len(mutations); i++ {
		if mutations[i].Op == table.AddToCell {
			return unimplemented("idempotency tokens on aggregates")
		}
	}
	return nil
}

func (s *dataServer) MutateRow(ctx context.Context, req *btpb.MutateRowRequest) (*btpb.MutateRowResponse, error) {
	return &btpb.MutateRowResponse{}, toStatus(s.mutateRow(ctx, req))
}

func (s *dataServer) mutateRow(ctx context.Context, req *btpb.MutateRowRequest) error {
	t, err := s.openTarget(ctx, req, true)
	if err != nil {
		return err
	}
	if err := checkMutationCount(len(req.GetMutations())); err != nil {
		return err
	}
	mutations, err := toMutations(req.GetMutations(), s.now())
	if err != nil {
		return err
	}
	if err := checkIdempotency(req.GetIdempotency() != nil, mutations); err != nil {
		return err
	}
	if err := reserveWrite(ctx, writeBytes(req.GetRowKey(), mutations), 1); err != nil {
		return err
	}
	return t.Apply(ctx, []table.RowMutation{{Key: req.GetRowKey(), Mutations: mutations}})
}

func (s *dataServer) CheckAndMutateRow(ctx context.Context, req *btpb.CheckAndMutateRowRequest) (*btpb.CheckAndMutateRowResponse, error) {
	matched, err := s.checkAndMutate(ctx, req)
	return &btpb.CheckAndMutateRowResponse{PredicateMatched: matched}, toStatus(err)
}

func (s *dataServer) checkAndMutate(ctx context.Context, req *btpb.CheckAndMutateRowRequest) (bool, error) {
	t, err := s.openTarget(ctx, req, true)
	if err != nil {
		return false, err
	}
	if err := checkMutationCount(max(len(req.GetTrueMutations()), len(req.GetFalseMutations()))); err != nil {
		return false, err
	}
	predicate, filterErr := toFilter(ctx, req.GetPredicateFilter())
	ifTrue, trueErr := toMutations(req.GetTrueMutations(), s.now())
	ifFalse, falseErr := toMutations(req.GetFalseMutations(), s.now())
	if err := cmp.Or(filterErr, trueErr, falseErr); err != nil {
		return false, err
	}
	if err := reserveWrite(ctx, max(writeBytes(req.GetRowKey(), ifTrue), writeBytes(req.GetRowKey(), ifFalse)), 1); err != nil {
		return false, err
	}
	return t.CheckAndMutate(ctx, req.GetRowKey(), predicate, ifTrue, ifFalse)
}

func (s *dataServer) ReadModifyWriteRow(ctx context.Context, req *btpb.ReadModifyWriteRowRequest) (*btpb.ReadModifyWriteRowResponse, error) {
	cells, err := s.readModifyWrite(ctx, req)
	row := &btpb.Row{Key: req.GetRowKey()}
	for i, cell := range cells {
		if i == 0 || cell.Family != cells[i-1].Family {
			row.Families = append(row.Families, &btpb.Family{Name: cell.Family})
		}
		family := row.Families[len(row.Families)-1]
		family.Columns = append(family.Columns, &btpb.Column{
			Qualifier: cell.Qualifier,
			Cells:     []*btpb.Cell{{TimestampMicros: cell.Version, Value: cell.Value}},
		})
	}
	return &btpb.ReadModifyWriteRowResponse{Row: row}, toStatus(err)
}

func (s *dataServer) readModifyWrite(ctx context.Context, req *btpb.ReadModifyWriteRowRequest) ([]table.Cell, error) {
	t, err := s.openTarget(ctx, req, true)
	if err != nil {
		return nil, err
	}
	if err := checkMutationCount(len(req.GetRules())); err != nil {
		return nil, err
	}
	rules := make([]table.Modification, len(req.GetRules()))
	for i, rule := range req.GetRules() {
		if rule.GetRule() == nil {
			return nil, table.Invalidf("a rule must either append or increment")
		}
		rules[i] = table.Modification{
			Family: rule.GetFamilyName(), Qualifier: rule.GetColumnQualifier(),
			Append: rule.GetAppendValue(), Increment: rule.GetIncrementAmount(),
		}
	}
	if err := reserveModifications(ctx, t, req.GetRowKey(), rules); err != nil {
		return nil, err
	}
	return t.ReadModifyWrite(ctx, req.GetRowKey(), rules)
}
