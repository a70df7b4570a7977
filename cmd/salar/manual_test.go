package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/server/config"
	"github.com/salar/salar/storage/cassandra"
)

// The manual's reference is its tables: a flag is described by a cell under a heading that starts
// with "Flag", and a key by one under "Key". The server's tests check endpoints against openapi.yaml.

// readManual returns the pages whose names match a pattern, one after the other.
func readManual(t *testing.T, pattern string) (text string) {
	pages, err := filepath.Glob("../../docs/" + pattern)
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range pages {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		text += string(content) + "\n"
	}
	return text
}

// countEntries counts the names in the columns of all tables whose heading has a prefix.
func countEntries(text, heading string) map[string]int {
	cells := func(row string) []string { return strings.Split(strings.ReplaceAll(row, `\|`, ""), "|") }
	counts := map[string]int{}
	for _, table := range regexp.MustCompile(`(?m)(^\|.*\n)+`).FindAllString(text, -1) {
		rows := strings.Split(strings.TrimSpace(table), "\n")
		column := slices.IndexFunc(cells(rows[0]), func(cell string) bool { return strings.HasPrefix(cell, " "+heading) })
		if column < 0 {
			continue
		}
		for _, row := range rows[2:] {
			for _, name := range regexp.MustCompile("`([\\w.-]+)[^`]*`").FindAllStringSubmatch(cells(row)[column], -1) {
				counts[name[1]]++
			}
		}
	}
	return counts
}

func TestEveryFlagIsDocumentedOnce(t *testing.T) {
	// Commands may share a flag, or give one name two meanings.
	type meaning struct{ name, help string }
	seen, want := map[meaning]bool{}, map[string]int{}
	for _, command := range newParser(t.Context(), streams{}).Model.Leaves(true) {
		for _, flag := range command.Flags {
			if m := (meaning{flag.Name, flag.Help}); !seen[m] {
				seen[m] = true
				want["--"+flag.Name]++
			}
		}
	}
	require.Equal(t, want, countEntries(readManual(t, "*.md"), "Flag"))
}

func TestVariablesFollowTheDocumentedRule(t *testing.T) {
	variables := []string{cassandra.UserVariable, cassandra.PasswordVariable}
	for _, command := range newParser(t.Context(), streams{}).Model.Leaves(true) {
		for _, flag := range command.Flags {
			require.Equal(t, []string{"SALAR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}, flag.Envs)
			variables = append(variables, flag.Envs...)
		}
	}
	for _, mentioned := range regexp.MustCompile(`SALAR_[A-Z_]+`).FindAllString(readManual(t, "*.md"), -1) {
		if !strings.HasPrefix(mentioned, "SALAR_TEST_") {
			assert.Contains(t, variables, mentioned)
		}
	}
}

func TestEveryKeyAndLimitIsDocumentedOnce(t *testing.T) {
	manual := readManual(t, "configuration.md")
	// These open a section. The keys within the last two are Prometheus's.
	own, borrowed := []string{"tokens", "limits", "otlp"}, []string{"tls_server_config", "rules"}
	want := map[string]int{}
	var visit func(reflect.Type)
	visit = func(section reflect.Type) {
		if section.Kind() == reflect.Slice {
			section = section.Elem()
		}
		if section.Kind() != reflect.Struct {
			return
		}
		for field := range section.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			if slices.Contains(slices.Concat(own, borrowed), key) {
				assert.Equal(t, 1, strings.Count(manual, "\n\n`"+key+"` "), key)
			} else {
				want[key]++
			}
			if !slices.Contains(borrowed, key) {
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[config.Config]())
	require.Equal(t, want, countEntries(manual, "Key"))
}
