// Package tenant carries the tenant of a request from the front door to the handlers.
package tenant

import (
	"context"
	"fmt"
	"strings"
)

const (
	// Default is the tenant of a request that names none.
	Default = "default"
	// Header is the HTTP header and gRPC metadata key that names a tenant.
	Header = "X-Scope-OrgID"

	maxLength = 150
)

type contextKey struct{}

// NewContext returns a context that carries the tenant.
func NewContext(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, contextKey{}, name)
}

// FromContext returns the context's tenant, or Default.
func FromContext(ctx context.Context) string {
	if name, ok := ctx.Value(contextKey{}).(string); ok {
		return name
	}
	return Default
}

// Validate accepts the names that Mimir and Cortex accept, so that senders move over unchanged.
func Validate(name string) error {
	if name == "" || len(name) > maxLength || name == "." || name == ".." || strings.ContainsFunc(name, isForbidden) {
		return fmt.Errorf("invalid tenant %.200q: use 1 to %d letters, digits or any of !-_.*'()", name, maxLength)
	}
	return nil
}

func isForbidden(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("!-_.*'()", r)
}
