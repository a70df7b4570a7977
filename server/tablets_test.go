package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/access"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tableserver"
	"github.com/salar/salar/storage/tablet"
)

func TestTabletBoundsShowOnlyTheCallersNames(t *testing.T) {
	key := func(tenant string) []byte {
		return rowkey.Fields{Bucket: 3, Day: 1, Tenant: tenant, Metric: "up", Promoted: []string{"api"}}.Append(nil)
	}
	var tablets []tablet.Status
	for _, name := range []string{series.SamplesTable, series.MetaTable, "acme/projects/p", "acme2/projects/p"} {
		tablets = append(tablets, tablet.Status{Table: name, Tablet: table.Tablet{Range: table.Range{Start: key("acme"), End: key("acme2")}}})
	}
	v := viewer{tenant: "acme", layout: rowkey.Layout{Buckets: 4, Promoted: []string{"job"}}}
	shown := v.statuses(tablets)
	require.Len(t, shown, 3)
	shown[0].Start.Hex = ""
	bounds, err := json.Marshal([]*tabletBound{shown[0].Start, shown[0].End, shown[1].Start})
	require.NoError(t, err)
	require.JSONEq(t, `[{"bucket": 3, "day": "1970-01-02", "tenant": "acme", "metric": "up", "promoted": {"job": "api"}},
		{"bucket": 3, "day": "1970-01-02", "hidden": true}, {"hidden": true}]`, string(bounds))
	require.Equal(t, "projects/p", shown[2].Table)
	require.NotEmpty(t, shown[2].End.Hex)

	v.seesAll = true
	shown = v.statuses(tablets)
	require.Len(t, shown, 4)
	require.Equal(t, "acme2", shown[0].End.Tenant)
}

func TestTableRowsBelongToTheirTenant(t *testing.T) {
	var keys keyring
	owner, stranger := keys.add(t, "acme", access.Write, access.Read, access.Admin), keys.add(t, "acm", access.Read)
	f := start(t, keys.yaml)
	for day := range 10 {
		f.write(timeSeries("sparse", past().AddDate(-1, 0, day), 1), "Api-Key", owner)
	}
	f.write(timeSeries("recent", time.Now(), 1), "Api-Key", owner)
	f.flush("Api-Key", owner)

	conn := f.dial(nil)
	admin := adminpb.NewBigtableTableAdminClient(conn)
	as := func(secret string) context.Context {
		return metadata.AppendToOutgoingContext(t.Context(), "api-key", secret)
	}
	private, err := admin.CreateTable(as(owner), &adminpb.CreateTableRequest{Parent: "projects/p/instances/i", TableId: "private", Table: &adminpb.Table{}})
	require.NoError(t, err)
	_, err = admin.GetTable(as(stranger), &adminpb.GetTableRequest{Name: private.GetName()})
	require.Equal(t, codes.NotFound, status.Code(err))
	f.expect(f.get("/api/v1/status/tablets", "Api-Key", owner), http.StatusOK, "tables/private")
	require.NotContains(t, f.get("/api/v1/status/tablets", "Api-Key", stranger).body, "private")

	hasRows := func(secret, name string) bool {
		rows, err := btpb.NewBigtableClient(conn).ReadRows(as(secret), &btpb.ReadRowsRequest{TableName: tableserver.StoreInstance + "/tables/" + name})
		require.NoError(t, err)
		first, err := rows.Recv()
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
		}
		return len(first.GetChunks()) > 0
	}
	for _, name := range []string{series.SamplesTable, series.PacksTable, series.CatalogTable} {
		require.True(t, hasRows(owner, name), name)
		require.False(t, hasRows(stranger, name), name)
	}
	require.False(t, hasRows(owner, series.MetaTable))
}
