package regexpsize_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/regexpsize"
)

func TestQueriesAreChargedForWhatTheyCompileTo(t *testing.T) {
	for _, tc := range []struct {
		query string
		fits  bool
	}{
		{`m{ip=~"(\\d{1,3}\\.){3}\\d{1,3}", name!~"\\pL+"}`, true},
		{`m{pod=~"` + strings.Repeat("web-[0-9a-f]{10}|", 15_000) + `x"}`, true},
		{`m{a=~"(", b=~"x{1001}"}`, true},
		{`m{a="` + strings.Repeat("x{1000}", 600) + `", b=~"x"}`, true},
		{`m{a=~"` + strings.Repeat("x{1000}", 600) + `"}`, false},
		{`m{a=~"` + strings.Repeat(`x\x7b1000}`, 600) + `"}`, false},
		{`m{a!~ # why` + "\n`((" + strings.Repeat("x", 600) + "){10}){0,100}`}", false},
		{strings.Repeat(`m{a=~'x{1000}'} or `, 600) + "m", false},
		{`m{a=~"` + strings.Repeat(`\\pL`, 4000) + `"}`, false},
	} {
		err := new(regexpsize.Budget).ChargeQuery(tc.query)
		if tc.fits {
			require.NoError(t, err, "%.60s", tc.query)
		} else {
			require.ErrorContains(t, err, "limit on regular expressions", "%.60s", tc.query)
		}
	}
}
