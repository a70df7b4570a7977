// Package series keeps metrics in tables: log, head, catalog, flush and retention.
package series

import (
	"context"
	"errors"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

// This file declares the store's interface ahead of its implementation.

// ErrOverloaded means that the head is full and flushing has not caught up.
var ErrOverloaded = errors.New("the store is overloaded")

// The store's tables.
const (
	LogTable     = "log"
	SamplesTable = "samples"
	CatalogTable = "catalog"
	TotalsTable  = "totals"
	MetaTable    = "meta"
)

// Store is a metrics store on an engine.
type Store struct{}

// Open creates or recovers the store; it returns once the log is replayed.
func Open(ctx context.Context, engine table.Engine, opts Options) (*Store, error) {
	return nil, errors.ErrUnsupported
}

// Close stops background work. It leaves the engine open.
func (s *Store) Close() error { return errors.ErrUnsupported }

// SetPolicy replaces limits and retention.
func (s *Store) SetPolicy(Policy) {}

// Layout returns the shape of the row keys.
func (s *Store) Layout() rowkey.Layout { return rowkey.Layout{} }

// NewBatch returns an empty batch from a pool.
func (s *Store) NewBatch(tenant string) *Batch { return &Batch{tenant: tenant} }

// Release returns a batch to the pool.
func (s *Store) Release(*Batch) {}

// Append returns once the batch's good points are durable and visible. An error means that
// nothing is promised and the sender should retry (503); bad points are in the Result.
func (s *Store) Append(ctx context.Context, b *Batch, d Describer) (Result, error) {
	return Result{}, errors.ErrUnsupported
}

// Flush returns when all that was written is flushed, merged and compacted.
func (s *Store) Flush(ctx context.Context) error { return errors.ErrUnsupported }

// FlushHead writes the head to the tables, without merging or compacting.
func (s *Store) FlushHead(ctx context.Context) error { return errors.ErrUnsupported }

// Delete removes what was written before the call; once it returns, no answer shows it.
func (s *Store) Delete(ctx context.Context, q Query) error { return errors.ErrUnsupported }

// Freeze holds off flushes, merges, deletions and log truncation while f runs. Writes go on.
func (s *Store) Freeze(f func() error) error { return errors.ErrUnsupported }

// State returns a small durable value that a higher layer keeps in the store, or nil.
func (s *Store) State(ctx context.Context, key string) ([]byte, error) {
	return nil, errors.ErrUnsupported
}

// SetState durably replaces such a value; nil removes it.
func (s *Store) SetState(ctx context.Context, key string, value []byte) error {
	return errors.ErrUnsupported
}

// Query selects series.
type Query struct {
	Tenant string
	// Min and Max bound the timestamps, both included. Any int64 is valid.
	Min, Max int64
	// Selectors are alternatives: a series is selected if it meets every matcher of any one.
	Selectors [][]*labels.Matcher
	// Hidden includes the series that are stored under a HiddenName.
	Hidden bool
	// RawDeltas reads a delta series as its points (ST to T, where T may repeat) instead of as
	// running totals, and leaves out any cumulative samples under the same labels.
	RawDeltas bool
}

// Selection is the series that a query matched, numbered from zero in no promised order. They
// are exact to the day, so one may have no sample in the range. It pins the head until closed,
// and is safe for concurrent use.
type Selection struct{}

// Select finds the matching series and reads no samples.
func (s *Store) Select(ctx context.Context, q Query) (*Selection, error) {
	return nil, errors.ErrUnsupported
}

// Len returns the number of series.
func (s *Selection) Len() int { return 0 }

// Labels builds the labels of series i; they outlive the selection.
func (s *Selection) Labels(i int) labels.Labels { return labels.EmptyLabels() }

// Label returns one label's value, or "", without building the rest.
func (s *Selection) Label(i int, name string) string { return "" }

// Traits returns the traits of series i, which are shared and must not be changed.
func (s *Selection) Traits(i int) *Traits { return nil }

// Parts returns the number of parts. Each is a bounded run of consecutive series.
func (s *Selection) Parts() int { return 0 }

// Part returns the series of a part: from first up to, not including, end.
func (s *Selection) Part(part int) (first, end int) { return 0, 0 }

// Read visits, in order, the part's series that have samples in the range and that keep accepts
// (nil accepts all). Timestamps rise strictly, stale markers are included, and histograms carry
// only gauge and explicit reset hints. The columns are valid during the call and may be changed;
// the histograms are the visitor's to keep. Different parts can be read at once.
func (s *Selection) Read(ctx context.Context, part int, keep func(i int) bool, visit func(i int, samples *codec.Samples) error) error {
	return errors.ErrUnsupported
}

// ReadExemplars visits the series that have exemplars in the range, oldest exemplar first.
func (s *Selection) ReadExemplars(ctx context.Context, visit func(i int, exemplars []exemplar.Exemplar) error) error {
	return errors.ErrUnsupported
}

// Explanation says where a selection's samples are and what reading them has cost so far.
type Explanation struct {
	Series, HeadSeries int
	Buckets            []int
	// Ranges holds the first row ranges of RangeCount.
	Ranges     []table.Range
	RangeCount int
	Tablets    int

	RowsRead, BytesRead, SamplesRead int64
}

// Explain describes the selection.
func (s *Selection) Explain(ctx context.Context) (Explanation, error) {
	return Explanation{}, errors.ErrUnsupported
}

// Close releases the head.
func (s *Selection) Close() {}

// LabelNames returns the sorted label names of the matching series; no selectors match all.
func (s *Store) LabelNames(ctx context.Context, q Query) ([]string, error) {
	return nil, errors.ErrUnsupported
}

// LabelValues returns the sorted values of a label in the matching series; no selectors match all.
func (s *Store) LabelValues(ctx context.Context, q Query, name string) ([]string, error) {
	return nil, errors.ErrUnsupported
}

// Metadata returns the newest metadata of each of the tenant's families, sorted by family.
func (s *Store) Metadata(tenant string) []Metadata { return nil }

// FamilyMetadata returns the metadata of one family.
func (s *Store) FamilyMetadata(tenant, family string) (Metadata, bool) { return Metadata{}, false }

// Tenants returns the sorted names of the tenants that have data.
func (s *Store) Tenants() []string { return nil }

// Stamp marks a point in the store's history of changes. It is valid only in this process.
type Stamp uint64

// Stamp returns the present point. Take it before reading what will be cached.
func (s *Store) Stamp() Stamp { return 0 }

// ChangedSince returns the earliest time whose samples may read differently now than at the
// stamp, through a write, a deletion or retention; math.MaxInt64 if none may.
func (s *Store) ChangedSince(tenant string, since Stamp) int64 { return 0 }

// Tally is a name and how many of something it has.
type Tally struct {
	Name  string
	Count int
}

// Cardinality describes a tenant's active series. Each list holds the largest first.
type Cardinality struct {
	Series, LabelPairs int
	MinTime, MaxTime   int64

	SeriesByMetric, ValuesByLabel, BytesByLabel, SeriesByLabelPair []Tally
	// RefusedByMetric counts the new series that a limit turned away.
	RefusedByMetric []Tally
}

// Cardinality describes the tenant's active series, with at most limit entries in each list.
func (s *Store) Cardinality(tenant string, limit int) Cardinality { return Cardinality{} }
