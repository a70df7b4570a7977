package record

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// MaxLineBytes is the longest line that is read, and so bounds a reader's memory.
const MaxLineBytes = 128 << 20

// ErrLongLine is the reason for giving up on a line.
var ErrLongLine = fmt.Errorf("the line is over the limit of %d MiB", MaxLineBytes>>20)

// EachLine visits the lines that are not blank, trimmed. A line is valid during the call.
func EachLine(r io.Reader, visit func(number int, line []byte) error) error {
	source := &watched{Reader: r}
	scanner := bufio.NewScanner(source)
	scanner.Buffer(make([]byte, 256<<10), MaxLineBytes)
	searched := 0
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data[searched:], '\n')
		if end >= 0 {
			end, searched = searched+end, 0
			return end + 1, data[:end], nil
		}
		// What a failed read leaves is part of a line, which could pass for a whole one.
		if atEOF && len(data) > 0 && errors.Is(source.err, io.EOF) {
			searched = 0
			return len(data), data, nil
		}
		searched = len(data)
		return 0, nil, nil
	})
	number := 1
	for ; scanner.Scan(); number++ {
		// Files that were joined keep their byte-order marks.
		if line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))); len(line) > 0 {
			if err := visit(number, line); err != nil {
				return err
			}
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d: %w", number, ErrLongLine)
	case err != nil:
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

// watched remembers how a reader ended.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (n int, err error) {
	n, w.err = w.Reader.Read(p)
	return n, w.err
}
