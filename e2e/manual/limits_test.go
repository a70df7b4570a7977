package manual

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// documentedLimit returns a limit's default, in bytes if it is a size.
func documentedLimit(t *testing.T, key string) int {
	cells := findAll("(?m)^\\| `"+key+"` \\| ([^|]+) \\|", readPage(t, repository+"/docs/configuration.md").text)
	require.Len(t, cells, 1, key)
	digits, unit, _ := strings.Cut(strings.ReplaceAll(cells[0], ",", ""), " ")
	number, err := strconv.Atoi(digits)
	require.NoError(t, err)
	return number << map[string]int{"KiB": 10, "MiB": 20}[unit]
}

func TestLimitsOnARequestAreTheDocumentedOnes(t *testing.T) {
	s := harness.Salar(t, "")
	write := func(pairs ...string) error {
		return s.Send(t.Context(), rig.RemoteWrite1, harness.Encode(harness.Series{
			Labels: labels.FromStrings(append(pairs, "__name__", "m")...), Times: []int64{time.Now().UnixMilli()}, Values: []float64{1},
		}))
	}
	upload := func(size int) error {
		body := rig.RemoteWrite1.Compress(nil, []byte("{}"+strings.Repeat(" ", size-2)))
		header := http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {"snappy"}}
		_, err := s.Do(t.Context(), http.MethodPost, "/v1/metrics", header, bytes.NewReader(body))
		return err
	}
	query := func(text string, steps int) error {
		form := url.Values{"query": {text}, "start": {"0"}, "end": {strconv.Itoa(steps)}, "step": {"1"}}
		header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
		_, err := s.Do(t.Context(), http.MethodPost, "/api/v1/query_range", header, strings.NewReader(form.Encode()))
		return err
	}
	for key, try := range map[string]func(n int) error{
		"request_body": upload,
		"labels_per_series": func(n int) error {
			var pairs []string
			for i := range n - 1 {
				pairs = append(pairs, fmt.Sprint("l", i), "v")
			}
			return write(pairs...)
		},
		"label_name":    func(n int) error { return write(strings.Repeat("n", n), "v") },
		"label_value":   func(n int) error { return write("n", strings.Repeat("v", n)) },
		"query_text":    func(n int) error { return query("m"+strings.Repeat(" ", n-1), 1) },
		"query_nesting": func(n int) error { return query(strings.Repeat("(", n)+"m"+strings.Repeat(")", n), 1) },
		"query_steps":   func(n int) error { return query("m", n) },
	} {
		t.Run(key, func(t *testing.T) {
			limit := documentedLimit(t, key)
			require.NoError(t, try(limit))
			require.ErrorContains(t, try(limit+1), "limit")
		})
	}
}
