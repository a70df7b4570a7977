// Package bigtable is a table.Engine on Cloud Bigtable, or on anything that speaks its API.
//
// A table keeps its rows, families and versions as they are, and gains one family for the stamps
// that fence writers. The table admin API serves only to create a table and to read its schema.
package bigtable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	bt "cloud.google.com/go/bigtable"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

// EmulatorVariable names the environment variable that Google's clients take an emulator's address from.
const EmulatorVariable = "BIGTABLE_EMULATOR_HOST"

const (
	defaultPatience = 30 * time.Second
	// maxMessageBytes is the service's limit, which its client sets only when it dials the service.
	maxMessageBytes = 256 << 20
)

// Options configure an engine. The zero value is ready to use.
type Options struct {
	// Emulator is the address of a server to reach in plain text and without credentials. It
	// defaults to the value of EmulatorVariable.
	Emulator string
	// Patience is how long a request is retried, or a scan waits for its next row, before it fails
	// with table.ErrUnavailable.
	Patience   time.Duration
	Registerer prometheus.Registerer
}

// Engine is a table.Engine. Its tables are also table.Conditional, table.Fenced and table.Described.
type Engine struct {
	data     *bt.Client
	admin    *bt.AdminClient
	prefix   string
	patience time.Duration
	meter    *traffic.Meter
	// fencedWrites orders the writes that are made at one epoch.
	fencedWrites atomic.Uint64
}

// Open returns an engine on the instance that a bigtable:// URL names.
func Open(ctx context.Context, url string, opts Options) (*Engine, error) {
	at, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	e := &Engine{prefix: at.prefix, patience: cmp.Or(opts.Patience, defaultPatience)}
	if e.meter, err = traffic.NewMeter(opts.Registerer); err != nil {
		return nil, err
	}
	// The clients keep their context, to refresh credentials with.
	if err := e.connect(context.WithoutCancel(ctx), at, cmp.Or(opts.Emulator, os.Getenv(EmulatorVariable))); err != nil {
		return nil, errors.Join(fmt.Errorf("connecting to Bigtable: %w", err), e.Close())
	}
	return e, nil
}

func (e *Engine) connect(ctx context.Context, at location, emulator string) error {
	// Telemetry, direct access and sessions would each reach beyond the two Bigtable endpoints.
	config := bt.ClientConfig{AppProfile: at.appProfile, MetricsProvider: bt.NoopMetricsProvider{}, DisableDirectAccess: true, DisableSession: true}
	opts, err := dialEmulator(emulator)
	if err != nil {
		return err
	}
	if e.data, err = bt.NewClientWithConfig(ctx, at.project, at.instance, config, opts...); err != nil {
		return err
	}
	if opts, err = dialEmulator(emulator); err != nil {
		return err
	}
	e.admin, err = bt.NewAdminClient(ctx, at.project, at.instance, opts...)
	return err
}

// dialEmulator returns the options for one client, which closes the connection. The connection that
// the client would make by itself cannot receive a row of more than 4 MiB.
func dialEmulator(addr string) ([]option.ClientOption, error) {
	if addr == "" {
		return nil, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+addr[strings.LastIndex(addr, "/")+1:],
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	return []option.ClientOption{option.WithGRPCConn(conn)}, err
}

// CreateTable implements table.Engine. Aggregate families are refused with errors.ErrUnsupported,
// since a retry would add to them twice.
func (e *Engine) CreateTable(ctx context.Context, schema table.Schema) (table.Table, error) {
	conf, err := toTableConf(e.prefix+schema.Name, schema)
	if err != nil {
		return nil, err
	}
	err = e.callUntilDone(ctx, traffic.Admin, 0, func(ctx context.Context) error { return e.admin.CreateTableFromConf(ctx, conf) })
	if err != nil {
		return nil, fmt.Errorf("creating %s: %w", conf.TableID, err)
	}
	return e.OpenTable(ctx, schema.Name)
}

// OpenTable implements table.Engine.
func (e *Engine) OpenTable(ctx context.Context, name string) (table.Table, error) {
	id := e.prefix + name
	if !isTableID(id) {
		return nil, fmt.Errorf("table %.100q: %w", id, table.ErrNotFound)
	}
	var info *bt.TableInfo
	err := e.call(ctx, traffic.Admin, 0, func(ctx context.Context) (err error) {
		info, err = e.admin.TableInfo(ctx, id)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", id, err)
	}
	schema, ours := fromTableInfo(name, info)
	if !ours {
		return nil, fmt.Errorf("the Bigtable table %s was not made by Salar: choose another prefix in the URL", id)
	}
	return &Table{engine: e, remote: e.data.Open(id), schema: &schema}, nil
}

// Close implements table.Engine.
func (e *Engine) Close() (err error) {
	e.meter.Close()
	if e.data != nil {
		err = e.data.Close()
	}
	if e.admin != nil {
		err = errors.Join(err, e.admin.Close())
	}
	return err
}

// Table is a table of an Engine.
type Table struct {
	engine *Engine
	remote *bt.Table
	// schema has its families in order of name, and lacks that of the stamps.
	schema *table.Schema
	// epoch is zero if writes are not fenced.
	epoch uint32
}

// Schema implements table.Described. Bigtable keeps only the families and their GC rules.
func (t *Table) Schema() table.Schema { return *t.schema }

// Compact implements table.Table. It does nothing: Bigtable frees space in its own time.
func (t *Table) Compact(ctx context.Context) error { return ctx.Err() }

// Tablets implements table.Table. The client reports no sizes.
func (t *Table) Tablets(ctx context.Context) ([]table.Tablet, error) {
	var bounds []string
	err := t.engine.call(ctx, traffic.Read, 0, func(ctx context.Context) (err error) {
		bounds, err = t.remote.SampleRowKeys(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	tablets := make([]table.Tablet, len(bounds)+1)
	for i, bound := range bounds {
		tablets[i].Range.End, tablets[i+1].Range.Start = []byte(bound), []byte(bound)
	}
	return tablets, nil
}
