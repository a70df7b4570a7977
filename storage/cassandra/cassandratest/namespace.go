package cassandratest

import (
	"context"

	"github.com/salar/salar/storage/table"
)

// Namespace is the tables of an engine whose names start with a prefix. A new prefix gives a test
// empty storage far sooner than a new keyspace does.
type Namespace struct {
	table.Engine
	Prefix string
}

// CreateTable implements table.Engine.
func (n Namespace) CreateTable(ctx context.Context, schema table.Schema) (table.Table, error) {
	schema.Name = n.Prefix + schema.Name
	return n.Engine.CreateTable(ctx, schema)
}

// OpenTable implements table.Engine.
func (n Namespace) OpenTable(ctx context.Context, name string) (table.Table, error) {
	return n.Engine.OpenTable(ctx, n.Prefix+name)
}
