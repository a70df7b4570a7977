// Package bigtabletest starts Bigtable servers in memory and on loopback, for tests.
package bigtabletest

import (
	"net"
	"testing"

	"cloud.google.com/go/bigtable/bttest"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/salar/salar/storage/bigtable"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tableserver"
	"github.com/salar/salar/storage/tablet"
)

// URL names an instance, which every test server has.
const URL = "bigtable://project/instance"

const (
	anyPort         = "127.0.0.1:0"
	maxMessageBytes = 256 << 20
)

// Server is the address of a server that runs until its test ends.
type Server string

// Starter starts an empty server. The options can add interceptors that watch or fail requests.
type Starter func(t testing.TB, opts ...grpc.ServerOption) Server

// Starters returns each kind of server by name.
func Starters() map[string]Starter {
	return map[string]Starter{"bttest": Google, "tableserver": Salar}
}

// Google starts Google's emulator.
func Google(t testing.TB, opts ...grpc.ServerOption) Server {
	server, err := bttest.NewServer(anyPort, append(opts, grpc.MaxRecvMsgSize(maxMessageBytes))...)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return Server(server.Addr)
}

// Salar starts Salar's own table server.
func Salar(t testing.TB, opts ...grpc.ServerOption) Server {
	engine, err := tablet.Open("store", tablet.Options{FS: vfs.NewMem(), Manual: true})
	require.NoError(t, err)
	server := grpc.NewServer(append(opts, grpc.MaxRecvMsgSize(maxMessageBytes), grpc.WaitForHandlers(true))...)
	tableserver.Register(server, engine, tableserver.Options{})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", anyPort)
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		require.NoError(t, engine.Close())
	})
	return Server(listener.Addr().String())
}

// Engine returns a new client of the server, which is closed when the test ends.
func (s Server) Engine(t testing.TB) table.Engine {
	engine, err := bigtable.Open(t.Context(), URL, bigtable.Options{Emulator: string(s)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = engine.Close() }) // The test may have closed it.
	return engine
}

// Variable returns the entry of a process's environment under which URL leads to the server.
func (s Server) Variable() string { return bigtable.EmulatorVariable + "=" + string(s) }

// Setenv makes URL lead to the server until the test ends, and returns it.
func (s Server) Setenv(t testing.TB) string {
	t.Setenv(bigtable.EmulatorVariable, string(s))
	return URL
}
