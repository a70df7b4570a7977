package file_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/promslog"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest/file"
	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/ingest/file/sheet"
	"github.com/salar/salar/storage/series"
)

// outcome is all that an import found, as text.
type outcome struct {
	samples, rejections, notes []string
	records                    []record.Record
	metadata                   []series.Metadata
	err                        error
}

func (o *outcome) Write(r *record.Record) error {
	set := labels.New(slices.Clone(r.Labels)...)
	for i, t := range r.Samples.T {
		o.samples = append(o.samples, fmt.Sprintf("%s %v %d", set, r.Samples.V[i], t))
	}
	o.records = append(o.records, record.Record{Line: r.Line, Traits: r.Traits, Exemplars: slices.Clone(r.Exemplars)})
	return nil
}

func (o *outcome) WriteMetadata(m series.Metadata) error {
	o.metadata = append(o.metadata, m)
	return nil
}

func (o *outcome) Reject(_ string, line int, reason error) {
	o.rejections = append(o.rejections, fmt.Sprintf("%d: %v", line, reason))
}

func (o *outcome) Note(_, text string) { o.notes = append(o.notes, text) }

// clean returns the samples of an import that left nothing out.
func (o *outcome) clean(t *testing.T) []string {
	t.Helper()
	require.NoError(t, o.err)
	require.Empty(t, o.rejections)
	return o.samples
}

func importPath(t testing.TB, im file.Importer, path string) *outcome {
	o := &outcome{}
	im.Report = o
	if im.Sink == nil {
		im.Sink = o
	}
	sources, err := im.Find(path)
	require.NoError(t, err)
	for _, source := range sources {
		if o.err = im.Read(t.Context(), source); o.err != nil {
			break
		}
	}
	return o
}

func importText(t testing.TB, im file.Importer, text string) *outcome {
	im.Stdin = strings.NewReader(text)
	return importPath(t, im, file.Stdin)
}

func gzipped(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

func TestFormatsAreToldByTheirContents(t *testing.T) {
	want := []string{`{__name__="up", job="b"} 1 1709287200000`}
	im := file.Importer{Labels: []labels.Label{{Name: "job", Value: "b"}}}
	for _, text := range []string{
		"Report 2024\ntime,job,up\n1709287200,a,1\n",
		"up{job=\"a\"} 1 1709287200\n# EOF\n",
		"{\"up\"} 1 1709287200000\n",
		"{\"metric\":{\"__name__\":\"up\"},\"values\":[1],\"timestamps\":[1709287200000]}\n",
	} {
		for _, variant := range []string{
			text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"),
			strings.TrimSpace(text), string(gzipped(t, []byte(text))), "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
		} {
			require.Equal(t, want, importText(t, im, variant).clean(t), "%q", variant)
		}
	}
	require.ErrorContains(t, importText(t, im, "PK\x03\x04").err, "save the sheet as CSV")
	require.ErrorContains(t, importText(t, im, "[\n {\"metric\": {}}\n]").err, "one JSON document")
}

func TestABrokenStreamYieldsNoPartOfALine(t *testing.T) {
	for header, format := range map[string]string{"": "up 1 %d\n", "time,up\n": "%d,12345\n"} {
		text := []byte(header)
		for i := range 100_000 {
			text = fmt.Appendf(text, format, 1709287200+i)
		}
		whole, packed := importText(t, file.Importer{}, string(text)).clean(t), gzipped(t, text)
		cut := importText(t, file.Importer{}, string(packed[:len(packed)*9/10]))
		require.ErrorContains(t, cut.err, "unexpected EOF")
		require.NotEmpty(t, cut.samples)
		require.True(t, slices.Equal(whole[:len(cut.samples)], cut.samples))
	}
}

func TestBlocksInFoldersAndArchives(t *testing.T) {
	dir := t.TempDir()
	var input []storage.Series
	for _, job := range []string{"a", "deleted"} {
		input = append(input, storage.NewListSeries(labels.FromStrings("__name__", "up", "job", job), chunks.GenerateSamples(1, 5000)))
	}
	blockDir, err := tsdb.CreateBlock(input, dir, 0, promslog.NewNopLogger())
	require.NoError(t, err)
	block, err := tsdb.OpenBlock(nil, blockDir, nil, nil)
	require.NoError(t, err)
	require.NoError(t, block.Delete(t.Context(), 0, math.MaxInt64, labels.MustNewMatcher(labels.MatchEqual, "job", "deleted")))
	require.NoError(t, block.Close())
	require.NoError(t, os.Mkdir(filepath.Join(dir, "wal"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "queries.active"), []byte{0}, 0o600))

	want := importPath(t, file.Importer{}, blockDir).clean(t)
	require.Len(t, want, 5000)
	require.Equal(t, `{__name__="up", job="a"} 5000 5000`, want[4999])

	whole := importPath(t, file.Importer{}, dir)
	require.Equal(t, want, whole.clean(t))
	require.Contains(t, whole.notes[0], "write-ahead log")

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, w.AddFS(os.DirFS(dir)))
	require.NoError(t, w.Close())
	require.Equal(t, want, importText(t, file.Importer{}, string(gzipped(t, archive.Bytes()))).clean(t))

	segment := filepath.Join(blockDir, "chunks", "000001")
	data, err := os.ReadFile(segment)
	require.NoError(t, err)
	data[20]++
	require.NoError(t, os.WriteFile(segment, data, 0o600))
	require.Contains(t, importPath(t, file.Importer{}, blockDir).rejections[0], "checksum")
}

