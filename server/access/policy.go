package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/salar/salar/internal/tenant"
)

// Need is what a route asks of its callers. The zero value admits no one.
type Need struct {
	Right Right
	// AndRead marks a write whose answer shows stored data.
	AndRead bool
	// WholeServer marks a route that shows more than one tenant's affairs.
	WholeServer bool
	// Public marks a route that holds no data and is open to all.
	Public bool
}

// Settings describe who is let in.
type Settings struct {
	Tokens []Token
	// NoAuth lets a server without tokens listen anywhere and answer to any Host.
	NoAuth bool
	// ExternalURL, if set, is a further Host and origin that count as the server's own.
	ExternalURL *url.URL
	// Addresses are where the server listens.
	Addresses []netip.Addr
}

// Policy is a checked, immutable form of Settings.
type Policy struct {
	tokens       map[digest]*Token
	localOnly    bool
	externalHost string
	origins      *http.CrossOriginProtection
}

// NewPolicy refuses settings that are malformed or would leave the server open by accident.
func NewPolicy(s Settings) (*Policy, error) {
	tokens, err := indexTokens(s.Tokens)
	if err != nil {
		return nil, err
	}
	p := &Policy{tokens: tokens, localOnly: len(tokens) == 0 && !s.NoAuth, origins: http.NewCrossOriginProtection()}
	if p.localOnly && slices.ContainsFunc(s.Addresses, func(a netip.Addr) bool { return !a.IsLoopback() }) {
		return nil, errors.New("without tokens Salar listens only on loopback: add one to the configuration (see `salar token`), " +
			"or pass --no-auth to let in everyone who can reach it")
	}
	if u := s.ExternalURL; u != nil {
		p.externalHost = u.Hostname()
		if err := p.origins.AddTrustedOrigin(u.Scheme + "://" + u.Host); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// HasTokens reports whether callers need a token.
func (p *Policy) HasTokens() bool { return len(p.tokens) > 0 }

// Refusal is the reason that a request was turned away. It never holds a secret.
type Refusal struct {
	// Status is an HTTP status code.
	Status int
	// Reason is fit for a metric's label.
	Reason  string
	Message string
}

func refuse(status int, reason, format string, args ...any) *Refusal {
	return &Refusal{Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Headers gives the values of a request's header or gRPC metadata key, named in canonical form.
type Headers func(name string) []string

func (h Headers) first(name string) string {
	if values := h(name); len(values) > 0 {
		return values[0]
	}
	return ""
}

// tenantHeader is tenant.Header in canonical form.
const tenantHeader = "X-Scope-Orgid"

// Admit decides on a request, and adds its tenant to the context.
func (p *Policy) Admit(ctx context.Context, need Need, host string, headers Headers) (context.Context, *Refusal) {
	if p.localOnly && !p.isOwnHost(host) {
		return nil, refuse(http.StatusForbidden, "foreign_host",
			"without tokens Salar answers only to localhost, not %.200q: configure tokens, or pass --external-url or --no-auth", host)
	}
	if need.Public {
		return ctx, nil
	}
	if need.Right != Read && p.isCrossOrigin(host, headers) {
		return nil, refuse(http.StatusForbidden, "cross_origin", "another site's page may not write or administer")
	}
	allowed, refusal := p.authorize(need, headers)
	if refusal != nil {
		return nil, refusal
	}
	name, refusal := chooseTenant(allowed, headers(tenantHeader))
	if refusal != nil {
		return nil, refusal
	}
	if allowed == AllTenants {
		ctx = context.WithValue(ctx, wholeServerKey{}, true)
	}
	return tenant.NewContext(ctx, name), nil
}

type wholeServerKey struct{}

// SeesAllTenants reports whether the admitted caller could have named any tenant.
func SeesAllTenants(ctx context.Context) bool { return ctx.Value(wholeServerKey{}) != nil }

// isOwnHost defeats DNS rebinding, where a page's own name is made to resolve to loopback.
func (p *Policy) isOwnHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if strings.EqualFold(host, "localhost") || p.externalHost != "" && strings.EqualFold(host, p.externalHost) {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}

// isCrossOrigin applies with tokens too, since browsers remember basic-auth passwords. Every
// request is judged as a POST, because some administrative routes are costly GETs.
func (p *Policy) isCrossOrigin(host string, headers Headers) bool {
	origin, site := headers("Origin"), headers("Sec-Fetch-Site")
	if len(origin) == 0 && len(site) == 0 {
		return false
	}
	return p.origins.Check(&http.Request{
		Method: http.MethodPost, Host: host, URL: &url.URL{},
		Header: http.Header{"Origin": origin, "Sec-Fetch-Site": site},
	}) != nil
}

// authorize returns the tenant that the caller may act for, or AllTenants.
func (p *Policy) authorize(need Need, headers Headers) (string, *Refusal) {
	if need.Right == "" {
		return "", refuse(http.StatusNotImplemented, "unknown_route", "Salar does not implement this method")
	}
	if len(p.tokens) == 0 {
		return AllTenants, nil
	}
	secret := presentedSecret(headers)
	if secret == "" {
		return "", refuse(http.StatusUnauthorized, "no_token", "send a token as a bearer token, a basic-auth password or an Api-Key header")
	}
	token := p.tokens[sha256.Sum256([]byte(secret))]
	switch {
	case token == nil:
		return "", refuse(http.StatusUnauthorized, "wrong_token", "the token is not known")
	case !slices.Contains(token.Rights, need.Right):
		return "", refuse(http.StatusForbidden, "missing_right", "token %q lacks the %s right", token.Name, need.Right)
	case need.AndRead && !slices.Contains(token.Rights, Read):
		return "", refuse(http.StatusForbidden, "missing_right", "token %q lacks the %s right", token.Name, Read)
	case need.WholeServer && token.Tenant != AllTenants:
		return "", refuse(http.StatusForbidden, "wrong_tenant", "this concerns the whole server, so it needs a token whose tenant is %q", AllTenants)
	}
	return token.Tenant, nil
}

func presentedSecret(headers Headers) string {
	scheme, credentials, _ := strings.Cut(headers.first("Authorization"), " ")
	credentials = strings.TrimSpace(credentials)
	switch {
	case strings.EqualFold(scheme, "Bearer"):
		return credentials
	case strings.EqualFold(scheme, "Basic"):
		pair, err := base64.StdEncoding.DecodeString(credentials)
		if err != nil {
			return ""
		}
		_, password, _ := strings.Cut(string(pair), ":")
		return password
	}
	return cmp.Or(headers.first("Api-Key"), headers.first("X-License-Key"))
}

func chooseTenant(allowed string, named []string) (string, *Refusal) {
	var name string
	if len(named) > 0 {
		name = named[0]
	}
	switch {
	case len(named) > 1:
		// A proxy that adds the header must not be overruled by the client's own copy.
		return "", refuse(http.StatusBadRequest, "invalid_tenant", "send %s once", tenant.Header)
	case allowed == AllTenants:
		name = cmp.Or(name, tenant.Default)
		if err := tenant.Validate(name); err != nil {
			return "", refuse(http.StatusBadRequest, "invalid_tenant", "%v", err)
		}
		return name, nil
	case name != "" && name != allowed:
		return "", refuse(http.StatusForbidden, "wrong_tenant", "the token is not for tenant %.200q", name)
	}
	return allowed, nil
}
