package tableserver_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
	"github.com/salar/salar/storage/tableserver"
	"github.com/salar/salar/storage/tableserver/loopback"
	"github.com/salar/salar/storage/tablet"
)

const (
	instance  = "projects/p/instances/i"
	tableName = instance + "/tables/t"
	// serverMillis is the time on the server's clock.
	serverMillis = 1_700_000_000_000
)

// fixture is a server with a table t, which has the families f and g.
type fixture struct {
	*loopback.Clients
	addr   string
	engine *tablet.Engine
	table  *bigtable.Table
	raw    btpb.BigtableClient
	admin  adminpb.BigtableTableAdminClient
}

type tenantStream struct{ grpc.ServerStream }

func (s tenantStream) Context() context.Context { return withTenant(s.ServerStream.Context()) }

func withTenant(ctx context.Context) context.Context {
	for _, name := range metadata.ValueFromIncomingContext(ctx, tenant.Header) {
		return tenant.NewContext(ctx, name)
	}
	return ctx
}

// patientClients never gives up on a client.
type patientClients struct{}

func (patientClients) Watch(context.Context) func() { return func() {} }
func (patientClients) HangUp(context.Context)       {}

func registrar(server *grpc.Server) intake.Registrar {
	return intake.Registrar{Server: server, Pool: intake.NewPool(64 << 20), MaxMessage: 64 << 20, Clients: patientClients{}}
}

func serve(t testing.TB) *fixture {
	now := func() time.Time { return time.UnixMilli(serverMillis).Add(time.Microsecond) }
	engine, err := tablet.Open("store", tablet.Options{FS: vfs.NewMem(), Now: now, Manual: true})
	require.NoError(t, err)
	server := grpc.NewServer(
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return next(server, tenantStream{stream})
		}))
	tableserver.Register(registrar(server), engine, tableserver.Options{Now: now, Visible: func(tenant, _ string, row []byte) bool {
		return bytes.HasPrefix(row, []byte(tenant+"/"))
	}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		require.NoError(t, engine.Close())
	})

	f := &fixture{addr: listener.Addr().String(), engine: engine}
	f.Clients = dial(t, f.addr, "p", "i")
	f.table, f.raw, f.admin = f.Data.Open("t"), btpb.NewBigtableClient(f.Conn), adminpb.NewBigtableTableAdminClient(f.Conn)
	require.NoError(t, f.Admin.CreateTableFromConf(t.Context(), &bigtable.TableConf{TableID: "t", ColumnFamilies: map[string]bigtable.Family{"f": {}, "g": {}}}))
	return f
}

func dial(t testing.TB, addr, project, instance string, opts ...grpc.DialOption) *loopback.Clients {
	clients, err := loopback.Dial(t.Context(), addr, project, instance, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = clients.Conn.Close() })
	return clients
}

func set(family, qualifier string, millis int64, value string) *bigtable.Mutation {
	m := bigtable.NewMutation()
	m.Set(family, qualifier, bigtable.Timestamp(millis*1000), []byte(value))
	return m
}

// describe returns a row's cells as tabletest.Read does.
func describe(row bigtable.Row) (cells []string) {
	for _, family := range slices.Sorted(maps.Keys(row)) {
		for _, item := range row[family] {
			text := fmt.Sprintf("%s %s@%d=%s", item.Row, item.Column, item.Timestamp/1000, item.Value)
			for _, label := range item.Labels {
				text += "#" + label
			}
			cells = append(cells, text)
		}
	}
	return cells
}

func read(ctx context.Context, t testing.TB, from *bigtable.Table, opts ...bigtable.ReadOption) (cells []string) {
	t.Helper()
	require.NoError(t, from.ReadRows(ctx, bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		cells = append(cells, describe(row)...)
		return true
	}, opts...))
	return cells
}

func requireCode(t *testing.T, want codes.Code, mentions string, err error) {
	t.Helper()
	require.Equal(t, want, status.Code(err), "%v", err)
	require.ErrorContains(t, err, mentions)
}

// first returns the first result of a streaming call.
func first[S interface{ Recv() (*T, error) }, T any](stream S, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return stream.Recv()
}

func errorOf[T any](_ T, err error) error { return err }

