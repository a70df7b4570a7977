package tenant_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
)

func TestContext(t *testing.T) {
	require.Equal(t, tenant.Default, tenant.FromContext(context.Background()))
	require.Equal(t, "a", tenant.FromContext(tenant.NewContext(context.Background(), "a")))
}

func TestValidate(t *testing.T) {
	require.NoError(t, tenant.Validate("Team-1.(eu)"))
	for _, bad := range []string{"", "..", "a/b", "a|b", "a b", "é", strings.Repeat("a", 151)} {
		require.Error(t, tenant.Validate(bad), bad)
	}
}
