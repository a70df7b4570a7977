package rig

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// Client makes HTTP requests to one server.
type Client struct {
	URL string
	// Header goes with every request: a token, or a tenant.
	Header http.Header
}

// StatusError is a reply other than 2xx.
type StatusError struct {
	Code int
	Body string
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %.500s", e.Code, e.Body) }

// Do makes a request and returns the body of the reply. One other than 2xx is a *StatusError.
func (c Client) Do(ctx context.Context, method, path string, header http.Header, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.Header)
	maps.Copy(request.Header, header)
	// A kept connection would outlive a server that is killed and started again.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = &StatusError{Code: response.StatusCode, Body: string(reply)}
	}
	return reply, err
}

// Send compresses and posts a marshalled remote-write request.
func (c Client) Send(ctx context.Context, version RemoteWrite, message []byte) error {
	_, err := c.Do(ctx, http.MethodPost, RemoteWritePath, version.Header(), bytes.NewReader(version.Compress(nil, message)))
	return err
}
