package nrql

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series/seriestest"
)

// seed adds the queries of the scripts, each about the given metric.
func seed(f *testing.F, metric string) {
	paths, err := filepath.Glob("testdata/scripts/*")
	require.NoError(f, err)
	rename := strings.NewReplacer("(m)", "("+metric+")", "cpu", metric, "hits", "requests", "host", "instance")
	for _, path := range paths {
		script, err := os.ReadFile(path)
		require.NoError(f, err)
		for line := range strings.Lines(string(script)) {
			if Detect(line) {
				f.Add(rename.Replace(line))
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	seed(f, "m")
	f.Fuzz(func(t *testing.T, query string) {
		_, err := parse(query, 256)
		if err == nil {
			return
		}
		if syntax, ok := errors.AsType[*SyntaxError](err); ok {
			lines := strings.Split(query, "\n")
			require.NotEmpty(t, syntax.Expected)
			require.LessOrEqual(t, syntax.Column, len(lines[syntax.Line-1])+1)
			require.Positive(t, syntax.Column)
			return
		}
		requireRefusal(t, err)
	})
}

// FuzzQuery holds that any text gets either valid JSON or a refusal, and gives its memory back.
func FuzzQuery(f *testing.F) {
	seed(f, "load")
	store := seriestest.New(f)
	fleet(f, store, 2, 40)
	executor := scan.NewExecutor(scan.Options{QueryMemory: 16 << 20})
	e := NewEngine(scan.Local(store), executor, Options{Limits: promql.Limits{Steps: 1000, Timeout: time.Second}})
	f.Fuzz(func(t *testing.T, query string) {
		if _, err := ask(t.Context(), t, e, query); err != nil {
			requireRefusal(t, err)
		}
		require.Zero(t, executor.Reserved())
	})
}

func requireRefusal(t *testing.T, err error) {
	_, syntax := errors.AsType[*SyntaxError](err)
	_, invalid := errors.AsType[*InvalidError](err)
	_, limit := errors.AsType[*scan.LimitError](err)
	require.True(t, syntax || invalid || limit, "%#v", err)
}
