package server

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"cloud.google.com/go/bigtable"
	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/storage/tableserver/loopback"
)

const fullTableName = "projects/p/instances/i/tables/t"

// withTable starts a server whose table calls share 4 MiB, and makes a table with the family f.
func withTable(t *testing.T, yaml string) (*fixture, *loopback.Clients) {
	f := start(t, "memory: 288MiB\n"+yaml)
	require.EqualValues(t, 4<<20, f.shares.Tables)
	clients, err := loopback.Dial(t.Context(), f.GRPCAddr(), "p", "i", grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	require.NoError(t, err)
	t.Cleanup(func() { _ = clients.Conn.Close() })
	conf := &bigtable.TableConf{TableID: "t", ColumnFamilies: map[string]bigtable.Family{"f": {}}}
	require.NoError(t, clients.Admin.CreateTableFromConf(t.Context(), conf))
	return f, clients
}

func (f *fixture) tableMemory() int64 {
	families, err := f.metrics.registry.Gather()
	require.NoError(f.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "salar_grpc_in_flight_bytes" && m.GetLabel()[0].GetValue() == "tables" {
				return int64(m.GetGauge().GetValue())
			}
		}
	}
	panic("the table API has no gauge")
}

func cellOf(size int) *bigtable.Mutation {
	m := bigtable.NewMutation()
	m.Set("f", "c", 1000, bytes.Repeat([]byte("x"), size))
	return m
}

func TestTableCallsTakeTurnsAtTheirShare(t *testing.T) {
	const senders, size = 24, 1 << 20
	f, clients := withTable(t, "")
	table := clients.Data.Open("t")
	var sending sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			key := fmt.Sprint(i)
			assert.NoError(t, table.Apply(t.Context(), key, cellOf(size)))
			faults, err := table.ApplyBulk(t.Context(), []string{key}, []*bigtable.Mutation{cellOf(size)})
			assert.NoError(t, err)
			assert.Empty(t, faults)
			row, err := table.ReadRow(t.Context(), key)
			if assert.NoError(t, err) {
				assert.Len(t, row["f"][0].Value, size)
			}
		})
	}
	done := make(chan struct{})
	go func() { sending.Wait(); close(done) }()
	var peak int64
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
			peak = max(peak, f.tableMemory())
		}
	}
	require.Greater(t, peak, int64(size))
	require.Less(t, peak, f.shares.Tables+8*size, "only one call may overdraw")
	f.eventually("the memory is returned", func() bool { return f.tableMemory() == 0 })
}

func TestAnUnreadReplyIsChargedUntilItsClientIsCutOff(t *testing.T) {
	const size = 6 << 20
	appendOne := &btpb.ReadModifyWriteRowRequest{TableName: fullTableName, RowKey: []byte("r"), Rules: []*btpb.ReadModifyWriteRule{
		{FamilyName: "f", ColumnQualifier: []byte("c"), Rule: &btpb.ReadModifyWriteRule_AppendValue{AppendValue: []byte("y")}},
	}}
	for method, request := range map[string]any{"ReadRows": &btpb.ReadRowsRequest{TableName: fullTableName}, "ReadModifyWriteRow": appendOne} {
		for _, wanted := range []bool{true, false} {
			t.Run(fmt.Sprint(method, " memory wanted ", wanted), func(t *testing.T) {
				t.Parallel()
				f, clients := withTable(t, map[bool]string{false: "limits: {client_timeout: 3s}"}[wanted])
				table := clients.Data.Open("t")
				require.NoError(t, table.Apply(t.Context(), "r", cellOf(size)))
				f.eventually("the write is over", func() bool { return f.tableMemory() == 0 })

				stalled := f.dial(nil, grpc.WithStaticStreamWindowSize(64<<10))
				stream, err := stalled.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/google.bigtable.v2.Bigtable/"+method)
				require.NoError(t, err)
				require.NoError(t, stream.SendMsg(request))
				f.eventually("the reply is charged for", func() bool { return f.tableMemory() > size })
				if wanted {
					require.NoError(t, table.Apply(t.Context(), "other", cellOf(1)))
				}
				f.eventually("the client is cut off", func() bool { return f.tableMemory() == 0 && f.grpcListener.Open() == 1 })
			})
		}
	}
}

func TestStoppingAScanEarlyKeepsTheConnection(t *testing.T) {
	f, clients := withTable(t, "")
	table := clients.Data.Open("t")
	for i := range 40 {
		require.NoError(t, table.Apply(t.Context(), fmt.Sprint(i), cellOf(200<<10)))
	}
	raw, connections := btpb.NewBigtableClient(clients.Conn), map[string]bool{}
	for range 30 {
		require.NoError(t, table.ReadRows(t.Context(), bigtable.InfiniteRange(""), func(bigtable.Row) bool { return false }))
		f.eventually("the memory is returned", func() bool { return f.tableMemory() == 0 })
		var ends peer.Peer
		_, err := raw.PingAndWarm(t.Context(), &btpb.PingAndWarmRequest{}, grpc.Peer(&ends))
		require.NoError(t, err)
		connections[ends.LocalAddr.String()] = true
	}
	require.Len(t, connections, 1)
}

func TestSmallTableCallsThatStandForMuchAreRefused(t *testing.T) {
	_, clients := withTable(t, "")
	table := clients.Data.Open("t")

	repeats := bigtable.RowFilter(bigtable.ValueFilter("\xff\\C(?:" + strings.Repeat("a", 10_000) + "){1000}"))
	_, err := table.ReadRow(t.Context(), "r", repeats)
	require.ErrorContains(t, err, "limit of 100000 characters")
	_, err = table.ReadRow(t.Context(), "r", bigtable.RowFilter(bigtable.ValueFilter(strings.Repeat("\xff", 200)+".{1000}")))
	require.NoError(t, err)

	many := bigtable.NewMutation()
	for range 10_000 {
		many.Set("f", "c", 1000, nil)
	}
	require.ErrorContains(t, table.Apply(t.Context(), strings.Repeat("k", 60_000), many), "limit of 256 MiB")

	empty := &btpb.ReadRowsRequest{TableName: fullTableName, Rows: &btpb.RowSet{RowKeys: make([][]byte, 2<<20)}}
	stream, err := btpb.NewBigtableClient(clients.Conn).ReadRows(t.Context(), empty, grpc.UseCompressor("gzip"))
	require.NoError(t, err)
	_, err = stream.Recv()
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
	require.ErrorContains(t, err, "limit of 1048576 parts")
}
