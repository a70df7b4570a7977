package tableserver_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/salar/salar/storage/table"
)

func parse[M any, P interface {
	*M
	proto.Message
}](t *testing.T, text string) P {
	message := P(new(M))
	require.NoError(t, prototext.Unmarshal([]byte(text), message))
	return message
}

func TestLargeCellsAndRowsStream(t *testing.T) {
	f, ctx := serve(t), t.Context()
	const columns = 10_000
	values := map[string][]byte{}
	for key, size := range map[string]int{"a": 100 << 10, "b": 2 << 20, "c": 2 << 20, "huge": 9 << 20} {
		values[key] = bytes.Repeat([]byte(key+"012345"), size/8)
		m := set("f", "", 1, string(values[key]))
		for i := range columns {
			m.Set("g", fmt.Sprintf("%050d", i), 0, nil)
		}
		require.NoError(t, f.table.Apply(ctx, key, m))
	}
	readWhole := func(ctx context.Context, from *bigtable.Table, rows bigtable.RowSet) (count int) {
		require.NoError(t, from.ReadRows(ctx, rows, func(row bigtable.Row) bool {
			count++
			return bytes.Equal(values[row.Key()], row["f"][0].Value) && len(row["g"]) == columns
		}))
		return count
	}
	require.Equal(t, 3, readWhole(ctx, f.table, bigtable.NewRange("", "huge")), "as with an emulator")

	// This is the limit and the header that the client uses with Cloud Bigtable.
	direct := dial(t, f.addr, "p", "i", grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<28)))
	require.Equal(t, 4, readWhole(metadata.AppendToOutgoingContext(ctx, "x-goog-api-client", "gl-go/1.26.0"), direct.Data.Open("t"), bigtable.InfiniteRange("")))

	stream, err := f.raw.ReadRows(ctx, &btpb.ReadRowsRequest{TableName: tableName, Rows: &btpb.RowSet{RowKeys: [][]byte{[]byte("huge")}}})
	var value []byte
	for committed := false; !committed; {
		response, err := first(stream, err)
		require.NoError(t, err, "each response fits in 4 MiB")
		for _, chunk := range response.GetChunks() {
			value, committed = append(value, chunk.GetValue()...), chunk.GetCommitRow()
		}
	}
	require.True(t, bytes.Equal(values["huge"], value))
}

func aggregateOf(aggregator bigtable.Aggregator) bigtable.Family {
	return bigtable.Family{ValueType: bigtable.AggregateType{Input: bigtable.Int64Type{}, Aggregator: aggregator}}
}

// bttest keeps the last input of a minimum or a maximum.
func TestMinimumAndMaximum(t *testing.T) {
	f, ctx := serve(t), t.Context()
	m := bigtable.NewMutation()
	for name, aggregator := range map[string]bigtable.Aggregator{"min": bigtable.MinAggregator{}, "max": bigtable.MaxAggregator{}} {
		require.NoError(t, f.Admin.CreateColumnFamilyWithConfig(ctx, "t", name, aggregateOf(aggregator)))
		m.AddIntToCell(name, "", 0, -7)
		m.MergeBytesToCell(name, "", 0, table.EncodeInt(9))
		m.AddIntToCell(name, "", 0, 2)
		info, err := f.Admin.TableInfo(ctx, "t")
		require.NoError(t, err)
		described := info.FamilyInfos[slices.IndexFunc(info.FamilyInfos, func(i bigtable.FamilyInfo) bool { return i.Name == name })]
		require.Equal(t, aggregator, described.ValueType.(bigtable.AggregateType).Aggregator)
	}
	require.NoError(t, f.table.Apply(ctx, "r", m))
	require.Equal(t, []string{"r max:@0=" + string(table.EncodeInt(9)), "r min:@0=" + string(table.EncodeInt(-7))}, read(ctx, t, f.table))

	retried := parse[btpb.MutateRowRequest](t, `table_name: "`+tableName+`" row_key: "r" idempotency {token: "12345678"} mutations {add_to_cell {
		family_name: "min" column_qualifier {raw_value: ""} timestamp {raw_timestamp_micros: 0} input {int_value: 1}}}`)
	requireCode(t, codes.Unimplemented, "idempotency", errorOf(f.raw.MutateRow(ctx, retried)))
}

