package bigtable_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/salar/salar/storage/bigtable"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

// hooks see the messages of a server. An error from either becomes the call's reply.
type hooks struct{ request, reply func(message any) error }

func (h hooks) options() []grpc.ServerOption {
	for _, hook := range []*func(any) error{&h.request, &h.reply} {
		if *hook == nil {
			*hook = func(any) error { return nil }
		}
	}
	return []grpc.ServerOption{
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if err := h.request(req); err != nil {
				return nil, err
			}
			reply, err := next(ctx, req)
			if err != nil {
				return nil, err
			}
			return reply, h.reply(reply)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return next(server, hookedStream{stream, h})
		}),
	}
}

type hookedStream struct {
	grpc.ServerStream
	hooks
}

func (s hookedStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	return s.request(m)
}

func (s hookedStream) SendMsg(m any) error {
	if err := s.reply(m); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(m)
}

func testSchema() table.Schema {
	return table.Schema{Name: "t", Families: []table.Family{{Name: "f"}, {Name: "one", GC: table.GCRule{MaxVersions: 1}}}}
}

// newTable returns a table on Google's emulator.
func newTable(t *testing.T, h hooks, opts bigtable.Options) *bigtable.Table {
	opts.Emulator = string(bigtabletest.Google(t, h.options()...))
	engine, err := bigtable.Open(t.Context(), bigtabletest.URL, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	created, err := engine.CreateTable(t.Context(), testSchema())
	require.NoError(t, err)
	return created.(*bigtable.Table)
}

// numbered returns rows of one cell, with their keys in order.
func numbered(prefix string, count int) (rows []table.RowMutation) {
	for i := range count {
		rows = append(rows, table.RowMutation{Key: fmt.Appendf(nil, "%s%06d", prefix, i), Mutations: []table.Mutation{tabletest.Set("f", "", 1, "v")}})
	}
	return rows
}
