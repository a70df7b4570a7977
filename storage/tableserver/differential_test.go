package tableserver_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/bttest"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
	"github.com/salar/salar/storage/tableserver"
	"github.com/salar/salar/storage/tableserver/loopback"
)

// TestAgreesWithEmulator sends the same random calls to Salar and to Google's emulator.
func TestAgreesWithEmulator(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			emulator, err := bttest.NewServer("127.0.0.1:0")
			require.NoError(t, err)
			defer emulator.Close()
			salar, google := serve(t), dial(t, emulator.Addr, "p", "i")
			createMixedTable(t, salar.Clients)
			createMixedTable(t, google)
			stored, err := salar.engine.OpenTable(t.Context(), "default/"+instance+"/tables/mixed")
			require.NoError(t, err)

			r, cells := random{tabletest.NewRandom(seed)}, 0
			for step := range 900 {
				call, description := r.call(t)
				want := call(google)
				require.Equal(t, want, call(salar.Clients), "step %d: %s", step, description)
				cells += len(want)
				if step%300 == 299 {
					require.NoError(t, stored.Compact(t.Context()))
				}
			}
			require.Greater(t, cells, 5000, "the answers were not mostly empty")
			require.Equal(t, read(t.Context(), t, google.Data.Open("mixed")), read(t.Context(), t, salar.Data.Open("mixed")))
		})
	}
}

func createMixedTable(t *testing.T, c *loopback.Clients) {
	families := map[string]bigtable.Family{"f": {}, "g": {}, "sum": aggregateOf(bigtable.SumAggregator{})}
	require.NoError(t, c.Admin.CreateTableFromConf(t.Context(), &bigtable.TableConf{TableID: "mixed", ColumnFamilies: families}))
	apart := metadata.AppendToOutgoingContext(t.Context(), tableserver.LocalityGroupKey, "apart")
	require.NoError(t, c.Admin.CreateColumnFamily(apart, "mixed", "fg"))
}

type random struct{ tabletest.Random }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r random) key() string                   { return string(r.Bytes(1, 3)) }
func (r random) text() string                  { return string(r.Bytes(0, 2)) }
func (r random) family() string                { return pick(r, "f", "g", "fg") }
func (r random) timestamp() bigtable.Timestamp { return bigtable.Timestamp(r.IntN(4) * 1000) }

func (r random) pattern() string {
	return pick(r, "", `\C*`, ".*") + pick(r, "a", `\x00`, `\xff`, `[\x00\x01]`, "a|", `\C`) + pick(r, "", `\C*`, `\C?`)
}

// call returns a call and what it is. The call returns what it learns.
func (r random) call(t *testing.T) (func(*loopback.Clients) []string, string) {
	key := r.key()
	switch kind := r.IntN(100); {
	case kind < 1:
		return func(c *loopback.Clients) []string {
			require.NoError(t, c.Admin.DropRowRange(t.Context(), "mixed", key))
			return nil
		}, "drop"
	case kind < 20:
		keys, mutations := []string{key, r.key() + "b", r.key() + "c"}, []*bigtable.Mutation{r.mutation(), r.mutation(), r.mutation()}
		return func(c *loopback.Clients) []string {
			errs, err := c.Data.Open("mixed").ApplyBulk(t.Context(), keys, mutations)
			require.NoError(t, err)
			require.Empty(t, errs)
			return nil
		}, "bulk"
	case kind < 35:
		predicate := r.filter(2)
		m := bigtable.NewCondMutation(predicate, r.mutation(), r.mutation())
		return func(c *loopback.Clients) []string {
			var matched bool
			require.NoError(t, c.Data.Open("mixed").Apply(t.Context(), key, m, bigtable.GetCondMutationResult(&matched)))
			return []string{fmt.Sprint(matched)}
		}, fmt.Sprintf("check %q for %q", key, predicate)
	case kind < 40:
		return r.readModifyWrite(t, key), "modify"
	default:
		return r.read(t)
	}
}

func (r random) mutation() *bigtable.Mutation {
	m := bigtable.NewMutation()
	for range 1 + r.IntN(8) {
		switch kind := r.IntN(60); {
		case kind < 1:
			m.DeleteRow()
		case kind < 3:
			m.DeleteCellsInFamily(r.family())
		case kind < 6:
			m.DeleteCellsInColumn(r.family(), r.text())
		case kind < 12:
			start := r.timestamp()
			m.DeleteTimestampRange(r.family(), r.text(), start, pick(r, 0, start+1000, start+2000))
		case kind < 18:
			m.AddIntToCell("sum", "", r.timestamp(), r.Int64N(100)-50)
		case kind < 20:
			m.MergeBytesToCell("sum", "", r.timestamp(), table.EncodeInt(r.Int64N(100)-50))
		default:
			m.Set(r.family(), r.text(), r.timestamp(), r.Bytes(0, 2))
		}
	}
	return m
}

