package cassandra

import (
	"testing"

	"github.com/salar/salar/storage/cassandra/cassandratest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

func TestConformance(t *testing.T) {
	url, run := cassandratest.SharedURL(t), newID()
	for name, opts := range map[string]Options{"Default": {}, "TinyPartitions": {PartitionBytes: 64 << 10}} {
		t.Run(name, func(t *testing.T) {
			tabletest.Run(t, func(t *testing.T) tabletest.Opener {
				return func() (table.Engine, error) {
					e, err := Open(t.Context(), url, opts)
					return cassandratest.Namespace{Engine: e, Prefix: run + t.Name()}, err
				}
			}, tabletest.LazyGC)
		})
	}
}
