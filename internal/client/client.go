// Package client is how the command line talks to a running server.
package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/common/config"

	"github.com/salar/salar/internal/tenant"
)

// patience is how long a request is retried: enough for a server to restart or finish a flush.
const patience = time.Minute

// Flags name a server and the caller. Embed them in a command with `embed:""`.
type Flags struct {
	Server  string `default:"http://127.0.0.1:9470" env:"SALAR_SERVER" help:"Address of the server (default ${default})." placeholder:"URL"`
	Token   string `env:"SALAR_TOKEN" help:"Access token. The variable keeps it out of the process list." placeholder:"TOKEN"`
	Tenant  string `env:"SALAR_TENANT" help:"Tenant to act as. A token brings its own." placeholder:"NAME"`
	TLSCA   string `env:"SALAR_TLS_CA" help:"Certificate of the authority that signed the server's." name:"tls-ca" placeholder:"FILE"`
	TLSCert string `env:"SALAR_TLS_CERT" help:"Client certificate." name:"tls-cert" placeholder:"FILE"`
	TLSKey  string `env:"SALAR_TLS_KEY" help:"Key of the client certificate." name:"tls-key" placeholder:"FILE"`
}

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	base          *url.URL
	token, tenant string
	http          *http.Client
	// reached is set by the first reply. Until then a failure to connect is most likely a wrong
	// address and is reported at once; afterwards it is most likely a restart and is waited out.
	reached atomic.Bool
}

// Client checks the flags and returns a client for them.
func (f Flags) Client() (*Client, error) {
	base, err := url.Parse(f.Server)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--server must be a URL such as http://127.0.0.1:9470")
	}
	if f.Tenant != "" {
		if err := tenant.Validate(f.Tenant); err != nil {
			return nil, err
		}
	}
	// Redirects stay off: following one would turn a POST into a GET and drop its body.
	httpClient, err := config.NewClientFromConfig(config.HTTPClientConfig{
		TLSConfig:   config.TLSConfig{CAFile: f.TLSCA, CertFile: f.TLSCert, KeyFile: f.TLSKey},
		ProxyConfig: config.ProxyConfig{ProxyFromEnvironment: true},
	}, "salar")
	if err != nil {
		return nil, fmt.Errorf("setting up TLS: %w", err)
	}
	return &Client{base: base, token: strings.TrimSpace(f.Token), tenant: f.Tenant, http: httpClient}, nil
}

// Request is a request that is safe to repeat.
type Request struct {
	Method string
	// Path is joined to the server's URL, which may itself have a path.
	Path   string
	Query  url.Values
	Header http.Header
	Body   []byte
}

// Form returns a POST request that carries its parameters in the body, where length is no problem.
func Form(path string, params url.Values) Request {
	return Request{
		Method: http.MethodPost,
		Path:   path,
		Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
		Body:   []byte(params.Encode()),
	}
}

// Do sends the request, retrying while the server is overloaded or restarting. It returns a 2xx
// response, whose body the caller closes. Otherwise the error is a *StatusError, an
// *UnreachableError or the context's.
func (c *Client) Do(ctx context.Context, req Request) (*http.Response, error) {
	return backoff.Retry(ctx, func() (*http.Response, error) { return c.try(ctx, req) }, backoff.WithMaxElapsedTime(patience))
}

func (c *Client) try(ctx context.Context, req Request) (*http.Response, error) {
	httpReq, err := c.newRequest(ctx, req)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	resp, err := c.http.Do(httpReq)
	if err != nil {
		if ctx.Err() != nil {
			return nil, backoff.Permanent(ctx.Err())
		}
		err = &UnreachableError{Server: c.base.Redacted(), Err: errors.Unwrap(err)}
		if !c.reached.Load() {
			return nil, backoff.Permanent(err)
		}
		return nil, err
	}
	c.reached.Store(true)
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	refusal := readStatusError(resp, c.token != "")
	if !refusal.transient() {
		return nil, backoff.Permanent(refusal)
	}
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil && seconds > 0 {
		refusal.retryAfter = backoff.RetryAfter(seconds)
	}
	return nil, refusal
}

func (c *Client) newRequest(ctx context.Context, req Request) (*http.Request, error) {
	target := c.base.JoinPath(req.Path)
	target.RawQuery = req.Query.Encode()
	httpReq, err := http.NewRequestWithContext(ctx, req.Method, target.String(), bytes.NewReader(req.Body))
	if err != nil {
		return nil, err
	}
	if req.Header != nil {
		httpReq.Header = req.Header.Clone()
	}
	if c.token != "" {
		httpReq.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.tenant != "" {
		httpReq.Header.Set(tenant.Header, c.tenant)
	}
	return httpReq, nil
}