// readModifyWrite works on cells in the future, so that neither server's clock shows.
func (r random) readModifyWrite(t *testing.T, key string) func(*loopback.Clients) []string {
	const future = 1 << 52 / 1000
	start, rules := set("f", "text", future, r.text()), bigtable.NewReadModifyWrite()
	start.Set("g", "number", future*1000, table.EncodeInt(r.Int64()))
	for range 1 + r.IntN(3) {
		rules.Increment("g", "number", r.Int64())
		rules.AppendValue("f", "text", r.Bytes(0, 2))
	}
	return func(c *loopback.Clients) []string {
		require.NoError(t, c.Data.Open("mixed").Apply(t.Context(), key, start))
		row, err := c.Data.Open("mixed").ApplyReadModifyWrite(t.Context(), key, rules)
		require.NoError(t, err)
		return describe(row)
	}
}

func (r random) read(t *testing.T) (func(*loopback.Clients) []string, string) {
	rows, filter := r.rowSet(), r.filter(3)
	// Copies of a cell come in no promised order, so they can differ only after all counting.
	transformed := r.IntN(4) == 0
	if transformed {
		label := bigtable.ChainFilters(r.filter(1), bigtable.LabelFilter("label"))
		filter = bigtable.ChainFilters(filter, bigtable.InterleaveFilters(label, bigtable.StripValueFilter()))
	}
	var opts []bigtable.ReadOption
	for _, opt := range []bigtable.ReadOption{bigtable.ReverseScan(), bigtable.LimitRows(1 + r.Int64N(5))} {
		if r.IntN(3) == 0 {
			opts = append(opts, opt)
		}
	}
	if r.IntN(8) > 0 {
		opts = append(opts, bigtable.RowFilter(filter))
	}
	return func(c *loopback.Clients) (all []string) {
		require.NoError(t, c.Data.Open("mixed").ReadRows(t.Context(), rows, func(row bigtable.Row) bool {
			cells := describe(row)
			if transformed {
				slices.Sort(cells)
			}
			all = append(all, cells...)
			return true
		}, opts...))
		return all
	}, fmt.Sprintf("read %q with %q", rows, filter)
}

func (r random) rowSet() bigtable.RowSet {
	var keys bigtable.RowList
	var ranges bigtable.RowRangeList
	for range 1 + r.IntN(4) {
		a, b := r.key(), r.key()
		between := pick(r, bigtable.NewClosedOpenRange, bigtable.NewOpenClosedRange, bigtable.NewOpenRange, bigtable.NewClosedRange)
		keys = append(keys, a, b)
		ranges = append(ranges, pick(r, between(min(a, b), max(a, b)+pick(r, "\x00", "a")), between("", a), bigtable.PrefixRange(a), bigtable.InfiniteRange(a)))
	}
	return pick[bigtable.RowSet](r, keys, ranges, ranges[0])
}

func (r random) filter(depth int) bigtable.Filter {
	if depth > 0 {
		sub := func() bigtable.Filter { return r.filter(depth - 1) }
		switch r.IntN(4) {
		case 0:
			return bigtable.ChainFilters(sub(), sub())
		case 1:
			return bigtable.InterleaveFilters(sub(), sub(), sub())
		case 2:
			return bigtable.ConditionFilter(sub(), pick(r, sub(), sub(), nil), pick(r, sub(), nil))
		}
	}
	// The order of families is unspecified, so a row's cells are counted within one.
	oneFamily := bigtable.FamilyFilter(regexp.QuoteMeta(r.family()))
	return pick(r,
		bigtable.PassAllFilter(), bigtable.BlockAllFilter(),
		bigtable.RowKeyFilter(r.pattern()), bigtable.ColumnFilter(r.pattern()), bigtable.ValueFilter(r.pattern()),
		bigtable.FamilyFilter(pick(r, "f", "f.*", "g|sum", "...")),
		bigtable.ColumnRangeFilter(r.family(), r.text(), r.text()),
		bigtable.ValueRangeFilter(pick(r, nil, r.Bytes(1, 2)), pick(r, nil, r.Bytes(1, 2))),
		bigtable.TimestampRangeFilterMicros(r.timestamp(), r.timestamp()),
		bigtable.LatestNFilter(1+r.IntN(2)),
		bigtable.ChainFilters(oneFamily, bigtable.CellsPerRowLimitFilter(1+r.IntN(3))),
		bigtable.ChainFilters(oneFamily, bigtable.CellsPerRowOffsetFilter(r.IntN(3))),
	)
}
