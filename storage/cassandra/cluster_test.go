package cassandra

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/cassandra/cassandratest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

// startCluster runs nodes for one test, and only along with the others that need Cassandra.
func startCluster(t *testing.T, opts cassandratest.Options) *cassandratest.Cluster {
	cassandratest.SharedURL(t)
	opts.Dir = t.TempDir()
	cluster, err := cassandratest.Start(t.Context(), opts)
	if errors.Is(err, cassandratest.ErrNotInstalled) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(cluster.Kill)
	return cluster
}

func TestThreeNodes(t *testing.T) {
	cluster := startCluster(t, cassandratest.Options{Nodes: 3})
	url := cluster.URL("salar")
	for option, want := range map[string]string{"replication=4": "only 3 nodes", "datacenter=moon": `"datacenter1"`} {
		_, err := Open(t.Context(), url+"?"+option, Options{})
		require.ErrorContains(t, err, want)
	}
	startTogether(t, url)

	opts := Options{PartitionBytes: smallPartition}
	plain, reader := twoNodes(t, url, table.Schema{}, opts)
	left, right := twoNodes(t, url, table.Schema{Conditional: true}, opts)
	var replication map[string]string
	require.NoError(t, plain.session.cql.Query("SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'salar'").Scan(&replication))
	require.Equal(t, "3", replication["datacenter1"])

	var counter increment
	written, writer := 0, plain.AtEpoch(1)
	work := func(midway func()) {
		var group errgroup.Group
		for _, node := range []*Table{left, right} {
			group.Go(func() (err error) {
				for i := 0; i < 15 && err == nil; i++ {
					err = counter.once(t.Context(), node)
				}
				return err
			})
		}
		for i := range 15 {
			if i == 2 {
				group.Go(func() error { midway(); return nil })
			}
			require.NoError(t, writer.Apply(t.Context(), rows(written, written+5, value(2000))))
			written += 5
			require.Len(t, keysOf(t, reader, tabletest.Everything()), written)
		}
		require.NoError(t, group.Wait())
		counter.check(t, left)
	}
	work(cluster.Nodes[0].Kill)

	// Without a quorum nothing is answered.
	cluster.Nodes[1].Kill()
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	defer cancel()
	require.ErrorIs(t, reader.Scan(ctx, tabletest.Everything(), nil), table.ErrUnavailable)

	// After a crash of all three, a quorum with the node that missed the most has every write.
	cluster.Kill()
	require.NoError(t, cluster.Restart(t.Context()))
	work(cluster.Nodes[2].Kill)
}

// startTogether has three processes create the keyspace and one table at once.
func startTogether(t *testing.T, url string) {
	var group errgroup.Group
	var creators atomic.Int32
	for range 3 {
		group.Go(func() error {
			e, err := Open(t.Context(), url, Options{})
			if err != nil {
				return err
			}
			defer e.Close()
			if _, err = e.CreateTable(t.Context(), table.Schema{Name: "first"}); err == nil {
				creators.Add(1)
			} else if errors.Is(err, table.ErrExists) {
				_, err = e.OpenTable(t.Context(), "first")
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.EqualValues(t, 1, creators.Load())
}

// selfSigned writes a key and its certificate into one file, for a server and a client alike.
func selfSigned(t *testing.T, address string) (keyAndCertificate, certificate string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(address)}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "test"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	public, dir := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), t.TempDir()
	keyAndCertificate, certificate = filepath.Join(dir, "key.pem"), filepath.Join(dir, "certificate.pem")
	require.NoError(t, os.WriteFile(keyAndCertificate, slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), public), 0o600))
	require.NoError(t, os.WriteFile(certificate, public, 0o600))
	return keyAndCertificate, certificate
}

func TestTLSAndPassword(t *testing.T) {
	network := cassandratest.RandomNetwork()
	address := network + ".1"
	key, certificate := selfSigned(t, address)
	_, stranger := selfSigned(t, address)
	startCluster(t, cassandratest.Options{Network: network, Config: fmt.Sprintf(`authenticator: PasswordAuthenticator
client_encryption_options:
  enabled: true
  optional: false
  require_client_auth: true
  ssl_context_factory: {class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}
  keystore: %s
  truststore: %s`, key, certificate)})

	url := func(credentials, options string) string {
		return "cassandra://" + credentials + address + "/salar?" + options
	}
	const superuser = "cassandra:cassandra@"
	client := "&tls_cert=" + certificate + "&tls_key=" + key
	good := url(superuser, "tls_ca="+certificate+client)
	// Cassandra creates its first user shortly after it starts.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		e, err := Open(t.Context(), good, Options{})
		require.NoError(c, err)
		require.NoError(c, e.Close())
	}, time.Minute, 200*time.Millisecond)
	a, b := twoNodes(t, good, table.Schema{}, Options{})
	tabletest.Write(t, a, "r", value(1))
	require.Equal(t, []string{"r"}, keysOf(t, b, tabletest.Everything()))

	for bad, want := range map[string]string{
		url("cassandra:secret@", "tls_ca="+certificate+client):             "password are incorrect",
		url("", "tls_ca="+certificate+client):                              "authentication required",
		url(superuser, "tls_ca="+stranger+client):                          "unknown authority",
		url(superuser, "tls_server_name=other&tls_ca="+certificate+client): "certificate is not valid",
		url(superuser, "tls_ca="+certificate):                              "connecting to Cassandra",
		url(superuser, ""):                                                 "connecting to Cassandra",
	} {
		_, err := Open(t.Context(), bad, Options{})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
	}
}
