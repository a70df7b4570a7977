package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Call sends the request and decodes the `data` of the JSON reply into data, which may be nil.
// It returns the reply's warnings and infos.
func (c *Client) Call(ctx context.Context, req Request, data any) (notes []string, err error) {
	resp, err := c.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return nil, nil
	}
	envelope := struct {
		Status          string
		Data            any
		Warnings, Infos []string
	}{Data: data}
	if err := json.NewDecoder(resp.Body).Decode(&envelope); err != nil {
		return nil, fmt.Errorf("reading the reply of %s: %w", c.base.Redacted(), err)
	}
	if envelope.Status != "success" {
		return nil, fmt.Errorf("%s does not answer as Salar does; check --server", c.base.Redacted())
	}
	return append(envelope.Warnings, envelope.Infos...), nil
}
