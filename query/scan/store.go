package scan

import (
	"context"
	"time"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// Store is what queries run on: one machine's store, or a whole cluster. Unless a comment says
// otherwise, the methods of these interfaces mean what those of the same name do in package series.
type Store interface {
	Source
	Catalog
	// Appender takes the results of rules.
	series.Appender
	Delete(ctx context.Context, q series.Query) error
	// Changes returns the present point in the store's history, and the earliest time at which the
	// query's series may read differently now than at an earlier point. Since may be nil.
	Changes(ctx context.Context, q series.Query, since Stamp) (now Stamp, earliest int64, err error)
}

// Stamp marks a point in a store's history of changes.
type Stamp []byte

// Source finds series. A selection can be read for as long as the context of its Select lasts.
type Source interface {
	Select(ctx context.Context, q series.Query) (Selection, error)
}

// Catalog describes series without reading their samples.
type Catalog interface {
	LabelNames(ctx context.Context, q series.Query) ([]string, error)
	LabelValues(ctx context.Context, q series.Query, name string) ([]string, error)
	MetricNames(ctx context.Context, q series.Query) ([]string, error)
	Metadata(ctx context.Context, tenant string) ([]series.Metadata, error)
	FamilyMetadata(ctx context.Context, tenant, family string) (series.Metadata, bool, error)
	Cardinality(ctx context.Context, tenant string, limit int) (series.Cardinality, error)
}

// Selection is the series that a query matched.
type Selection interface {
	Len() int
	Labels(i int) labels.Labels
	Label(i int, name string) string
	Traits(i int) *series.Traits

	Parts() int
	Part(part int) (first, end int)
	Read(ctx context.Context, part int, keep func(i int) bool, visit func(i int, samples *codec.Samples) error) error
	ReadExemplars(ctx context.Context, visit func(i int, exemplars []exemplar.Exemplar) error) error
	History() History

	Explain(ctx context.Context) (series.Explanation, error)
	Close()
}

// History reads a selection as far back as its rollups go.
type History interface {
	Read(ctx context.Context, part int, keep func(i int) bool, visit func(i int, samples *codec.Samples) error) error
	ReadRollups(ctx context.Context, part int, keep func(i int) bool, slot int64,
		take func(i int, r Rollup) (taken bool, err error), visit func(i int, samples *codec.Samples) error) error
	Resolution() time.Duration
}

// Rollup is one series' aggregates, in one tier.
type Rollup interface {
	Column(a series.Aggregate) *codec.Samples
	Deltas() bool
	HidesFalls() bool
}
