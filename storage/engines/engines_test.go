package engines_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/engines"
	"github.com/salar/salar/storage/table"
)

func TestOpen(t *testing.T) {
	url := bigtabletest.Google(t).Setenv(t)
	engine, err := engines.Open(t.Context(), url, engines.Options{})
	require.NoError(t, err)
	_, err = engine.OpenTable(t.Context(), "t")
	require.ErrorIs(t, err, table.ErrNotFound)
	require.NoError(t, engine.Close())

	for bad, want := range map[string]string{
		"":                              "bigtable://PROJECT/INSTANCE or cassandra://",
		"mysql://me:secret@host/db":     "bigtable://PROJECT/INSTANCE or cassandra://",
		"bigtable://project":            "has the form",
		"bigtable://me:secret@p/i":      "has the form",
		"bigtable://p/i/table":          "has the form",
		"bigtable://p/i?key=secret":     `no parameter "key"`,
		"bigtable://p/i?prefix=":        "the prefix",
		"bigtable://p/i?prefix=a/b":     "the prefix",
		"bigtable://p/i?app_profile=%z": "invalid URL escape",
	} {
		engine, err := engines.Open(t.Context(), bad, engines.Options{})
		require.ErrorContains(t, err, want, bad)
		require.NotContains(t, err.Error(), "secret")
		require.Nil(t, engine)
	}
}
