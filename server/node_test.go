package server

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
)

// newEngine returns the configuration of a node on a new engine.
func newEngine(t *testing.T) string {
	return fmt.Sprintf("engine: %s\nbuckets: 16\n", bigtabletest.Salar(t).Setenv(t))
}

// startNodes returns once the buckets are evenly spread. Files are names and contents.
func startNodes(t *testing.T, count int, yaml string, files ...string) (nodes []*fixture) {
	for range count {
		f := prepare(t, yaml)
		for pair := range slices.Chunk(files, 2) {
			f.writeFile(pair[0], pair[1])
		}
		nodes = append(nodes, f.start())
	}
	awaitBalance(nodes...)
	return nodes
}

func awaitBalance(nodes ...*fixture) {
	nodes[0].eventually("the buckets are evenly spread", func() bool {
		held := 0
		for _, f := range nodes {
			share := f.store.Held().Len()
			if held += share; share < 16/len(nodes) {
				return false
			}
		}
		return held == 16
	})
}

func TestANodeNeedsNoFolderAndExplainsWhatItLacks(t *testing.T) {
	yaml := newEngine(t)
	f := start(t, yaml)
	f.write(timeSeries("m", past(), 1, 2))
	f.expect(f.get("/-/ready"), http.StatusOK, "ready")
	f.expect(f.get("/metrics"), http.StatusOK, "salar_cluster_buckets_held 16")
	f.expect(f.do(http.MethodPost, "/api/v1/admin/backup", nil), http.StatusNotImplemented, "salar copy")
	f.expect(f.get("/api/v1/status/tablets"), http.StatusNotImplemented, "status/cluster")
	f.expect(f.get("/api/v1/status/tablets/history"), http.StatusNotImplemented, "status/cluster")
	refusal := status.Convert(f.call(f.dial(nil), "/google.bigtable.v2.Bigtable/ReadRows"))
	require.Equal(t, []any{codes.Unimplemented, noTables}, []any{refusal.Code(), refusal.Message()})

	var seen cluster.Status
	f.data(f.get("/api/v1/status/cluster"), &seen)
	require.Len(t, seen.Nodes, 1)
	require.Equal(t, f.GRPCAddr(), seen.Nodes[0].Address)
	require.Len(t, seen.Nodes[0].Buckets, 16)

	f.configure("retention_size: 1GB")
	require.ErrorContains(t, f.Reload(), "retention_size needs the embedded engine")
	f.stop()
	require.NoDirExists(t, filepath.Join(f.dir, "data"))
	require.Equal(t, "1 2", start(t, yaml).values("m[1h]", minute(past(), 5)))

	alone := start(t, "")
	alone.expect(alone.get("/api/v1/status/cluster"), http.StatusNotImplemented, "--engine")
}

func TestNodesNeedNoTokenOrCertificateOfTheUsers(t *testing.T) {
	_, serverPEM, serverKey := certify(t, "salar")
	sender, senderPEM, _ := certify(t, "sender")
	var keys keyring
	token := keys.add(t, "default", access.Write)
	nodes := startNodes(t, 2, newEngine(t)+keys.yaml+"tls_server_config: {cert_file: server.pem, key_file: server.pem, "+
		"client_ca_file: clients.pem, client_auth_type: RequireAndVerifyClientCert}", "server.pem", serverKey, "clients.pem", senderPEM)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(serverPEM)))
	for _, f := range nodes {
		conn := f.dial(credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{sender}}))
		require.NoError(t, f.exportOver(conn, delta(0, 1, 1), "Authorization", "Bearer "+token))
		require.Equal(t, codes.Unimplemented, status.Code(f.call(conn, "/salar.cluster.Write/Write", "Authorization", "Bearer "+token)))
		require.Error(t, f.exportOver(f.dial(credentials.NewTLS(&tls.Config{RootCAs: roots})), delta(0, 1, 1), "Authorization", "Bearer "+token))
	}
	require.NoError(t, nodes[0].node.Flush(t.Context()))
	nodes[0].eventually("they reach each other", func() bool {
		return !slices.ContainsFunc(nodes[0].node.Status().Nodes, func(n cluster.NodeStatus) bool { return !n.Reachable })
	})
}
