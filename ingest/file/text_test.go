package file_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest/file"
	"github.com/salar/salar/storage/series"
)

const openMetricsText = `# TYPE wait_seconds histogram
# UNIT wait_seconds seconds
# HELP wait_seconds Two\nlines.
wait_seconds_bucket{le="1",path="a} #\"b"} 3 1709287200.001 # {trace_id="x"} 0.5 1709287100
wait_seconds_sum 1.5 1.709287200003e9
wait_seconds_other NaN 1709287200123
no_time 1
bad{ 1 2
{"dotted.name"} -Inf 0
# EOF
`

func TestOpenMetrics(t *testing.T) {
	o := importText(t, file.Importer{}, openMetricsText)
	require.NoError(t, o.err)
	require.Equal(t, []string{
		`{__name__="wait_seconds_bucket", le="1.0", path="a} #\"b"} 3 1709287200001`,
		`{__name__="wait_seconds_sum"} 1.5 1709287200003`,
		`{__name__="wait_seconds_other"} NaN 1709287200123`,
		`{__name__="dotted.name"} -Inf 0`,
	}, o.samples)
	require.Equal(t, []string{"7: the sample has no timestamp", `8: "bad{ 1 2" is not a metric name with labels`}, o.rejections)
	require.Equal(t, []series.Metadata{{Family: "wait_seconds", Type: model.MetricTypeHistogram, Help: "Two\nlines.", Unit: "seconds"}}, o.metadata)
	require.Equal(t, []exemplar.Exemplar{{Labels: labels.FromStrings("trace_id", "x"), Value: 0.5, Ts: 1709287100000, HasTs: true}}, o.records[0].Exemplars)
	require.Equal(t, series.Traits{Type: series.Histogram, Role: series.Bucket}, o.records[0].Traits)
	require.Equal(t, series.Traits{Type: series.Histogram, Role: series.Sum}, o.records[1].Traits)
	require.Zero(t, o.records[2].Traits)
	require.Empty(t, o.notes)
	require.Contains(t, importText(t, file.Importer{}, "up 1 17092").notes[0], "cut short")
}

const exportedLines = `{"metric":{"__name__":"a","b":"\"é\n"},"values":[0,-0,0.1,1e+300,5e-324,null,"NaN","NaN:fff8000000000123","Infinity","-Infinity"],"timestamps":[1,2,3,4,5,6,7,8,9,10]}
{"metric":{"__name__":"d_max"},"traits":{"type":"summary","role":"max","delta":true,"originalName":"d.x","attributes":[{"label":"a_b","original":"a.b","kind":"number"}]},"values":[5,7],"timestamps":[9,9],"starts":[3,0]}
{"metric":{"__name__":"h"},"histograms":[{"hint":"reset","schema":-53,"count":18446744073709551615,"sum":null,"zeroThreshold":0,"zeroCount":0,"positive":{"spans":[{"offset":1,"length":2}],"counts":[7,3]},"bounds":[0.5,1]},{"float":true,"hint":"gauge","schema":2,"count":1.5,"sum":"NaN","zeroThreshold":0.001,"zeroCount":0.25,"negative":{"spans":[{"offset":-4,"length":1}],"counts":[1.25]}}],"timestamps":[1,2]}
{"metric":{"__name__":"h"},"exemplars":[{"labels":{"trace_id":"x"},"value":0.5,"timestamp":2}]}
{"metadata":{"family":"h","type":"histogram","help":"Help.","unit":"seconds"}}
`

func reprint(t *testing.T, lines string) string {
	var printed bytes.Buffer
	importText(t, file.Importer{Sink: file.NewPrinter(&printed)}, lines).clean(t)
	return printed.String()
}

func TestJSONLinesPrintAsTheyWereRead(t *testing.T) {
	require.Equal(t, exportedLines, reprint(t, exportedLines))
	require.Equal(t, `{"metric":{"__name__":"a","code":"200"},"values":[1.5,-2],"timestamps":[1709287200000,5]}`+"\n",
		reprint(t, ` { "timestamps" : [ 1.7092872e12 , "5" ], "other": {"a": ["}"]}, "values": ["1.5", -2 ], "metric": {"code": 200, "__name__": "a"} } `))
}

func TestJSONNumbersAreReadAsStrconvReadsThem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	var want []string
	for range 20_000 {
		number := strconv.FormatFloat(r.Float64()*math.Pow10(r.IntN(18)-3), 'f', r.IntN(19)-1, 64)
		v, err := strconv.ParseFloat(number, 64)
		require.NoError(t, err)
		fmt.Fprintf(&text, `{"metric":{"a":"b"},"values":[%s],"timestamps":[1]}`+"\n", number)
		want = append(want, fmt.Sprintf(`{a="b"} %v 1`, v))
	}
	require.Equal(t, want, importText(t, file.Importer{}, text.String()).clean(t))
}

func TestBadJSONLinesAreNamed(t *testing.T) {
	const good = `{"metric":{"a":"b"},"values":[1],"timestamps":[1]}` + "\n"
	for line, reason := range map[string]string{
		`{"metric":{"a":"b"},"values":[1,2],"timestamps":[1]}`:  "2 values for 1 timestamps",
		`{"metric":{"a":"b"},"values":[1,],"timestamps":[1,2]}`: `"" is not a number`,
		`{"metric":{"a":"b"},"values":[1],"timestamps":[1.5]}`:  "whole number of milliseconds",
		`{"metric":{"a":"b"},"values":[1],"timestamps":[1`:      "ends too soon",
		`{"metric":{"a":[]},"values":[1],"timestamps":[1]}`:     "not text",
		`{"metric":{"a":"b"},"value":1}`:                        `no "timestamps"`,
		`{"values":[1],"timestamps":[1]}`:                       `no "metric"`,
		`{"metric":{"a":"b"},"traits":{"role":"boss"}}`:         `"boss" is none of`,
		`{"error":"disk failed"}`:                               "export is incomplete",
		"{\"metric\":{\"a\":\"\xe9\"}}":                         "not UTF-8",
		strings.TrimSpace(good) + strings.TrimSpace(good):       "not one JSON object",
	} {
		o := importText(t, file.Importer{}, good+"\n"+line+"\n"+good)
		require.NoError(t, o.err)
		require.Len(t, o.samples, 2, line)
		require.Len(t, o.rejections, 1, line)
		require.Regexp(t, "^3: ", o.rejections[0])
		require.Contains(t, o.rejections[0], reason)
	}
}
