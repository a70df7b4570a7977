// Package tableserver serves an engine's tables over the Cloud Bigtable v2 data API and table
// admin API. Each tenant has its own tables, and can read its own rows of the store's tables.
package tableserver

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/table"
)

// StoreInstance is the instance under which the store's own tables appear, read-only.
const StoreInstance = "projects/salar/instances/metrics"

// The limits of a request, which are Cloud Bigtable's unless they say otherwise.
const (
	maxMutations   = 100_000
	maxFilterBytes = 20_480
	maxFilterDepth = 20
	maxGCRuleBytes = 500
	// maxFilterCopies bounds how often nested interleaves can repeat one cell.
	maxFilterCopies = 1 << 16
	// maxTables applies to a tenant, since instances need no creating.
	maxTables = 1000
)

// Options configure the services. The zero value hides the store's tables.
type Options struct {
	// Visible reports whether a tenant may read a row of one of the store's own tables.
	Visible func(tenant, table string, row []byte) bool
	// Now is the clock for cells that ask for the server's time.
	Now func() time.Time
}

type server struct {
	engine table.Admin
	opts   Options
	// creating makes the count of a tenant's tables and the creation of one a single step.
	creating              sync.Mutex
	instanceName, tableID *regexp.Regexp
}

// Register adds both services to a gRPC server. The tenant of a call is tenant.FromContext.
// The engine's tables must implement table.Described and table.Conditional. Through an
// intake.Registrar, the calls keep within its memory.
func Register(registrar grpc.ServiceRegistrar, engine table.Admin, opts Options) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &server{
		engine: engine, opts: opts,
		instanceName: regexp.MustCompile(`^projects/[^/]{1,128}/instances/[^/]{1,128}$`),
		tableID:      regexp.MustCompile(`^\w[-.\w]{0,49}$`),
	}
	data := &dataServer{server: s}
	desc := btpb.Bigtable_ServiceDesc
	desc.Streams = slices.Clone(desc.Streams)
	bulk := slices.IndexFunc(desc.Streams, func(d grpc.StreamDesc) bool { return d.StreamName == "MutateRows" })
	desc.Streams[bulk].Handler = func(_ any, stream grpc.ServerStream) error { return toStatus(data.mutateRows(stream)) }
	registrar.RegisterService(&desc, data)
	adminpb.RegisterBigtableTableAdminServer(registrar, &adminServer{server: s})
}

// Owner takes the name under which an engine keeps a table, and returns the tenant that made it and
// its name in the API. For one of the store's own tables, ok is false.
func Owner(stored string) (tenant, name string, ok bool) { return strings.Cut(stored, "/") }

const tablesInfix = "/tables/"

// prefixOf returns what the stored names of an instance's tables start with.
func prefixOf(ctx context.Context, instance string) string {
	if instance == StoreInstance {
		return ""
	}
	return tenant.FromContext(ctx) + "/" + instance + tablesInfix
}

// engineTable is what the services need of a table.
type engineTable interface {
	table.Table
	table.Described
	table.Conditional
}

// opened is a table as one call sees it.
type opened struct {
	engineTable
	stored string
	// visible is nil for the tenant's own tables.
	visible func(row []byte) bool
}

// target is a request that names a table or a view of one.
type target interface {
	GetTableName() string
	GetAuthorizedViewName() string
}

func (s *server) openTarget(ctx context.Context, req target, write bool) (opened, error) {
	materialized, ok := req.(interface{ GetMaterializedViewName() string })
	if req.GetAuthorizedViewName() != "" || ok && materialized.GetMaterializedViewName() != "" {
		return opened{}, unimplemented("views")
	}
	return s.open(ctx, req.GetTableName(), write)
}

func (s *server) open(ctx context.Context, name string, write bool) (opened, error) {
	cut := strings.LastIndex(name, tablesInfix)
	if cut < 0 || strings.Count(name, "/") != 5 {
		return opened{}, table.Invalidf("table name %.200q: use projects/PROJECT/instances/INSTANCE/tables/TABLE", name)
	}
	instance, id := name[:cut], name[cut+len(tablesInfix):]
	o := opened{stored: prefixOf(ctx, instance) + id}
	notFound := func() error { return fmt.Errorf("table %.400q: %w", name, table.ErrNotFound) }
	if instance == StoreInstance {
		if write {
			return o, errReadOnly()
		} else if s.opts.Visible == nil {
			return o, notFound()
		}
		reader := tenant.FromContext(ctx)
		o.visible = func(row []byte) bool { return s.opts.Visible(reader, id, row) }
	}
	t, err := s.engine.OpenTable(ctx, o.stored)
	if errors.Is(err, table.ErrNotFound) {
		return o, notFound()
	} else if err != nil {
		return o, err
	}
	var ok bool
	if o.engineTable, ok = t.(engineTable); !ok {
		return o, unimplemented("tables on this engine")
	}
	return o, nil
}

func errReadOnly() error {
	return status.Errorf(codes.PermissionDenied, "%s holds Salar's own tables and is read-only: use another project or instance", StoreInstance)
}

func unimplemented(what string) error {
	return status.Errorf(codes.Unimplemented, "Salar does not support %s", what)
}

// toStatus gives an error the code that Cloud Bigtable would.
func toStatus(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	code := codes.Internal
	switch {
	case errors.Is(err, table.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, table.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, table.ErrExists):
		code = codes.AlreadyExists
	case errors.Is(err, table.ErrProtected):
		code = codes.FailedPrecondition
	case errors.Is(err, table.ErrCorrupt):
		code = codes.DataLoss
	case errors.Is(err, table.ErrUnavailable):
		code = codes.Unavailable
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		code = status.FromContextError(err).Code()
	}
	return status.Error(code, err.Error())
}
