package series

import (
	"errors"
	"slices"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// ErrHalfCopied refuses a store that a copy has begun to write.
var ErrHalfCopied = errors.New("the store is an unfinished copy: run salar copy again to finish it")

// Schemas describes every table that a store can have, starting with the meta table.
func Schemas() []table.Schema {
	chunks := table.Family{Name: chunkFamily, Compression: table.CompressFast}
	byDay := func(name string, families ...table.Family) table.Schema {
		return table.Schema{Name: name, Families: families, PartitionPrefix: rowkey.DayPrefixSize}
	}
	return []table.Schema{
		{Name: MetaTable, Families: []table.Family{{Name: metaFamily}}, PartitionPrefix: 1, Conditional: true},
		{Name: LogTable, Families: []table.Family{{Name: logFamily}}, PartitionPrefix: logPrefixSize, Log: true},
		{Name: BucketsTable, Families: []table.Family{{Name: metaFamily}}, PartitionPrefix: 1},
		byDay(CatalogTable, table.Family{Name: catalogFamily}),
		{Name: TotalsTable, Families: []table.Family{{Name: totalFamily}}, PartitionPrefix: 1},
		byDay(PacksTable, chunks),
		byDay(SamplesTable, chunks, table.Family{Name: exemplarFamily, LocalityGroup: "exemplars"}),
		byDay(FineRollupsTable, chunks),
		byDay(HourlyRollupsTable, chunks),
	}
}

func schemaOf(name string) table.Schema {
	all := Schemas()
	return all[slices.IndexFunc(all, func(s table.Schema) bool { return s.Name == name })]
}

// LayoutRow returns the change to the meta table that writes the row which a store reads first.
func LayoutRow(value []byte) table.RowMutation { return metaChange(metaKey(layoutRow), nil, value) }

// ParseLayout reads that row's value. It fails unless this release can open the store.
func ParseLayout(value []byte) (rowkey.Layout, error) {
	stored, err := parseLayout(value)
	if err != nil {
		return rowkey.Layout{}, err
	}
	layout := rowkey.Layout{Buckets: stored.Buckets, Promoted: stored.Promoted}
	return layout, layout.Validate()
}
