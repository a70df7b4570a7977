package file_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest/file"
	"github.com/salar/salar/ingest/file/sheet"
)

func importCSV(t *testing.T, opts sheet.Options, text string) *outcome {
	return importText(t, file.Importer{Format: file.CSV, Sheet: opts}, text)
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	want := []string{`{__name__="load", host="a"} 1234.5 1710410400000`, `{__name__="load", host="b"} -2 1710410460000`}
	for name, text := range map[string]string{
		"clean":      "timestamp,host,value\n2024-03-14T10:00:00Z,a,1234.5\n2024-03-14T10:01:00Z,b,-2\n",
		"german":     "sep=;\nZeit;Host;VALUE\n14.03.2024 10:00;a;1.234,5\n14.03.2024 10:01;b;−2\n",
		"american":   "Time , Host , Value\n\"3/14/24 10:00 AM\", a, \"1,234.50\"\n3/14/24 10:01 AM,b,(2)\n",
		"tabs":       "host\tvalue\tts\t\na\t1 234,5\t1710410400000\t\n\t\t\t\nb\t-2\t1710410460000\t\n",
		"titles":     "Load, by host\nDate:,2024-03-15\n\n# note\ntime,host,value\n1710410400,a,1234.5\n\ntime,host,value\n1710410460,b,-2",
		"two cells":  "Date|Time|Host|Value\n14-Mar-2024|10:00:00|a|1234.5\n14-Mar-2024|10:01:00|b|-2\n",
		"index":      ",time,host,value\n0,2024-03-14 10:00:00,a,1234.5\n1,2024-03-14 10:01:00,b,-2\n",
		"time index": ",host,value\n2024-03-14 10:00:00,a,1234.5\n2024-03-14 10:01:00,b,-2\n",
		"gaps":       "time,host,value\n1710410400,a,1234.5\n1710410430,a,n/a\n1710410440,a,\n1710410460,b,-2\n",
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, want, importCSV(t, sheet.Options{Metric: "load"}, text).clean(t)) })
	}
	require.Equal(t, want[:1], importCSV(t, sheet.Options{}, "time,Metric,host,value\n1710410400,load,a,1234.5\n").clean(t))
}

func TestWideTables(t *testing.T) {
	const text = "time,site,code,CPU Load (%),\"up{job=\"\"A\"\"}\"\n1710410400,x,200,12.5%,1\n1710410460,y,500,3\n"
	require.Equal(t, []string{
		`{__name__="app_cpu_load", code="200", site="x"} 12.5 1710410400000`,
		`{__name__="app_up", code="200", job="A", site="x"} 1 1710410400000`,
		`{__name__="app_cpu_load", code="500", site="y"} 3 1710410460000`,
	}, importCSV(t, sheet.Options{Metric: "app", LabelColumns: []string{"Code"}}, text).clean(t))
}

func TestSpellingsOfTime(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for want, spellings := range map[string][]string{
		"2024-03-14T12:05:00Z": {
			"2024-03-14 13:05", "2024-03-14T13:05:00", "2024/3/14 1:05 pm", "14/03/2024 13:05:00", "3/14/2024, 1:05:00\u202fPM",
			"March 14th, 2024 at 1:05 p.m.", "14 Mar 2024 13:05", "14-Mar-24 13:05", "Thu, 14 Mar 2024 12:05:00 GMT", "14. 3. 2024 13:05",
			"Thursday, March 14, 2024 1:05 PM", "2024-03-14 07:05:00-05", "2024-03-14 17:35:00 +0530 IST", "2024-03-14 12:05:00 UTC",
			"2024-03-14 13:05:00 CET", "2024-03-14 08:35 GMT-3:30", "20240314T120500Z", "20240314130500", "Thu Mar 14 13:05:00 2024",
			"1710417900", "1710417900000", "1710417900000000", "1710417900000900000", "1,710,417,900", "45365.545138889", "14 MAR 2024 13:05",
		},
		"2024-03-14T12:05:00.123Z": {"2024-03-14 13:05:00,123", "1710417900.123", "1710417900123000000", "2024-03-14T13:05:00.123456+01:00"},
		"2024-03-13T23:00:00Z":     {"2024-03-14", "20240314", "Mar 14, 2024", "14 March 2024", "3/14/2024 12:00 AM", "2024-03-13 24:00", "2024年03月14日"},
		"2024-02-29T23:00:00Z":     {"2024-03", "March 2024", "Mar-2024"},
	} {
		moment, err := time.Parse(time.RFC3339, want)
		require.NoError(t, err)
		for _, text := range spellings {
			o := importCSV(t, sheet.Options{Location: berlin}, "time,x\n\""+text+"\",1\n")
			assert.Equal(t, []string{fmt.Sprintf(`{__name__="x"} 1 %d`, moment.UnixMilli())}, o.samples, "%s: %v %v", text, o.rejections, o.err)
		}
	}
	for text, reason := range map[string]string{
		"2024-10-27 02:30": "happens twice", "2024-03-14 10:00 EST": "--timezone", "1.71042E+12": "lost digits", "2024-02-30": "not a time",
		"1969-12-31": "before 1970", "Mar 14": "not a time", "10:00": "not a time", "2024-03-14 25:00": "not a time", "Total": "not a time",
	} {
		o := importCSV(t, sheet.Options{Location: berlin}, "time,x\n2024-01-01,1\n"+text+",1\n")
		require.Len(t, o.rejections, 1, text)
		require.Regexp(t, "^3: .*"+reason, o.rejections[0])
	}
}

