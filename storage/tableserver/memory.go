package tableserver

import (
	"bytes"
	"context"
	"strings"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/internal/regexpcost"
	"github.com/salar/salar/storage/table"
)

// A request's own bytes are charged for as they arrive. This file charges for what it can make the
// server hold besides: the engine's batch, compiled patterns, and cells that are read back.
const (
	// maxWriteBytes limits a write's cells, each with its row key written out. Cloud Bigtable
	// allows as much in a row.
	maxWriteBytes = 256 << 20
	// mutationWeight is a table.Mutation and the engine's framing of it.
	mutationWeight = 160
	// maxPatternSize limits a filter's patterns, in instructions of about patternWeight bytes.
	maxPatternSize = 100_000
	patternWeight  = 200
)

func writeBytes(key []byte, mutations []table.Mutation) (size int) {
	for i := range mutations {
		size += mutationWeight + len(key) + len(mutations[i].Qualifier) + len(mutations[i].Value)
	}
	return size
}

// reserveWrite charges for the copies that will be made of a write's bytes.
func reserveWrite(ctx context.Context, size, copies int) error {
	if size > maxWriteBytes {
		return table.Invalidf("the cells to write, each with its row key, are past the limit of %d MiB", maxWriteBytes>>20)
	}
	return intake.FromContext(ctx).Reserve(size * copies)
}

// reserveModifications charges for the cells that the rules make, which hold what is stored.
func reserveModifications(ctx context.Context, t table.Table, key []byte, rules []table.Modification) error {
	type column struct{ family, qualifier string }
	size, appended := 0, map[column]bool{}
	for _, rule := range rules {
		size += mutationWeight + len(key) + len(rule.Qualifier) + len(rule.Append)
		if rule.Append != nil {
			appended[column{rule.Family, string(rule.Qualifier)}] = true
		}
	}
	for c := range appended {
		only := table.ColumnRange{Family: c.family, Qualifiers: table.RowRange([]byte(c.qualifier))}
		err := t.Scan(ctx, table.Scan{Ranges: []table.Range{table.RowRange(key)}, Filter: only}, func(_ []byte, newest *table.Cell) error {
			size += len(newest.Value)
			return table.ErrStopScan
		})
		if err != nil {
			return err
		}
	}
	const copies = 3 // as read, as changed, and in the batch
	return reserveWrite(ctx, size, copies)
}

// patternSize returns about how many instructions a pattern compiles to.
func patternSize(pattern []byte) int {
	if !bytes.Contains(pattern, []byte("{")) {
		return len(pattern)
	}
	// In these patterns any byte stands for itself and \C for any byte, which Go's syntax lacks.
	text := bytes.Clone(pattern)
	for i, b := range text {
		if b > '~' {
			text[i] = '_'
		}
	}
	size, err := regexpcost.Expanded(strings.ReplaceAll(string(text), `\C`, `\d`))
	if err != nil {
		const maxRepeat = 1000
		return len(pattern) * maxRepeat
	}
	return size
}