func TestAnArchiveStaysInItsFolder(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "../outside.csv", Typeflag: tar.TypeReg}))
	require.NoError(t, w.Close())
	require.ErrorContains(t, importText(t, file.Importer{}, archive.String()).err, "escapes")
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)
}

func fuzzFormat(f *testing.F, format file.Format, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Whatever is accepted must print as lines that read back without complaint.
		var printed bytes.Buffer
		importText(t, file.Importer{Format: format, Sink: file.NewPrinter(&printed)}, text)
		again := importText(t, file.Importer{Format: file.JSONLines, Sheet: sheet.Options{TimeUnit: "ms"}}, printed.String())
		require.NoError(t, again.err)
		for _, rejection := range again.rejections {
			require.Contains(t, rejection, `no "metric"`, "only the server refuses a series without labels")
		}
	})
}

func FuzzCSV(f *testing.F) {
	fuzzFormat(f, file.CSV, "Title\nDate;Time;Host;\"up{a=\"\"b\"\"}\"\n13.03.2024;1:05 PM;x;1.234,5\n",
		"ts,metric,value\n1709287200.5,m,(1 000)\n\"Mar 4th, 2024 10:00 +02:00\",m,5%\n03/04/24,m,n/a\n4-Mar-24,m,1\n")
}

func FuzzOpenMetrics(f *testing.F) { fuzzFormat(f, file.OpenMetrics, openMetricsText) }

func FuzzJSONLines(f *testing.F) { fuzzFormat(f, file.JSONLines, exportedLines) }

func TestJSONLinesInSecondsNeedTheirUnit(t *testing.T) {
	const line = `{"metric":{"__name__":"up"},"values":[1],"timestamps":[1709287200]}`
	unsure := importText(t, file.Importer{}, line)
	require.ErrorContains(t, unsure.err, "--time-unit")
	require.Empty(t, unsure.samples)
	for unit, want := range map[string]string{"s": "1709287200000", "ms": "1709287200"} {
		im := file.Importer{Sheet: sheet.Options{TimeUnit: unit}}
		require.Equal(t, []string{`{__name__="up"} 1 ` + want}, importText(t, im, line).clean(t))
	}
}

func TestAHeaderOfOverAMebibyte(t *testing.T) {
	const columns = 12_000
	header := []byte("time,host")
	for i := range columns {
		header = fmt.Appendf(header, ",m%099d", i)
	}
	row := "\n1709287200,a" + strings.Repeat(",1", columns)
	found := importText(t, file.Importer{}, string(header)+row+row)
	require.Len(t, found.clean(t), 2*columns)
	require.Empty(t, found.notes)
}
