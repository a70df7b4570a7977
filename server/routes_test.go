package server

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/server/access"
)

// knownRoutes says who may use each route and gRPC method. It is written out apart from the
// server's own table, so that a new route fails the tests until someone has thought about it.
func knownRoutes() map[string]access.Need {
	known := map[string]access.Need{}
	services := strings.NewReplacer("DATA", "/google.bigtable.v2.Bigtable", "ADMIN", "/google.bigtable.admin.v2.BigtableTableAdmin")
	for need, routes := range map[access.Need]string{
		{Public: true}: `GET /-/healthy, GET /-/ready, GET /, GET /assets/{name}`,
		{Right: access.Write}: `POST /api/v1/write, POST /v1/metrics, POST /api/v1/otlp/v1/metrics, POST /metric/v1,
			POST /api/v1/import/batch,
			/opentelemetry.proto.collector.metrics.v1.MetricsService/Export, DATA/MutateRow, DATA/MutateRows`,
		{Right: access.Write, AndRead: true}: `DATA/CheckAndMutateRow, DATA/ReadModifyWriteRow`,
		{Right: access.Read}: `GET /api/v1/query, POST /api/v1/query, GET /api/v1/query_range, POST /api/v1/query_range,
			GET /api/v1/nrql, POST /api/v1/nrql, GET /api/v1/explain, POST /api/v1/explain,
			GET /api/v1/format_query, POST /api/v1/format_query, GET /api/v1/parse_query, POST /api/v1/parse_query,
			GET /api/v1/query_exemplars, POST /api/v1/query_exemplars, GET /api/v1/series, POST /api/v1/series,
			GET /api/v1/labels, POST /api/v1/labels, GET /api/v1/label/{name}/values, GET /api/v1/metadata,
			GET /api/v1/rules, GET /api/v1/alerts, POST /api/v1/read, GET /api/v1/export, POST /api/v1/export,
			GET /api/v1/status/buildinfo, GET /api/v1/status/tsdb, GET /api/v1/status/tablets, GET /api/v1/status/tablets/history,
			DATA/ReadRows, DATA/SampleRowKeys, DATA/PingAndWarm,
			ADMIN/ListTables, ADMIN/GetTable, ADMIN/GenerateConsistencyToken, ADMIN/CheckConsistency`,
		{Right: access.Admin}: `POST /api/v1/admin/flush, POST /api/v1/admin/tsdb/delete_series, PUT /api/v1/admin/tsdb/delete_series,
			ADMIN/CreateTable, ADMIN/DeleteTable, ADMIN/UpdateTable, ADMIN/ModifyColumnFamilies, ADMIN/DropRowRange`,
		{Right: access.Read, WholeServer: true}: `GET /metrics, GET /api/v1/status/cluster`,
		{Right: access.Admin, WholeServer: true}: `POST /api/v1/admin/backup,
			GET /debug/pprof/, GET /debug/pprof/profile, GET /debug/pprof/trace`,
	} {
		for name := range strings.SplitSeq(services.Replace(routes), ",") {
			known[strings.TrimSpace(name)] = need
		}
	}
	return known
}

func (f *fixture) httpRoutes() (names []string) {
	for _, r := range f.routes() {
		names = append(names, r.method+" "+strings.TrimSuffix(r.path, "{$}"))
	}
	return names
}

// grpcMethods leaves out the parts of Bigtable's services that the front door refuses to everyone.
func (f *fixture) grpcMethods(conn *grpc.ClientConn) (names []string) {
	for service, info := range f.grpc.GetServiceInfo() {
		for _, method := range info.Methods {
			name := "/" + service + "/" + method.Name
			refusal := status.Convert(f.call(conn, name))
			if !strings.HasPrefix(service, "google.bigtable.") || refusal.Message() != "Salar does not implement this method" {
				names = append(names, name)
			}
		}
	}
	return names
}

