package file

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/salar/salar/ingest/file/jsonl"
	"github.com/salar/salar/ingest/file/openmetrics"
	"github.com/salar/salar/ingest/file/sheet"
)

// Format is a kind of text file.
type Format string

// The formats.
const (
	CSV         Format = "csv"
	OpenMetrics Format = "openmetrics"
	JSONLines   Format = "jsonl"
)

const sniffBytes = 64 << 10

var (
	jsonStart    = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"[^"]*"\s*:`)
	jsonDocument = regexp.MustCompile(`^\s*(\[|\{\s*\n)`)
	// A line of metadata, or one that is a series, a value and a time.
	openMetricsLine = regexp.MustCompile(`(?m)^(# (TYPE|HELP) \S|# EOF|([\w:]+|[\w:]*\{.*\}) +[-+.\w]+ +[\d.e+]+\s*$)`)
)

// peek returns a reader of the same bytes as r, and the first of them.
func peek(r io.Reader) (_ io.Reader, head []byte, err error) {
	buffered := bufio.NewReaderSize(r, sniffBytes)
	if head, err = buffered.Peek(sniffBytes); errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, head, err
}

func (im *Importer) readStream(ctx context.Context, name string, r io.Reader) error {
	r, head, err := peek(r)
	if err == nil && bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		if r, err = gzip.NewReader(r); err == nil {
			r, head, err = peek(r)
		}
	}
	if err != nil {
		return err
	}
	const tarMagicAt = 257
	if bytes.HasPrefix(head[min(len(head), tarMagicAt):], []byte("ustar")) && bytes.IndexByte(head, 0) >= 0 && !im.inArchive {
		return im.readArchive(ctx, name, r)
	}
	if r, head, err = peek(transform.NewReader(r, unicode.BOMOverride(transform.Nop))); err != nil {
		return err
	}
	switch {
	case len(bytes.TrimSpace(head)) == 0 && len(head) < sniffBytes:
		im.Report.Note(name, "the file is empty")
		return nil
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return errors.New("this is a workbook or a zip archive; save the sheet as CSV, or unpack the archive")
	case bytes.IndexByte(head[:min(len(head), 512)], 0) >= 0:
		return errors.New("the file holds zero bytes, so it is not text in UTF-8, or in UTF-16 with a byte-order mark")
	}
	return im.readText(name, r, head)
}

func (im *Importer) readText(name string, r io.Reader, head []byte) error {
	if bytes.Contains(head, []byte("\r")) && !bytes.Contains(head, []byte("\n")) {
		r, head = carriageReturns{r}, bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	switch format := cmp.Or(im.Format, formatOf(name, head)); format {
	case JSONLines:
		if jsonDocument.Match(head) {
			return errors.New("this is one JSON document, not an object on each line; `jq -c` converts it")
		}
		return jsonl.Read(r, im.Sheet.TimeUnit, im.destination(name))
	case OpenMetrics:
		return openmetrics.Read(r, im.destination(name))
	case CSV:
		return sheet.Read(r, im.Sheet, im.destination(name))
	default:
		return fmt.Errorf("unknown format %q", format)
	}
}

// carriageReturns reads text whose lines end as Excel for Mac ends them.
type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

func formatOf(name string, head []byte) Format {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".csv", ".tsv":
		return CSV
	case ".jsonl", ".ndjson", ".json":
		return JSONLines
	case ".om", ".openmetrics", ".prom":
		return OpenMetrics
	}
	switch {
	case jsonStart.Match(head):
		return JSONLines
	case openMetricsLine.Match(head):
		return OpenMetrics
	default:
		return CSV
	}
}
