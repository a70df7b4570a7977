package bigtable_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/salar/salar/storage/bigtable"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

// enforceLimits refuses what the service would, and the emulator does not.
func enforceLimits(request any) error {
	switch r := request.(type) {
	case *adminpb.DropRowRangeRequest:
		return errors.New("the quota of drops is spent")
	case *btpb.ReadRowsRequest:
		for _, rows := range r.GetRows().GetRowRanges() {
			if max(len(rows.GetStartKeyOpen()), len(rows.GetStartKeyClosed()), len(rows.GetEndKeyOpen()), len(rows.GetEndKeyClosed())) > 4096 {
				return errors.New("a bound is too long")
			}
		}
		if proto.Size(r) > 512<<10 {
			return errors.New("the read is too large")
		}
	case *btpb.MutateRowsRequest:
		mutations := 0
		for _, entry := range r.GetEntries() {
			mutations += len(entry.GetMutations())
		}
		if mutations > 100_000 {
			return errors.New("too many mutations")
		}
	}
	return nil
}

func strictTable(t *testing.T) table.Table {
	return newTable(t, hooks{request: enforceLimits}, bigtable.Options{})
}

func TestManyRowsAndRanges(t *testing.T) {
	strict, rows := strictTable(t), numbered(strings.Repeat("k", 20), 21_000)
	var ranges []table.Range
	for i := range rows {
		rows[i].Mutations = slices.Repeat(rows[i].Mutations, 5)
		ranges = append(ranges, table.RowRange(rows[i].Key))
	}
	require.NoError(t, strict.Apply(t.Context(), rows))

	forward := tabletest.Read(t, strict, table.Scan{Ranges: ranges})
	require.Len(t, forward, len(rows))
	require.True(t, slices.IsSorted(forward))
	slices.Reverse(forward)
	require.Equal(t, forward[:9000], tabletest.Read(t, strict, table.Scan{Ranges: ranges, Reverse: true, Limit: 9000}))

	tabletest.Write(t, strict, "l", tabletest.Set("f", "", 1, "v"))
	require.NoError(t, strict.DropPrefix(t.Context(), []byte("k")))
	require.Equal(t, []string{"l f:@1=v"}, tabletest.Read(t, strict, tabletest.Everything()))
}

func TestLongestKeys(t *testing.T) {
	strict, stem := strictTable(t), strings.Repeat("k", 4095)
	keys := []string{stem, stem + "a", stem + "b", stem + "c"}
	for _, key := range keys {
		tabletest.Write(t, strict, key, tabletest.Set("f", "", 1, ""))
	}
	bounds := append([]string{"", stem + "a\x00", stem + "aa", stem + "b\x00", stem + "cc"}, keys...)
	for _, start := range bounds {
		for _, end := range bounds {
			r := table.Range{Start: []byte(start), End: []byte(end)}
			want := 0
			for _, key := range keys {
				if r.Contains([]byte(key)) {
					want++
				}
			}
			require.Len(t, tabletest.Read(t, strict, table.Scan{Ranges: []table.Range{r}}), want, "%q to %q", strings.TrimLeft(start, "k"), strings.TrimLeft(end, "k"))
		}
	}
}

func TestPastALimit(t *testing.T) {
	strict, set := strictTable(t), []table.Mutation{tabletest.Set("f", "", 1, "")}
	for limit, row := range map[string]table.RowMutation{
		"4096":      {Key: make([]byte, 4097), Mutations: set},
		"99998":     {Key: []byte("r"), Mutations: slices.Repeat(set, 99_999)},
		"209715200": {Key: []byte("r"), Mutations: slices.Repeat([]table.Mutation{{Family: "f", Value: make([]byte, 1<<20)}}, 200)},
	} {
		err := strict.Apply(t.Context(), append(numbered("", 1), row))
		require.ErrorIs(t, err, table.ErrInvalid)
		require.ErrorContains(t, err, "limit of "+limit)
	}
	require.Empty(t, tabletest.Read(t, strict, tabletest.Everything()))
}

func TestRowLargerThanADefaultMessage(t *testing.T) {
	strict, value := strictTable(t), bytes.Repeat([]byte("v"), 5<<20)
	tabletest.Write(t, strict, "r", table.Mutation{Family: "f", Value: value})
	require.Equal(t, []string{"r f:@0=" + string(value)}, tabletest.Read(t, strict, tabletest.Everything()))
}
