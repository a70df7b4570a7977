package tableserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/table"
)

type adminServer struct {
	adminpb.UnimplementedBigtableTableAdminServer
	*server
}

func (s *server) checkInstance(instance string) error {
	if !s.instanceName.MatchString(instance) {
		return table.Invalidf("instance name %.200q: use projects/PROJECT/instances/INSTANCE, with at most 128 characters for each", instance)
	}
	return nil
}

func (s *adminServer) CreateTable(ctx context.Context, req *adminpb.CreateTableRequest) (*adminpb.Table, error) {
	schema, err := s.toSchema(ctx, req)
	if err == nil {
		err = s.create(ctx, schema)
	}
	return fromSchema(req.GetParent()+tablesInfix+req.GetTableId(), schema, adminpb.Table_SCHEMA_VIEW), toStatus(err)
}

func (s *adminServer) toSchema(ctx context.Context, req *adminpb.CreateTableRequest) (table.Schema, error) {
	t := req.GetTable()
	schema := table.Schema{Name: prefixOf(ctx, req.GetParent()) + req.GetTableId(), Conditional: true, Bloom: true, Protected: t.GetDeletionProtection()}
	switch {
	case req.GetParent() == StoreInstance:
		return schema, errReadOnly()
	case !s.tableID.MatchString(req.GetTableId()):
		return schema, table.Invalidf("table id %.100q: use 1 to 50 letters, digits or any of _-. and start with none of -.", req.GetTableId())
	case t.GetGranularity() == adminpb.Table_MICROS:
		return schema, unimplemented("timestamps finer than a millisecond")
	case t.GetChangeStreamConfig() != nil || t.GetAutomatedBackupConfig() != nil || t.GetTieredStorageConfig() != nil || t.GetRowKeySchema() != nil:
		return schema, unimplemented("change streams, automated backups, tiered storage or row key schemas")
	}
	for name, f := range t.GetColumnFamilies() {
		family, err := toFamily(ctx, name, f)
		if err != nil {
			return schema, err
		}
		schema.Families = append(schema.Families, family)
	}
	for _, split := range req.GetInitialSplits() {
		schema.Splits = append(schema.Splits, split.GetKey())
	}
	return schema, s.checkInstance(req.GetParent())
}

func (s *adminServer) create(ctx context.Context, schema table.Schema) error {
	s.creating.Lock()
	defer s.creating.Unlock()
	existing, err := s.engine.Schemas(ctx, tenant.FromContext(ctx)+"/")
	if err != nil {
		return err
	}
	if len(existing) >= maxTables {
		return status.Errorf(codes.ResourceExhausted, "the tenant has reached the limit of %d tables", maxTables)
	}
	_, err = s.engine.CreateTable(ctx, schema)
	return err
}

func (s *adminServer) ListTables(ctx context.Context, req *adminpb.ListTablesRequest) (*adminpb.ListTablesResponse, error) {
	response := &adminpb.ListTablesResponse{}
	if err := s.checkInstance(req.GetParent()); err != nil || req.GetParent() == StoreInstance && s.opts.Visible == nil {
		return response, toStatus(err)
	}
	prefix := prefixOf(ctx, req.GetParent())
	schemas, err := s.engine.Schemas(ctx, prefix)
	last := req.GetPageToken()
	for _, schema := range schemas {
		id := strings.TrimPrefix(schema.Name, prefix)
		if _, _, owned := Owner(id); owned || id <= last {
			continue
		}
		if size := int(req.GetPageSize()); size > 0 && len(response.Tables) == size {
			response.NextPageToken = last
			break
		}
		last, response.Tables = id, append(response.Tables, fromSchema(req.GetParent()+tablesInfix+id, schema, req.GetView()))
	}
	return response, toStatus(err)
}

func (s *adminServer) GetTable(ctx context.Context, req *adminpb.GetTableRequest) (*adminpb.Table, error) {
	t, err := s.open(ctx, req.GetName(), false)
	if err != nil {
		return nil, toStatus(err)
	}
	return fromSchema(req.GetName(), t.Schema(), cmp.Or(req.GetView(), adminpb.Table_SCHEMA_VIEW)), nil
}

func (s *adminServer) DeleteTable(ctx context.Context, req *adminpb.DeleteTableRequest) (*emptypb.Empty, error) {
	t, err := s.open(ctx, req.GetName(), true)
	if err == nil {
		err = s.engine.DeleteTable(ctx, t.stored)
	}
	return &emptypb.Empty{}, toStatus(err)
}

func (s *adminServer) alter(ctx context.Context, name string, change func(*table.Schema) error) (*adminpb.Table, error) {
	t, err := s.open(ctx, name, true)
	if err == nil {
		err = s.engine.AlterTable(ctx, t.stored, change)
	}
	if err != nil {
		return nil, toStatus(err)
	}
	return fromSchema(name, t.Schema(), adminpb.Table_SCHEMA_VIEW), nil
}

