package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials"
)

// certify makes a self-signed certificate, and returns it also as PEM, alone and with its key.
func certify(t *testing.T, name string) (cert tls.Certificate, public, private string) {
	t.Helper()
	publicKey, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = name
	der, err := x509.CreateCertificate(rand.Reader, template, template, publicKey, key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	public = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	private = public + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, public, private
}

func TestBothListenersCheckClientCertificates(t *testing.T) {
	_, serverPEM, serverKey := certify(t, "salar")
	sender, senderPEM, _ := certify(t, "sender")
	other, otherPEM, _ := certify(t, "other")
	forged, _, _ := certify(t, "sender")
	allow := func(name string) string {
		return "tls_server_config: {cert_file: server.pem, key_file: server.pem, client_ca_file: clients.pem, " +
			"client_auth_type: RequireAndVerifyClientCert, client_allowed_sans: [" + name + "]}"
	}
	f := prepare(t, allow("sender"))
	f.writeFile("server.pem", serverKey)
	f.writeFile("clients.pem", senderPEM+otherPEM)
	f.start()

	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(serverPEM)))
	expect := func(admitted bool, certs ...tls.Certificate) {
		t.Helper()
		settings := &tls.Config{RootCAs: roots, Certificates: certs}
		client := http.Client{Transport: &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true}}
		response, err := client.Get("https://" + f.HTTPAddr() + "/-/ready")
		if err == nil {
			require.NoError(t, response.Body.Close())
		}
		require.Equal(t, admitted, err == nil, "HTTP: %v", err)
		err = f.exportOver(f.dial(credentials.NewTLS(settings)), delta(0, 1, 1))
		require.Equal(t, admitted, err == nil, "gRPC: %v", err)
	}
	expect(true, sender)
	expect(false)
	expect(false, other)
	expect(false, forged)
	require.Error(t, f.exportOver(f.dial(nil), delta(0, 1, 1)), "plain text")

	f.configure(allow("other"))
	require.NoError(t, f.Reload())
	expect(true, other)
	expect(false, sender)

	f.configure("")
	require.ErrorContains(t, f.Reload(), "needs a restart")
}