func TestTimestamps(t *testing.T) {
	f, ctx := serve(t), t.Context()
	write := func(qualifier, timestamp, origin string) (one, bulk error) {
		m := parse[btpb.Mutation](t, fmt.Sprintf(`set_cell {family_name: "f" column_qualifier: %q timestamp_micros: %s} %s`, qualifier, timestamp, origin))
		_, one = f.raw.MutateRow(ctx, &btpb.MutateRowRequest{TableName: tableName, RowKey: []byte("one"), Mutations: []*btpb.Mutation{m}})
		response, err := first(f.raw.MutateRows(ctx, &btpb.MutateRowsRequest{
			TableName: tableName, Entries: []*btpb.MutateRowsRequest_Entry{{RowKey: []byte("bulk"), Mutations: []*btpb.Mutation{m}}},
		}))
		require.NoError(t, err)
		return one, status.ErrorProto(response.GetEntries()[0].GetStatus())
	}
	require.NoError(t, errors.Join(write("server", "-1", "")))
	require.NoError(t, errors.Join(write("client", "2999", "timestamp_origin: CLIENT_AUTO_GENERATED")))
	one, bulk := write("user", "2999", "")
	requireCode(t, codes.InvalidArgument, "multiple of 1000", one)
	requireCode(t, codes.InvalidArgument, "multiple of 1000", bulk)
	server := fmt.Sprintf("f:server@%d=", serverMillis)
	require.Equal(t, []string{"bulk f:client@2=", "bulk " + server, "one f:client@2=", "one " + server}, read(ctx, t, f.table))
}

// bttest answers Internal for any entry that fails, and keeps the part of it that came before.
func TestEntriesFailAlone(t *testing.T) {
	f, ctx := serve(t), t.Context()
	partlyBad := set("f", "", 1, "")
	partlyBad.Set("missing", "", 0, nil)
	good := set("f", "", 1, "v")
	errs, err := f.table.ApplyBulk(ctx, []string{"a", "b", strings.Repeat("k", table.MaxKeyBytes+1), "c"}, []*bigtable.Mutation{good, partlyBad, good, good})
	require.NoError(t, err)
	require.NoError(t, errors.Join(errs[0], errs[3]))
	requireCode(t, codes.NotFound, `"missing"`, errs[1])
	requireCode(t, codes.InvalidArgument, "limit of 65536", errs[2])
	require.Equal(t, []string{"a f:@1=v", "c f:@1=v"}, read(ctx, t, f.table))

	// So many messages do not fit in one response.
	const many = 90_000
	errs, err = f.table.ApplyBulk(ctx, slices.Repeat([]string{"k"}, many), slices.Repeat([]*bigtable.Mutation{set(strings.Repeat("x", 60), "", 0, "")}, many))
	require.NoError(t, err)
	requireCode(t, codes.NotFound, "xxx", errs[many-1])
}

func TestMalformedBulkRequests(t *testing.T) {
	f := serve(t)
	whole, err := proto.Marshal(parse[btpb.MutateRowsRequest](t, `table_name: "`+tableName+`" entries {row_key: "r"
		mutations {set_cell {family_name: "f" value: "v"}} mutations {delete_from_family {family_name: "g"}}}`))
	require.NoError(t, err)
	send := func(encoded []byte) error {
		var message emptypb.Empty
		message.ProtoReflect().SetUnknown(encoded)
		return f.Conn.Invoke(t.Context(), btpb.Bigtable_MutateRows_FullMethodName, &message, &btpb.MutateRowsResponse{})
	}
	for i := range whole {
		require.Error(t, send(whole[:i]))
		damaged := slices.Clone(whole)
		damaged[i] ^= 0x80
		if proto.Unmarshal(damaged, &btpb.MutateRowsRequest{}) != nil {
			// Either the request or its entry is refused; the read below shows that it is.
			_ = send(damaged)
		}
	}
	require.Empty(t, read(t.Context(), t, f.table))
	require.NoError(t, send(whole))
	require.Equal(t, []string{"r f:@0=v"}, read(t.Context(), t, f.table))
}

// TestFiltersBeyondTheClient covers what bttest ignores or the Go client cannot express.
func TestFiltersBeyondTheClient(t *testing.T) {
	f, ctx := serve(t), t.Context()
	for _, cell := range [][2]string{{"", "\x03"}, {"a", "\x01"}, {"b", "\x03\x00"}} {
		require.NoError(t, f.table.Apply(ctx, "r", set("f", cell[0], 1, cell[1])))
	}
	for filter, want := range map[string]string{
		`value_bitmask_filter {mask: "\x02"}`: "[]",
		`chain {filters {interleave {filters {} filters {chain {filters {column_qualifier_regex_filter: "b"} filters {sink: true}}}}} filters {cells_per_row_limit_filter: 1}}`: "[][b]",
		`column_range_filter {family_name: "f" start_qualifier_open: "" end_qualifier_closed: "a"}`:                                                                             "[a]",
		`column_range_filter {family_name: "f" end_qualifier_closed: ""}`:                                                                                                       "[]",
		`column_range_filter {family_name: "f" end_qualifier_open: ""}`:                                                                                                         "",
		`column_range_filter {family_name: "f" start_qualifier_closed: "b" end_qualifier_open: "a"}`:                                                                            "",
		`value_range_filter {start_value_open: "\x01" end_value_closed: "\x03"}`:                                                                                                "[]",
		`interleave {filters {row_sample_filter: 1e-300}}`:                                                                                                                      "",
		`chain {filters {row_sample_filter: 0.9999999999999999}}`:                                                                                                               "[][a][b]",
	} {
		response, err := first(f.raw.ReadRows(ctx, &btpb.ReadRowsRequest{TableName: tableName, Filter: parse[btpb.RowFilter](t, filter)}))
		if !errors.Is(err, io.EOF) {
			require.NoError(t, err, filter)
		}
		got := ""
		for _, chunk := range response.GetChunks() {
			got += fmt.Sprintf("[%s]", chunk.GetQualifier().GetValue())
		}
		require.Equal(t, want, got, filter)
	}
}