// knock calls a route with no body, and returns 401 or 403 if the front door refuses and 0 if not.
func (f *fixture) knock(conn *grpc.ClientConn, route string, headers ...string) int {
	f.t.Helper()
	if method, path, isHTTP := strings.Cut(route, " "); isHTTP {
		a := f.do(method, strings.Replace(path, "{name}", "icon.svg", 1)+"?seconds=1", nil, headers...)
		require.NotContains(f.t, []int{http.StatusNotFound, http.StatusMethodNotAllowed}, a.status, route)
		return map[int]int{401: 401, 403: 403}[a.status]
	}
	return map[codes.Code]int{codes.Unauthenticated: 401, codes.PermissionDenied: 403}[status.Code(f.call(conn, route, headers...))]
}

func (f *fixture) call(conn *grpc.ClientConn, method string, headers ...string) error {
	f.t.Helper()
	stream, err := conn.NewStream(metadata.AppendToOutgoingContext(f.t.Context(), headers...), &grpc.StreamDesc{ServerStreams: true}, method)
	require.NoError(f.t, err)
	_ = stream.CloseSend()
	return stream.RecvMsg(nil)
}

func TestEveryRouteIsGuarded(t *testing.T) {
	rights := []access.Right{access.Write, access.Read, access.Admin}
	var keys keyring
	own, lacking, whole := map[access.Right]string{}, map[access.Right]string{}, map[access.Right]string{}
	for i, right := range rights {
		own[right], whole[right] = keys.add(t, "acme", right), keys.add(t, access.AllTenants, right)
		lacking[right] = keys.add(t, access.AllTenants, slices.Delete(slices.Clone(rights), i, i+1)...)
	}
	stranger, both := keys.add(t, "other", rights...), keys.add(t, "acme", access.Write, access.Read)
	f := start(t, keys.yaml+"log_level: debug\n")
	conn, known := f.dial(nil), knownRoutes()
	require.ElementsMatch(t, slices.Collect(maps.Keys(known)), append(f.httpRoutes(), f.grpcMethods(conn)...))

	for route, need := range known {
		with := func(secret string) int {
			return f.knock(conn, route, "Authorization", "Bearer "+secret, tenant.Header, "acme")
		}
		if need.Public {
			require.Zero(t, f.knock(conn, route), route)
			continue
		}
		require.Equal(t, 401, f.knock(conn, route), "%s with no token", route)
		require.Equal(t, 401, with("salar_wrong"), "%s with a wrong token", route)
		require.Equal(t, 403, with(lacking[need.Right]), "%s without the right", route)
		require.Equal(t, 403, with(stranger), "%s with another tenant's token", route)
		if need.AndRead {
			require.Equal(t, 403, with(own[need.Right]), "%s without the right to read", route)
			require.Zero(t, with(both), "%s with both rights", route)
			continue
		}
		require.Zero(t, with(whole[need.Right]), "%s with a token for all tenants", route)
		require.Equal(t, map[bool]int{true: 403}[need.WholeServer], with(own[need.Right]), "%s with the tenant's token", route)
	}
	for _, secret := range append(keys.secrets, "salar_wrong") {
		require.NotContains(t, f.log.String(), secret)
	}
}

func TestWithoutTokensNoWebPageReachesARoute(t *testing.T) {
	f := start(t, "")
	local, rebound := f.dial(nil), f.dial(nil, grpc.WithAuthority("rebound.example"))
	for route, need := range knownRoutes() {
		headers := []string{"Host", "rebound.example"}
		if route[0] == '/' {
			headers = nil
		}
		require.Equal(t, 403, f.knock(rebound, route, headers...), "%s under a foreign name", route)
		changes := need.Right == access.Write || need.Right == access.Admin
		require.Equal(t, map[bool]int{true: 403}[changes], f.knock(local, route, "Origin", "https://site.example"), "%s from another site", route)
	}
}

func TestOpenAPIListsEveryRoute(t *testing.T) {
	text, err := os.ReadFile("../docs/openapi.yaml")
	require.NoError(t, err)
	var document struct{ Paths map[string]map[string]any }
	require.NoError(t, yaml.Unmarshal(text, &document))
	var documented []string
	for path, item := range document.Paths {
		for key := range item {
			if slices.Contains([]string{"get", "put", "post", "delete", "patch", "head", "options"}, key) {
				documented = append(documented, strings.ToUpper(key)+" "+path)
			}
		}
	}
	require.ElementsMatch(t, start(t, "").httpRoutes(), documented)
}
