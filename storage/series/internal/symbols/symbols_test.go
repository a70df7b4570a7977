package symbols

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCodesSurviveGrowth(t *testing.T) {
	var table Table
	for i := range uint32(5000) {
		text := strconv.Itoa(int(i))
		_, found := table.Find(KeyOf(text))
		require.False(t, found)
		require.Equal(t, i, table.Intern(text))

		earlier := strconv.Itoa(int(i / 2))
		code, found := table.Find(KeyOf(earlier))
		require.True(t, found)
		require.True(t, table.MayHave(KeyOf(earlier)))
		require.Equal(t, i/2, code)
		require.Equal(t, code, table.Intern(earlier))
		require.Equal(t, earlier, table.Text(code))
	}
	passed := 0
	for i := range 1000 {
		if table.MayHave(KeyOf("absent " + strconv.Itoa(i))) {
			passed++
		}
	}
	require.Less(t, passed, 100)
}
