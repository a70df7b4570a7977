package promql

import (
	"cmp"
	"context"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// AppenderV2 returns an appender that writes one batch. If some of its series are refused, Commit
// stores the others and names the first.
func (s *Storage) AppenderV2(ctx context.Context) storage.AppenderV2 {
	return &appender{ctx: ctx, store: s.store, batch: s.store.NewBatch(tenant.FromContext(ctx))}
}

type appender struct {
	ctx     context.Context
	store   series.Appender
	batch   *series.Batch
	entries []labels.Labels
	key     []byte
}

func (a *appender) Append(_ storage.SeriesRef, ls labels.Labels, st, t int64, v float64, h *histogram.Histogram, fh *histogram.FloatHistogram, opts storage.AppendV2Options) (storage.SeriesRef, error) {
	if len(a.entries) == 0 || !labels.Equal(ls, a.entries[len(a.entries)-1]) {
		a.addSeries(ls, opts)
	}
	switch {
	case h != nil:
		a.batch.AddHistogram(t, st, codec.Histogram{Int: h.Copy()})
	case fh != nil:
		a.batch.AddHistogram(t, st, codec.Histogram{Float: fh.Copy()})
	default:
		a.batch.AddFloat(t, st, v)
	}
	for _, e := range opts.Exemplars {
		a.batch.AddExemplar(e)
	}
	return 0, nil
}

func (a *appender) addSeries(ls labels.Labels, opts storage.AppendV2Options) {
	const protocol = "\x00appender" // keeps these keys apart from those of the wire formats
	a.key = append(ls.Bytes(a.key), protocol...)
	a.batch.AddSeries(a.batch.Hash(a.key))
	a.entries = append(a.entries, ls)
	if m := opts.Metadata; !m.IsEmpty() {
		family := cmp.Or(opts.MetricFamilyName, ls.Get(model.MetricNameLabel))
		a.batch.AddMetadata(series.Metadata{Family: family, Type: m.Type, Help: m.Help, Unit: m.Unit})
	}
}

func (a *appender) Describe(entry int, d *series.Description) error {
	a.entries[entry].Range(func(l labels.Label) { d.Labels = append(d.Labels, l) })
	return nil
}

func (a *appender) Commit() error {
	defer a.release()
	if len(a.entries) == 0 {
		return nil
	}
	result, err := a.store.Append(a.ctx, a.batch, a)
	return cmp.Or(err, result.Err)
}

func (a *appender) Rollback() error {
	a.release()
	return nil
}

func (a *appender) release() {
	if a.batch != nil {
		a.store.Release(a.batch)
	}
	a.batch, a.entries = nil, nil
}
