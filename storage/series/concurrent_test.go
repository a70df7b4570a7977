package series_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// Each query must see every acknowledged sample once, whatever is being sealed, flushed or merged.
func TestReadersMissNothingUnderWritesAndFlushes(t *testing.T) {
	const writers, rounds = 3, 300
	store, _ := seriestest.Open(t, vfs.NewMem(), series.Options{Buckets: 2})
	var acknowledged [writers]atomic.Int64
	var running atomic.Int32
	running.Store(writers)
	group, ctx := errgroup.WithContext(context.Background())
	for w := range writers {
		group.Go(func() error {
			defer running.Add(-1)
			for round := range int64(rounds) {
				t, name := today+round*10*minute, fmt.Sprint(w)
				result, err := tryWrite(store, "default",
					named("m", "instance", name).with(at(t, float64(round+1))), named("d", "instance", name).deltas(at(t, 1)),
					named("churn", "instance", name, "pod", fmt.Sprint(round)).with(at(t, 1)))
				if err != nil || result.Err != nil {
					return fmt.Errorf("writing: %w, %w", err, result.Err)
				}
				acknowledged[w].Add(1)
			}
			return nil
		})
	}
	repeat := func(f func() error) {
		group.Go(func() (err error) {
			for err == nil && running.Load() > 0 {
				err = f()
			}
			return err
		})
	}
	f := &fixture{t: t, tenant: "default"}
	repeat(func() error { return store.FlushHead(ctx) })
	repeat(func() error { return store.Flush(ctx) })
	repeat(func() error { return store.Delete(ctx, f.ever(`churn{instance="0"}`)) })
	for _, metric := range []string{"m", "d"} {
		repeat(func() error {
			floor := acknowledged[1].Load()
			found, err := readSamples(store, f.ever(metric+`{instance="1"}`))
			samples := found[`{__name__="`+metric+`", instance="1"}`]
			if err != nil || int64(len(samples)) < floor {
				return fmt.Errorf("read %d of %d acknowledged samples: %w", len(samples), floor, err)
			}
			for i, s := range samples {
				if s.V != float64(i+1) {
					return fmt.Errorf("sample %d of %s is %v", i, metric, s.V)
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	f.Store = store
	require.Len(t, f.read(f.ever(`churn{instance="2"}`)), rounds)
}

func TestFullHeadFlushesByItself(t *testing.T) {
	store, _ := seriestest.Open(t, vfs.NewMem(), series.Options{Buckets: 2, Memory: 1 << 20})
	f := &fixture{Store: store, t: t, tenant: "default"}
	g := newGenerator(1)
	const batches, size = 200, 500
	for batch := range int64(batches) {
		in := named("m", "instance", fmt.Sprint(batch%4))
		for i := range int64(size) {
			in.samples = append(in.samples, at(today+batch*size+i, g.Float64()))
		}
		f.write(in)
	}
	selection, err := store.Select(context.Background(), f.ever("m"))
	require.NoError(t, err)
	defer selection.Close()
	explanation, err := selection.Explain(context.Background())
	require.NoError(t, err)
	require.Positive(t, explanation.RangeCount)

	found, err := readSamples(store, f.ever("m"))
	require.NoError(t, err)
	require.Len(t, found, 4)
	for _, samples := range found {
		require.Len(t, samples, batches*size/4)
	}
}
