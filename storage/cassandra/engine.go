// Package cassandra is a table.Engine on Apache Cassandra.
//
// Cassandra orders rows only within a partition, so a table is cut into bounded partitions, and a
// directory for each first key byte lists them in order. A partition that grows too large, or
// gathers tombstones, is copied into new ones and deleted whole. docs/cassandra.md gives the layout.
package cassandra

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

// Options are what a URL cannot hold. The zero value is ready to use.
type Options struct {
	Logger     *slog.Logger
	Registerer prometheus.Registerer
	// PartitionBytes is the weight at which a partition is split. The default is 64 MiB.
	PartitionBytes int64
}

// Engine is a keyspace.
type Engine struct {
	session        *session
	clock          clock
	partitionBytes int64
	// tables holds a *Table for each name, so that all handles share one view of its directories.
	tables sync.Map
}

// Open connects to the keyspace that a URL names, and creates it and its tables if need be.
func Open(ctx context.Context, url string, opts Options) (*Engine, error) {
	at, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if err := prepareKeyspace(ctx, at, cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))); err != nil {
		return nil, err
	}
	cql, err := connect(at, at.keyspace)
	if err != nil {
		return nil, err
	}
	meter, err := traffic.NewMeter(opts.Registerer)
	if err != nil {
		cql.Close()
		return nil, err
	}
	e := &Engine{session: &session{cql: cql, meter: meter}, partitionBytes: cmp.Or(opts.PartitionBytes, 64<<20)}
	e.clock.now = wallClock
	return e, nil
}

// Close implements table.Engine.
func (e *Engine) Close() error {
	e.session.cql.Close()
	e.session.meter.Close()
	return nil
}

// CreateTable implements table.Engine. GC rules and aggregates fail with errors.ErrUnsupported.
func (e *Engine) CreateTable(ctx context.Context, schema table.Schema) (table.Table, error) {
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(schema.Families, func(f table.Family) bool { return !f.GC.IsZero() || f.Aggregate != table.NoAggregate }) {
		return nil, fmt.Errorf("GC rules and aggregates on Cassandra: %w", errors.ErrUnsupported)
	}
	definition, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	me := rand.Text()
	insert := statement{`INSERT INTO ` + schemasTable + ` (name, definition, creator) VALUES (?, ?, ?) IF NOT EXISTS`, []any{schema.Name, string(definition), me}}
	if _, err := e.session.swap(ctx, insert); err != nil {
		return nil, err
	}
	t, creator, err := e.load(ctx, schema.Name)
	if err == nil && creator != me {
		return nil, fmt.Errorf("table %.100q: %w", schema.Name, table.ErrExists)
	}
	return t, err
}

// OpenTable implements table.Engine.
func (e *Engine) OpenTable(ctx context.Context, name string) (table.Table, error) {
	t, _, err := e.load(ctx, name)
	return t, err
}

func (e *Engine) load(ctx context.Context, name string) (_ table.Table, creator string, err error) {
	var definition raw
	if name != "" {
		read := statement{`SELECT definition, creator FROM ` + schemasTable + ` WHERE name = ?`, []any{name}}
		err = e.session.query(ctx, gocql.Quorum, read, func(iter *gocql.Iter) int {
			iter.Scan(&definition, &creator)
			return len(definition)
		})
	}
	if err != nil {
		return nil, "", err
	}
	if definition == nil {
		return nil, "", fmt.Errorf("table %.100q: %w", name, table.ErrNotFound)
	}
	var schema table.Schema
	if err := json.Unmarshal(definition, &schema); err != nil {
		return nil, "", fmt.Errorf("%w: the schema of table %.100q: %w", table.ErrCorrupt, name, err)
	}
	slices.SortFunc(schema.Families, func(a, b table.Family) int { return strings.Compare(a.Name, b.Name) })
	t, _ := e.tables.LoadOrStore(name, newTable(e, schema))
	return t.(*Table), creator, nil
}