func TestRequestsPastALimit(t *testing.T) {
	f, ctx := serve(t), t.Context()
	for filter, mentions := range map[string]string{
		`value_regex_filter: "` + strings.Repeat("x", 20_480) + `"`:                          "limit of 20480",
		strings.Repeat("chain {filters {", 21) + strings.Repeat("}}", 21):                    "limit of 20 levels",
		"chain {" + strings.Repeat("filters {interleave {filters {} filters {}}}", 70) + "}": "limit of 65536 times",
		`value_regex_filter: "("`:              "pattern",
		`condition {true_filter {sink: true}}`: "sink",
		`apply_label_transformer: "a_b"`:       "label",
		`cells_per_column_limit_filter: 0`:     "positive",
		`chain {filters {apply_label_transformer: "a"} filters {apply_label_transformer: "b"}}`: "only one",
	} {
		_, err := first(f.raw.ReadRows(ctx, &btpb.ReadRowsRequest{TableName: tableName, Filter: parse[btpb.RowFilter](t, filter)}))
		requireCode(t, codes.InvalidArgument, mentions, err)
	}
	inverted := parse[btpb.RowSet](t, `row_ranges {start_key_closed: "b" end_key_open: "a"}`)
	requireCode(t, codes.InvalidArgument, "before it starts", errorOf(first(f.raw.ReadRows(ctx, &btpb.ReadRowsRequest{TableName: tableName, Rows: inverted}))))

	tooMany := slices.Repeat([]*btpb.Mutation{parse[btpb.Mutation](t, "delete_from_row {}")}, 100_001)
	_, err := f.raw.MutateRow(ctx, &btpb.MutateRowRequest{TableName: tableName, RowKey: []byte("r"), Mutations: tooMany})
	requireCode(t, codes.InvalidArgument, "limit of 100000", err)
	_, err = first(f.raw.MutateRows(ctx, &btpb.MutateRowsRequest{TableName: tableName, Entries: []*btpb.MutateRowsRequest_Entry{{RowKey: []byte("r"), Mutations: tooMany}}}))
	requireCode(t, codes.InvalidArgument, "limit of 100000", err)
}

func TestReadStats(t *testing.T) {
	f, ctx := serve(t), t.Context()
	for _, key := range []string{"a", "b", "c"} {
		require.NoError(t, f.table.Apply(ctx, key, set("f", "", 1, key)))
		require.NoError(t, f.table.Apply(ctx, key, set("f", "", 2, "")))
	}
	var stats bigtable.ReadIterationStats
	read(ctx, t, f.table, bigtable.RowFilter(bigtable.ValueFilter("b")), bigtable.WithFullReadStats(func(s *bigtable.FullReadStats) { stats = s.ReadIterationStats }))
	require.Equal(t, bigtable.ReadIterationStats{RowsSeenCount: 3, CellsSeenCount: 6, RowsReturnedCount: 1, CellsReturnedCount: 1}, stats)
}

func TestSampleRowKeys(t *testing.T) {
	f, ctx := serve(t), t.Context()
	require.NoError(t, f.Admin.CreatePresplitTable(ctx, "split", []string{"m", "d", "t"}))
	keys, err := f.Data.Open("split").SampleRowKeys(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"d", "m", "t"}, keys)

	stream, err := f.raw.SampleRowKeys(ctx, &btpb.SampleRowKeysRequest{
		TableName: instance + "/tables/split", RowRange: parse[btpb.RowRange](t, `start_key_closed: "e" end_key_open: "p"`),
	})
	for _, want := range []string{"m", "p"} {
		sample, err := first(stream, err)
		require.NoError(t, err)
		require.Equal(t, want, string(sample.GetRowKey()))
	}
	require.ErrorIs(t, errorOf(stream.Recv()), io.EOF)
}
