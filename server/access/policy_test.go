package access

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
)

func mustToken(t testing.TB, tenantName string, rights ...Right) (string, Token) {
	t.Helper()
	secret, token, err := NewToken("test", tenantName, rights)
	require.NoError(t, err)
	return secret, token
}

func mustPolicy(t testing.TB, s Settings) *Policy {
	t.Helper()
	p, err := NewPolicy(s)
	require.NoError(t, err)
	return p
}

// decide returns the tenant of an admitted request, or the reason for its refusal.
func decide(t *testing.T, p *Policy, need Need, host string, pairs ...string) string {
	t.Helper()
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	ctx, refusal := p.Admit(t.Context(), need, host, func(name string) []string { return header[name] })
	if refusal != nil {
		require.NotContains(t, refusal.Message, "salar_")
		return refusal.Reason
	}
	return tenant.FromContext(ctx)
}

func TestTokenArrivesInAnyForm(t *testing.T) {
	secret, token := mustToken(t, "acme", Write)
	p := mustPolicy(t, Settings{Tokens: []Token{token}})
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, c := range []struct{ header, value, want string }{
		{"Authorization", "Bearer " + secret, "acme"},
		{"Authorization", "bearer  " + secret, "acme"},
		{"Authorization", basic("anyone:" + secret), "acme"},
		{"Api-Key", secret, "acme"},
		{"X-License-Key", secret, "acme"},
		{"Authorization", "Bearer " + token.SHA256, "wrong_token"},
		{"Authorization", "Bearer " + secret + "x", "wrong_token"},
		{"Authorization", "Bearer ", "no_token"},
		{"Authorization", secret, "no_token"},
		{"Authorization", basic(secret), "no_token"},
		{"Authorization", "Basic !", "no_token"},
	} {
		require.Equal(t, c.want, decide(t, p, Need{Right: Write}, "example.com", c.header, c.value), "%s: %s", c.header, c.value)
	}
}

func TestTenantOfARequest(t *testing.T) {
	own, ownToken := mustToken(t, "acme", Read)
	plain, plainToken := mustToken(t, "", Read)
	all, allToken := mustToken(t, AllTenants, Read)
	p := mustPolicy(t, Settings{Tokens: []Token{ownToken, plainToken, allToken}})
	for _, c := range []struct {
		secret string
		named  []string
		want   string
	}{
		{own, nil, "acme"},
		{own, []string{"acme"}, "acme"},
		{own, []string{"other"}, "wrong_tenant"},
		{own, []string{"*"}, "wrong_tenant"},
		{plain, nil, "default"},
		{plain, []string{"acme"}, "wrong_tenant"},
		{all, nil, "default"},
		{all, []string{"other"}, "other"},
		{all, []string{"a|b"}, "invalid_tenant"},
		{all, []string{"a", "b"}, "invalid_tenant"},
	} {
		pairs := []string{"Api-Key", c.secret}
		for _, name := range c.named {
			pairs = append(pairs, tenant.Header, name)
		}
		require.Equal(t, c.want, decide(t, p, Need{Right: Read}, "localhost", pairs...), c.named)
	}
}

func TestLoopbackRule(t *testing.T) {
	_, token := mustToken(t, "", Read)
	loopback := netip.MustParseAddr("127.0.0.1")
	for _, exposed := range []netip.Addr{{}, netip.IPv4Unspecified(), netip.IPv6Unspecified(), netip.MustParseAddr("192.0.2.1")} {
		addresses := []netip.Addr{loopback, exposed}
		_, err := NewPolicy(Settings{Addresses: addresses})
		require.ErrorContains(t, err, "only on loopback")
		mustPolicy(t, Settings{Addresses: addresses, NoAuth: true})
		mustPolicy(t, Settings{Addresses: addresses, Tokens: []Token{token}})
	}
	mustPolicy(t, Settings{Addresses: []netip.Addr{loopback, netip.IPv6Loopback(), netip.MustParseAddr("::ffff:127.0.0.1")}})
}

