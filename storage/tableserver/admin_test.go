package tableserver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tableserver"
)

func TestVersionsAndGCPolicy(t *testing.T) {
	f, ctx := serve(t), t.Context()
	for i, salary := range []string{"100", "110", "125"} {
		require.NoError(t, f.table.Apply(ctx, "ann", set("f", "salary", int64(i+1), salary)))
	}
	require.Equal(t, []string{"ann f:salary@3=125", "ann f:salary@2=110", "ann f:salary@1=100"}, read(ctx, t, f.table))

	// bttest ignores intersections, and applies other rules only after a while.
	century := bigtable.MaxAgePolicy(100 * 365 * 24 * time.Hour)
	for _, c := range []struct {
		policy bigtable.GCPolicy
		kept   int
	}{
		{bigtable.IntersectionPolicy(bigtable.MaxVersionsPolicy(1), century), 3},
		{bigtable.UnionPolicy(bigtable.MaxVersionsPolicy(2), century), 2},
		{bigtable.NoGcPolicy(), 2},
		{bigtable.IntersectionPolicy(bigtable.MaxVersionsPolicy(1), bigtable.MaxAgePolicy(time.Hour)), 1},
	} {
		require.NoError(t, f.Admin.SetGCPolicy(ctx, "t", "f", c.policy))
		require.Len(t, read(ctx, t, f.table), c.kept, c.policy)
		info, err := f.Admin.TableInfo(ctx, "t")
		require.NoError(t, err)
		for _, family := range info.FamilyInfos {
			if family.Name == "f" {
				require.Equal(t, c.policy.String(), family.FullGCPolicy.String())
			}
		}
	}
}

func TestTableLifecycle(t *testing.T) {
	f, ctx := serve(t), t.Context()
	requireCode(t, codes.AlreadyExists, "tables/t", f.Admin.CreateTable(ctx, "t"))
	requireCode(t, codes.AlreadyExists, `"f"`, f.Admin.CreateColumnFamily(ctx, "t", "f"))
	requireCode(t, codes.NotFound, `"h"`, f.Admin.DeleteColumnFamily(ctx, "t", "h"))
	require.NoError(t, f.Admin.WaitForReplication(ctx, "t"))

	for _, key := range []string{"a1", "a2", "b"} {
		require.NoError(t, f.table.Apply(ctx, key, set("f", "", 1, "")))
		require.NoError(t, f.table.Apply(ctx, key, set("g", "", 1, "")))
	}
	require.NoError(t, f.Admin.DropRowRange(ctx, "t", "a"))
	requireCode(t, codes.InvalidArgument, "not empty", f.Admin.DropRowRange(ctx, "t", ""))
	require.NoError(t, f.Admin.DeleteColumnFamily(ctx, "t", "g"))
	require.NoError(t, f.Admin.CreateColumnFamily(ctx, "t", "g"))
	require.Equal(t, []string{"b f:@1="}, read(ctx, t, f.table))
	require.NoError(t, f.Admin.DropAllRows(ctx, "t"))
	require.Empty(t, read(ctx, t, f.table))

	require.NoError(t, f.Admin.UpdateTableWithDeletionProtection(ctx, "t", bigtable.Protected))
	requireCode(t, codes.FailedPrecondition, "protected", f.Admin.DeleteTable(ctx, "t"))
	require.NoError(t, f.Admin.UpdateTableWithDeletionProtection(ctx, "t", bigtable.Unprotected))
	require.NoError(t, f.Admin.DeleteTable(ctx, "t"))
	requireCode(t, codes.NotFound, "tables/t", errorOf(f.Admin.TableInfo(ctx, "t")))
}

func TestModificationsAreAllOrNone(t *testing.T) {
	f := serve(t)
	drop := &adminpb.ModifyColumnFamiliesRequest_Modification_Drop{Drop: true}
	_, err := f.admin.ModifyColumnFamilies(t.Context(), &adminpb.ModifyColumnFamiliesRequest{
		Name: tableName, Modifications: []*adminpb.ModifyColumnFamiliesRequest_Modification{{Id: "f", Mod: drop}, {Id: "missing", Mod: drop}},
	})
	requireCode(t, codes.NotFound, "missing", err)
	info, err := f.Admin.TableInfo(t.Context(), "t")
	require.NoError(t, err)
	require.Len(t, info.FamilyInfos, 2)
}

func TestListTablesInPages(t *testing.T) {
	f := serve(t)
	for _, id := range []string{"b", "a"} {
		require.NoError(t, f.Admin.CreateTable(t.Context(), id))
	}
	var pages [][]string
	for req := (&adminpb.ListTablesRequest{Parent: instance, PageSize: 2}); len(pages) == 0 || req.PageToken != ""; {
		response, err := f.admin.ListTables(t.Context(), req)
		require.NoError(t, err)
		var page []string
		for _, listed := range response.GetTables() {
			page = append(page, strings.TrimPrefix(listed.GetName(), instance+"/tables/"))
		}
		pages, req.PageToken = append(pages, page), response.GetNextPageToken()
	}
	require.Equal(t, [][]string{{"a", "b"}, {"t"}}, pages)
}

func TestStorageSettingsInMetadata(t *testing.T) {
	f := serve(t)
	ctx := metadata.AppendToOutgoingContext(t.Context(), tableserver.LocalityGroupKey, "blobs", tableserver.CompressionKey, "small")
	require.NoError(t, f.Admin.CreateColumnFamily(ctx, "t", "h"))
	schemas, err := f.engine.Schemas(ctx, "")
	require.NoError(t, err)
	require.Equal(t, []table.Family{
		{Name: "f", Compression: table.CompressFast}, {Name: "g", Compression: table.CompressFast},
		{Name: "h", LocalityGroup: "blobs", Compression: table.CompressSmall},
	}, schemas[0].Families)

	owner, name, ok := tableserver.Owner(schemas[0].Name)
	require.Equal(t, []any{tenant.Default, tableName, true}, []any{owner, name, ok})
}

func TestAdminLimits(t *testing.T) {
	f, ctx := serve(t), t.Context()
	requireCode(t, codes.InvalidArgument, "1 to 50", f.Admin.CreateTable(ctx, strings.Repeat("x", 51)))
	requireCode(t, codes.InvalidArgument, "1 to 64", f.Admin.CreateColumnFamily(ctx, "t", "a:b"))
	requireCode(t, codes.InvalidArgument, "positive", f.Admin.SetGCPolicy(ctx, "t", "f", bigtable.MaxVersionsPolicy(0)))
	requireCode(t, codes.Unimplemented, "value types", f.Admin.CreateColumnFamilyWithConfig(ctx, "t", "h", bigtable.Family{
		ValueType: bigtable.AggregateType{Input: bigtable.Int64Type{}, Aggregator: bigtable.HllppUniqueCountAggregator{}},
	}))
	families := map[string]bigtable.Family{}
	for i := range table.MaxFamilies + 1 {
		families[fmt.Sprint(i)] = bigtable.Family{}
	}
	requireCode(t, codes.InvalidArgument, "limit of 100", f.Admin.CreateTableFromConf(ctx, &bigtable.TableConf{TableID: "wide", ColumnFamilies: families}))
	for i := range 999 {
		_, err := f.engine.CreateTable(ctx, table.Schema{Name: fmt.Sprint(tenant.Default, "/", tableName, i)})
		require.NoError(t, err)
	}
	requireCode(t, codes.ResourceExhausted, "limit of 1000", f.Admin.CreateTable(ctx, "more"))
}