// UpdateTable changes deletion protection. The operation that it returns is already done.
func (s *adminServer) UpdateTable(ctx context.Context, req *adminpb.UpdateTableRequest) (*longrunningpb.Operation, error) {
	updated, err := s.alter(ctx, req.GetTable().GetName(), func(schema *table.Schema) error {
		if paths := req.GetUpdateMask().GetPaths(); len(paths) == 0 {
			return table.Invalidf("update_mask must name a field")
		} else if !slices.Equal(paths, []string{"deletion_protection"}) {
			return unimplemented("updating any field of a table but deletion_protection")
		}
		schema.Protected = req.GetTable().GetDeletionProtection()
		return nil
	})
	if err != nil {
		return nil, err
	}
	response, err := anypb.New(updated)
	return &longrunningpb.Operation{
		Name: "operations/" + updated.GetName(), Done: true, Result: &longrunningpb.Operation_Response{Response: response},
	}, toStatus(err)
}

// ModifyColumnFamilies makes all of the changes or none.
func (s *adminServer) ModifyColumnFamilies(ctx context.Context, req *adminpb.ModifyColumnFamiliesRequest) (*adminpb.Table, error) {
	return s.alter(ctx, req.GetName(), func(schema *table.Schema) error {
		if len(req.GetModifications()) == 0 {
			return table.Invalidf("the request has no modifications")
		}
		dropped := map[string]bool{}
		for _, m := range req.GetModifications() {
			if dropped[m.GetId()] && m.GetCreate() != nil {
				return unimplemented("dropping a column family and creating it again in one request")
			}
			if err := modifyFamily(ctx, schema, m); err != nil {
				return err
			}
			dropped[m.GetId()] = m.GetDrop()
		}
		return nil
	})
}

func modifyFamily(ctx context.Context, schema *table.Schema, m *adminpb.ModifyColumnFamiliesRequest_Modification) error {
	existing, err := schema.Family(m.GetId())
	switch {
	case m.GetCreate() != nil && errors.Is(err, table.ErrNotFound):
		family, err := toFamily(ctx, m.GetId(), m.GetCreate())
		schema.Families = append(schema.Families, family)
		return cmp.Or(err, schema.Validate())
	case err != nil:
		return err
	case m.GetCreate() != nil:
		return fmt.Errorf("column family %q: %w", m.GetId(), table.ErrExists)
	case m.GetUpdate() != nil:
		return updateFamily(existing, m)
	case m.GetDrop():
		schema.Families = slices.DeleteFunc(schema.Families, func(f table.Family) bool { return f.Name == m.GetId() })
		return nil
	default:
		return table.Invalidf("a modification must create, update or drop a column family")
	}
}

func updateFamily(family *table.Family, m *adminpb.ModifyColumnFamiliesRequest_Modification) (err error) {
	paths := m.GetUpdateMask().GetPaths()
	if len(paths) == 0 {
		paths = []string{"gc_rule"}
	}
	for _, path := range paths {
		switch path {
		case "gc_rule":
			family.GC, err = toGCRule(m.GetUpdate().GetGcRule())
		case "value_type":
			// The engine refuses any change, and accepts the type that the family has.
			family.Aggregate, err = toAggregate(m.GetUpdate().GetValueType())
		default:
			err = table.Invalidf("a column family has no field %.100q", path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *adminServer) DropRowRange(ctx context.Context, req *adminpb.DropRowRangeRequest) (*emptypb.Empty, error) {
	t, err := s.open(ctx, req.GetName(), true)
	_, wholeTable := req.GetTarget().(*adminpb.DropRowRangeRequest_DeleteAllDataFromTable)
	switch {
	case err != nil:
	case len(req.GetRowKeyPrefix()) > 0:
		if err = table.ValidateKey(req.GetRowKeyPrefix()); err == nil {
			err = t.DropPrefix(ctx, req.GetRowKeyPrefix())
		}
	case req.GetDeleteAllDataFromTable():
		err = t.DropPrefix(ctx, nil)
	case !wholeTable:
		err = table.Invalidf("give a row_key_prefix that is not empty, or delete_all_data_from_table")
	}
	return &emptypb.Empty{}, toStatus(err)
}

// GenerateConsistencyToken returns the table's name: with one copy, every write is consistent.
func (s *adminServer) GenerateConsistencyToken(ctx context.Context, req *adminpb.GenerateConsistencyTokenRequest) (*adminpb.GenerateConsistencyTokenResponse, error) {
	_, err := s.open(ctx, req.GetName(), false)
	return &adminpb.GenerateConsistencyTokenResponse{ConsistencyToken: req.GetName()}, toStatus(err)
}

func (s *adminServer) CheckConsistency(ctx context.Context, req *adminpb.CheckConsistencyRequest) (*adminpb.CheckConsistencyResponse, error) {
	_, err := s.open(ctx, req.GetName(), false)
	if err == nil && req.GetConsistencyToken() != req.GetName() {
		err = table.Invalidf("the consistency token is not one of this table's")
	}
	return &adminpb.CheckConsistencyResponse{Consistent: true}, toStatus(err)
}
