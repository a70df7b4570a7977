// Package loopback connects Google's Bigtable client to a server on this machine, for tests and
// benchmarks. The client is handed its connection and has its telemetry off, so it dials nothing else.
package loopback

import (
	"context"
	"errors"

	"cloud.google.com/go/bigtable"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Clients share one connection. As with BIGTABLE_EMULATOR_HOST, it has gRPC's default limits.
type Clients struct {
	Conn  *grpc.ClientConn
	Data  *bigtable.Client
	Admin *bigtable.AdminClient
}

// Dial returns clients of one instance. Closing Conn closes them all.
func Dial(ctx context.Context, addr, project, instance string, opts ...grpc.DialOption) (*Clients, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		return nil, err
	}
	c := &Clients{Conn: conn}
	config := bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}, DisableDirectAccess: true, DisableSession: true}
	if c.Data, err = bigtable.NewClientWithConfig(ctx, project, instance, config, option.WithGRPCConn(conn)); err == nil {
		c.Admin, err = bigtable.NewAdminClient(ctx, project, instance, option.WithGRPCConn(conn))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return c, nil
}
