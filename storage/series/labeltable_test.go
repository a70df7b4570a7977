package series

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
)

func shapeOf(t *testing.T, table *labelTable, names ...string) *shape {
	var set []labels.Label
	for _, name := range names {
		set = append(set, labels.Label{Name: name})
	}
	s, err := table.addShape(appendSignature(nil, 0, set, &Traits{}))
	require.NoError(t, err)
	return s
}

func TestRunsFindTheSameRows(t *testing.T) {
	s := shapeOf(t, &labelTable{metric: "m"}, "a", "b")
	for i := range 200 {
		s.add(uint32(i), []labels.Label{{Name: "a", Value: fmt.Sprint(i / 7 % 5)}, {Name: "b", Value: fmt.Sprint(i % 3)}})
	}
	plain := *s
	s.findRuns()
	require.Len(t, s.runs[1], 29)
	require.Nil(t, s.runs[2])
	for column := 1; column <= 2; column++ {
		for code := range uint32(6) {
			require.Equal(t, plain.appendRowsWith(nil, column, code), s.appendRowsWith(nil, column, code))
		}
	}
}

func TestRowsCompareAsTheirLabels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var rows []labelRow
	for _, metric := range []string{"", "m", "mm", "n"} {
		table := &labelTable{metric: metric}
		for _, names := range [][]string{{}, {"a"}, {"a", "b"}, {"A", "b"}} {
			s := shapeOf(t, table, names...)
			for range 6 {
				var set []labels.Label
				for _, name := range names {
					set = append(set, labels.Label{Name: name, Value: fmt.Sprint(random.IntN(12))})
				}
				rows = append(rows, s.add(0, set))
			}
		}
	}
	decided := 0
	for _, a := range rows {
		for _, b := range rows {
			if order, known := a.compare(b); known {
				want := labels.Compare(labels.New(a.appendLabels(nil)...), labels.New(b.appendLabels(nil)...))
				require.Equal(t, min(max(want, -1), 1), order)
				decided++
			}
		}
	}
	require.Greater(t, decided, len(rows)*len(rows)/4)
}
