package bigtable_test

import (
	"testing"

	"github.com/salar/salar/storage/bigtable"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

func TestConformance(t *testing.T) {
	run := func(name string, start bigtabletest.Starter, traits ...tabletest.Trait) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tabletest.Run(t, func(t *testing.T) tabletest.Opener {
				opts := bigtable.Options{Emulator: string(start(t))}
				return func() (table.Engine, error) { return bigtable.Open(t.Context(), bigtabletest.URL, opts) }
			}, traits...)
		})
	}
	run("bttest", bigtabletest.Google, tabletest.LazyGC, tabletest.CarelessIncrements)
	run("tableserver", bigtabletest.Salar)
}