func TestHostRule(t *testing.T) {
	local := mustPolicy(t, Settings{ExternalURL: &url.URL{Scheme: "https", Host: "metrics.example.com"}})
	open := mustPolicy(t, Settings{NoAuth: true})
	for _, host := range []string{"localhost", "LOCALHOST:9470", "127.0.0.1:9470", "[::1]:9470", "[::1]", "metrics.example.com:443"} {
		require.Equal(t, "default", decide(t, local, Need{Right: Read}, host), host)
	}
	for _, host := range []string{"", "example.com", "localhost.example.com", "127.0.0.1.example.com:9470", "192.0.2.1"} {
		require.Equal(t, "foreign_host", decide(t, local, Need{Right: Read}, host), host)
		require.Equal(t, "default", decide(t, open, Need{Right: Read}, host), host)
	}
}

func TestCrossOriginRuleAlwaysHolds(t *testing.T) {
	secret, token := mustToken(t, "", Write, Read, Admin)
	external := &url.URL{Scheme: "https", Host: "metrics.example.com", Path: "/salar"}
	for _, s := range []Settings{{}, {NoAuth: true}, {Tokens: []Token{token}}} {
		s.ExternalURL = external
		p := mustPolicy(t, s)
		for _, c := range []struct{ header, value, want string }{
			{"Origin", "http://localhost:9470", "default"},
			{"Origin", "https://metrics.example.com", "default"},
			{"Sec-Fetch-Site", "same-origin", "default"},
			{"Origin", "http://localhost:3000", "cross_origin"},
			{"Origin", "null", "cross_origin"},
			{"Sec-Fetch-Site", "same-site", "cross_origin"},
			{"Sec-Fetch-Site", "cross-site", "cross_origin"},
		} {
			for right, want := range map[Right]string{Write: c.want, Admin: c.want, Read: "default"} {
				require.Equal(t, want, decide(t, p, Need{Right: right}, "localhost:9470", c.header, c.value, "Api-Key", secret), "%s %v", right, c)
			}
		}
	}
}

func TestNoAuthLeavesTokensInForce(t *testing.T) {
	_, token := mustToken(t, "", Read)
	require.Equal(t, "no_token", decide(t, mustPolicy(t, Settings{NoAuth: true, Tokens: []Token{token}}), Need{Right: Read}, "localhost"))
}

func TestRouteWithoutANeedAdmitsNoOne(t *testing.T) {
	require.Equal(t, "unknown_route", decide(t, mustPolicy(t, Settings{}), Need{}, "localhost"))
}

func TestBadTokensAreRefused(t *testing.T) {
	secret, good := mustToken(t, "", Read)
	for want, spoil := range map[string]func(*Token){
		"needs a name":         func(t *Token) { t.Name = "" },
		"not the token itself": func(t *Token) { t.SHA256 = secret },
		"empty token":          func(t *Token) { t.SHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855" },
		`not []`:               func(t *Token) { t.Rights = nil },
		`not ["root"]`:         func(t *Token) { t.Rights = []Right{"root"} },
		"invalid tenant":       func(t *Token) { t.Tenant = "a/b" },
		"same hash":            func(t *Token) { t.SHA256 = strings.ToUpper(t.SHA256) },
	} {
		bad := good
		spoil(&bad)
		_, err := NewPolicy(Settings{Tokens: []Token{good, bad}})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), secret)
	}
}

func BenchmarkAdmit(b *testing.B) {
	secret, token := mustToken(b, "acme", Write)
	p := mustPolicy(b, Settings{Tokens: []Token{token}})
	header := http.Header{"Authorization": {"Bearer " + secret}}
	b.ReportAllocs()
	for b.Loop() {
		if _, refusal := p.Admit(b.Context(), Need{Right: Write}, "localhost", func(name string) []string { return header[name] }); refusal != nil {
			b.Fatal(refusal.Message)
		}
	}
}