func TestDoubtNamesTheFlagThatSettlesIt(t *testing.T) {
	for _, c := range []struct {
		text, message string
		settled       sheet.Options
		want          string
	}{
		{"date,x\n01/01/2024,\n03/04/2024,1\n", `line 3: in "03/04/2024".*--date-order`, sheet.Options{DateOrder: "dmy"}, "1 1712102400000"},
		{"date,x\n24-03-15,1\n", "--date-order", sheet.Options{DateOrder: "ymd"}, "1 1710460800000"},
		{"ts,x\n1710410400,\"1,234\"\n", `line 2: in "1,234".*--decimal`, sheet.Options{Decimal: "point"}, "1234 1710410400000"},
		{"ts;x\n1710410400;1.234\n", "--decimal", sheet.Options{Decimal: "point"}, "1.234 1710410400000"},
		{"ts,x\n60,1\n", "--time-unit", sheet.Options{TimeUnit: "s"}, "1 60000"},
		{"step,x\n60,1\n", "--time-column", sheet.Options{TimeColumn: "Step", TimeUnit: "ms"}, "1 60"},
		{"ts,value\n1710410400,1\n", "--metric", sheet.Options{Metric: "x"}, "1 1710410400000"},
	} {
		o := importCSV(t, sheet.Options{}, c.text)
		require.Error(t, o.err, c.text)
		require.Regexp(t, c.message, o.err.Error())
		require.Empty(t, o.samples, "nothing is imported on a guess")
		require.Equal(t, []string{`{__name__="x"} ` + c.want}, importCSV(t, c.settled, c.text).clean(t))
	}
}

func TestALateRowSettlesTheEarlyOnes(t *testing.T) {
	const early = 60_000 // more than the head of the file
	text := "date;x\n" + strings.Repeat("03/04/2024 10:00;1.234\n", early) + "13/04/2024;0,5\n" + strings.Repeat("14/04/2024;1\n", early)
	samples := importCSV(t, sheet.Options{}, text).clean(t)
	require.Len(t, samples, 2*early+1)
	require.Equal(t, `{__name__="x"} 1234 1712138400000`, samples[0])
}

func TestBadRowsAreNamed(t *testing.T) {
	o := importCSV(t, sheet.Options{Metric: "m"}, strings.Join([]string{
		"time,host,value", "1710410400,a,0.5", "1710410401,a,#DIV/0!", "1710410402,a,1,5", "1710410403,a", ",a,1",
		"1710410404,\xe9,1", `1710410405,a,"1,5"`, "1710410406,a,2", `1710410407,"a,1`, "1710410408,a,1",
	}, "\n"))
	require.NoError(t, o.err)
	require.Len(t, o.samples, 2)
	reasons := []string{"3: .*not a number", "4: .*4 cells", "5: .*2 cells", "6: .*no time", "7: .*not UTF-8", "8: .*decimal mark", "10: .*quote"}
	require.Len(t, o.rejections, len(reasons))
	for i, reason := range reasons {
		require.Regexp(t, "^"+reason, o.rejections[i])
	}
	require.ErrorContains(t, importCSV(t, sheet.Options{}, "time,CPU,cpu\n1710410400,1,2\n").err, "same name")
}
