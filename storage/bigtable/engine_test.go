package bigtable_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/bigtable"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
	"github.com/salar/salar/storage/tableserver/loopback"
)

func TestNodesCreateATableAtOnce(t *testing.T) {
	for _, start := range bigtabletest.Starters() {
		server := start(t)
		var group errgroup.Group
		for _, row := range numbered("", 8) {
			engine := server.Engine(t)
			group.Go(func() error {
				opened, err := table.OpenOrCreate(t.Context(), engine, testSchema())
				if err != nil {
					return err
				}
				return opened.Apply(t.Context(), []table.RowMutation{row})
			})
		}
		require.NoError(t, group.Wait())
		opened, err := server.Engine(t).OpenTable(t.Context(), "t")
		require.NoError(t, err)
		require.Len(t, tabletest.Read(t, opened, tabletest.Everything()), 8)
	}
}

func TestURLChoosesTablesAndProfile(t *testing.T) {
	var seen atomic.Pointer[btpb.ReadRowsRequest]
	bigtabletest.Google(t, hooks{request: func(message any) error {
		if request, ok := message.(*btpb.ReadRowsRequest); ok {
			seen.Store(request)
		}
		return nil
	}}.options()...).Setenv(t)
	engine, err := bigtable.Open(t.Context(), "bigtable://example.com:shop/main?prefix=test.&app_profile=one", bigtable.Options{})
	require.NoError(t, err)
	defer engine.Close()
	created, err := engine.CreateTable(t.Context(), testSchema())
	require.NoError(t, err)
	tabletest.Read(t, created, tabletest.Everything())
	require.Equal(t, "projects/example.com:shop/instances/main/tables/test.t", seen.Load().GetTableName())
	require.Equal(t, "one", seen.Load().GetAppProfileId())
}

func TestAnotherProgramsTableIsLeftAlone(t *testing.T) {
	server := bigtabletest.Google(t)
	other, err := loopback.Dial(t.Context(), string(server), "project", "instance")
	require.NoError(t, err)
	defer other.Conn.Close()
	require.NoError(t, other.Admin.CreateTable(t.Context(), "salar-t"))
	_, err = table.OpenOrCreate(t.Context(), server.Engine(t), testSchema())
	require.ErrorContains(t, err, "salar-t was not made by Salar")
}

func TestConditionsAgreeWithScans(t *testing.T) {
	for name, start := range bigtabletest.Starters() {
		created, err := start(t).Engine(t).CreateTable(t.Context(), testSchema())
		require.NoError(t, err)
		tabletest.Write(t, created.(table.Fenced).AtEpoch(1), "r",
			tabletest.Set("f", "q", 2, "new"), tabletest.Set("f", "q", 1, "old"), tabletest.Set("one", "x", 9, "kept"), tabletest.Set("one", "x", 8, "garbage"))
		old := table.ValuePattern("old")
		for want, predicates := range map[bool][]table.Filter{
			true: {
				nil, table.Chain{}, table.Chain{old}, table.KeyPattern("r"), table.QualifierPattern("x"), table.RowOffset(2),
				table.Interleave{table.BlockAll{}, old}, table.Condition{Predicate: old, True: table.PassAll{}},
				table.ValueRange{Start: []byte("old"), End: []byte{}}, table.VersionRange{Start: 1001, End: 2001}, table.ColumnRange{Family: "f"},
			},
			false: {
				table.Interleave{}, table.ValuePattern("garbage"), table.FamilyPattern("salar.*"), table.Chain{table.ColumnLimit(1), old},
				table.Chain{table.StripValue{}, old}, table.Condition{Predicate: old, False: table.PassAll{}},
				table.ValueRange{Start: []byte("oldest")}, table.VersionRange{Start: 2001, End: 9000}, table.VersionRange{Start: 9001},
			},
		} {
			for _, predicate := range predicates {
				for _, mutations := range [][]table.Mutation{nil, {{Op: table.DeleteVersion, Family: "f"}}} {
					matched, err := created.(table.Conditional).CheckAndMutate(t.Context(), []byte("r"), predicate, mutations, nil)
					require.NoError(t, err, "%s: %#v", name, predicate)
					require.Equal(t, want, matched, "%s: %#v", name, predicate)
				}
			}
		}
		_, err = created.(table.Conditional).CheckAndMutate(t.Context(), []byte("r"), table.Sink{}, []table.Mutation{{Op: table.DeleteRow}}, nil)
		require.ErrorIs(t, err, errors.ErrUnsupported)
	}
}

func TestRequestsGrowWithBatchesAndFencedRows(t *testing.T) {
	registry := prometheus.NewRegistry()
	counted := newTable(t, hooks{}, bigtable.Options{Registerer: registry})
	require.NoError(t, counted.Apply(t.Context(), numbered("a", 1000)))
	require.NoError(t, counted.AtEpoch(1).Apply(t.Context(), numbered("b", 10)))
	tabletest.Read(t, counted, tabletest.Everything())
	require.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP salar_engine_requests_total Requests to the remote engine.
# TYPE salar_engine_requests_total counter
salar_engine_requests_total{operation="admin"} 2
salar_engine_requests_total{operation="conditional"} 10
salar_engine_requests_total{operation="read"} 1
salar_engine_requests_total{operation="write"} 1
`), "salar_engine_requests_total"))
}
