// Package blocks reads the blocks of Prometheus's TSDB, with Prometheus's own code.
package blocks

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/storage/codec"
)

// recordSamples bounds the memory for a series of any length.
const recordSamples = 2048

// IsBlock reports whether a folder is a block.
func IsBlock(dir string) bool {
	_, metaErr := os.Stat(filepath.Join(dir, "meta.json"))
	_, chunksErr := os.Stat(filepath.Join(dir, "chunks"))
	return metaErr == nil && chunksErr == nil
}

// Read passes a block's samples to the sink, without those that were deleted, and tells progress
// what share of its series is done. It writes nothing to the folder.
func Read(ctx context.Context, dir string, sink record.Destination, progress func(share float64)) (err error) {
	block, err := tsdb.OpenBlock(nil, dir, nil, nil)
	if err != nil {
		return fmt.Errorf("opening the block: %w", err)
	}
	defer func() { err = errors.Join(err, block.Close()) }()
	querier, err := tsdb.NewBlockQuerier(block, math.MinInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	defer querier.Close()

	r := reader{sink: sink}
	all := querier.Select(ctx, false, nil, labels.MustNewMatcher(labels.MatchEqual, "", ""))
	total := float64(max(block.Meta().Stats.NumSeries, 1))
	for done := 1.0; all.Next(); done++ {
		if err := r.readSeries(all.At()); err != nil {
			return err
		}
		progress(done / total)
	}
	return all.Err()
}

type reader struct {
	sink     record.Destination
	record   record.Record
	iterator chunkenc.Iterator
}

func (r *reader) readSeries(s storage.Series) error {
	r.record.Reset(0)
	s.Labels().Range(r.record.AddLabel)
	r.iterator = s.Iterator(r.iterator)
	it := r.iterator
	for kind := it.Next(); kind != chunkenc.ValNone; kind = it.Next() {
		sample := codec.Sample{ST: it.AtST()}
		switch kind {
		case chunkenc.ValHistogram:
			sample.T, sample.H.Int = it.AtHistogram(nil)
		case chunkenc.ValFloatHistogram:
			sample.T, sample.H.Float = it.AtFloatHistogram(nil)
		default:
			sample.T, sample.V = it.At()
		}
		if r.record.Samples.Append(sample); r.record.Samples.Len() == recordSamples {
			if err := r.sink.Write(&r.record); err != nil {
				return err
			}
			r.record.Samples.Reset()
		}
	}
	if err := it.Err(); err != nil {
		r.sink.Reject(0, fmt.Errorf("the rest of %.200s is unreadable: %w", s.Labels(), err))
	}
	return r.sink.Write(&r.record)
}