func TestTenantsAndInstancesAreApart(t *testing.T) {
	f, ctx := serve(t), t.Context()
	require.NoError(t, f.table.Apply(ctx, "r", set("f", "", 1, "mine")))

	other := metadata.AppendToOutgoingContext(ctx, tenant.Header, "other")
	for _, c := range []struct {
		ctx context.Context
		*loopback.Clients
	}{{other, f.Clients}, {ctx, dial(t, f.addr, "p", "j")}, {ctx, dial(t, f.addr, "q", "i")}} {
		names, err := c.Admin.Tables(c.ctx)
		require.NoError(t, err)
		require.Empty(t, names)
		requireCode(t, codes.NotFound, "tables/t", errorOf(c.Data.Open("t").ReadRow(c.ctx, "r")))
		requireCode(t, codes.NotFound, "tables/t", c.Admin.DeleteTable(c.ctx, "t"))
		require.NoError(t, c.Admin.CreateTable(c.ctx, "t"))
		require.Empty(t, read(c.ctx, t, c.Data.Open("t")))
	}
	// A stored name is no way in.
	store := dial(t, f.addr, "salar", "metrics")
	requireCode(t, codes.InvalidArgument, "table name", errorOf(store.Data.Open(tenant.Default+"/"+tableName).ReadRow(other, "r")))
	require.Equal(t, []string{"r f:@1=mine"}, read(ctx, t, f.table))
}

func TestStoreTablesAreReadOnlyAndFiltered(t *testing.T) {
	f := serve(t)
	ctx := metadata.AppendToOutgoingContext(t.Context(), tenant.Header, "b")
	stored, err := f.engine.CreateTable(ctx, table.Schema{Name: "samples", Families: []table.Family{{Name: "f"}}, Splits: [][]byte{[]byte("a/2"), []byte("b/2")}})
	require.NoError(t, err)
	for _, key := range []string{"a/1", "a/2", "b/1", "b/2", "c/1"} {
		tabletest.Write(t, stored, key, tabletest.Set("f", "", 0, "v"))
	}
	store := dial(t, f.addr, "salar", "metrics")
	samples := store.Data.Open("samples")

	names, err := store.Admin.Tables(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"samples"}, names)
	var stats bigtable.ReadIterationStats
	require.Equal(t, []string{"b/1 f:@0=v", "b/2 f:@0=v"}, read(ctx, t, samples, bigtable.WithFullReadStats(func(s *bigtable.FullReadStats) { stats = s.ReadIterationStats })))
	require.EqualValues(t, 2, stats.RowsSeenCount)
	require.Equal(t, []string{"b/2 f:@0=v"}, read(ctx, t, samples, bigtable.LimitRows(1), bigtable.ReverseScan()))
	keys, err := samples.SampleRowKeys(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"b/2"}, keys)

	m, increment := set("f", "", 0, "x"), bigtable.NewReadModifyWrite()
	increment.Increment("f", "n", 1)
	for _, err := range []error{
		samples.Apply(ctx, "b/1", m),
		samples.Apply(ctx, "b/1", bigtable.NewCondMutation(bigtable.PassAllFilter(), m, m)),
		errorOf(samples.ApplyBulk(ctx, []string{"b/1"}, []*bigtable.Mutation{m})),
		errorOf(samples.ApplyReadModifyWrite(ctx, "b/1", increment)),
		store.Admin.CreateTable(ctx, "new"),
		store.Admin.DeleteTable(ctx, "samples"),
		store.Admin.DropAllRows(ctx, "samples"),
		store.Admin.DeleteColumnFamily(ctx, "samples", "f"),
		store.Admin.UpdateTableWithDeletionProtection(ctx, "samples", bigtable.Protected),
	} {
		requireCode(t, codes.PermissionDenied, "read-only", err)
	}
	require.Len(t, tabletest.Read(t, stored, tabletest.Everything()), 5)
}

// TestOtherCallsAreUnimplemented makes every call of both services, so that none can hang or crash.
func TestOtherCallsAreUnimplemented(t *testing.T) {
	f := serve(t)
	supported := []string{
		"ReadRows", "SampleRowKeys", "MutateRow", "MutateRows", "CheckAndMutateRow", "ReadModifyWriteRow", "PingAndWarm",
		"CreateTable", "ListTables", "GetTable", "UpdateTable", "DeleteTable", "ModifyColumnFamilies", "DropRowRange",
		"GenerateConsistencyToken", "CheckConsistency",
	}
	for _, service := range []grpc.ServiceDesc{btpb.Bigtable_ServiceDesc, adminpb.BigtableTableAdmin_ServiceDesc} {
		var names []string
		for _, method := range service.Methods {
			names = append(names, method.MethodName)
		}
		for _, stream := range service.Streams {
			names = append(names, stream.StreamName)
		}
		for _, name := range names {
			want := codes.Unimplemented
			if name == "PingAndWarm" {
				want = codes.OK
			} else if slices.Contains(supported, name) {
				want = codes.InvalidArgument
			}
			err := f.Conn.Invoke(t.Context(), "/"+service.ServiceName+"/"+name, &btpb.PingAndWarmRequest{}, &btpb.PingAndWarmResponse{})
			require.Equal(t, want, status.Code(err), "%s: %v", name, err)
		}
	}
	requireCode(t, codes.Unimplemented, "views", errorOf(f.Data.OpenAuthorizedView("t", "v").ReadRow(t.Context(), "r")))
}
