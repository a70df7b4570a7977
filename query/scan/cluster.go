package scan

import (
	"context"
	"slices"

	"github.com/salar/salar/storage/series"
)

// Cluster is a Store whose series lie on several nodes, to which work can be sent.
type Cluster interface {
	Store
	// Handle says how this node carries out one kind of task. Call it before the node serves.
	Handle(kind string, handler Handler)
	// Scatter has the holders of a query's series carry out a task, each on its own share. It returns
	// their replies in the order of their buckets, and charges the job for them: the caller releases
	// each reply's length. Every series is in exactly one share.
	Scatter(ctx context.Context, job *Job, q series.Query, kind string, task []byte) (replies [][]byte, err error)
}

// Handler carries out a task on a share of this node's series, for the tenant of its context. It
// must not wait for another node.
type Handler func(ctx context.Context, job *Job, share Share, task []byte) (reply []byte, err error)

// Share is some of a store's series.
type Share interface {
	Source
	Metadata(ctx context.Context, tenant string) ([]series.Metadata, error)
	FamilyMetadata(ctx context.Context, tenant, family string) (series.Metadata, bool, error)
}

// JoinExplanations returns the account of a selection whose shares have the given ones.
func JoinExplanations(shares []series.Explanation) (whole series.Explanation) {
	const mostRanges = 64
	for _, e := range shares {
		whole.Series, whole.HeadSeries = whole.Series+e.Series, whole.HeadSeries+e.HeadSeries
		whole.RangeCount, whole.Tablets = whole.RangeCount+e.RangeCount, whole.Tablets+e.Tablets
		whole.RowsRead, whole.BytesRead, whole.SamplesRead = whole.RowsRead+e.RowsRead, whole.BytesRead+e.BytesRead, whole.SamplesRead+e.SamplesRead
		whole.Buckets = append(whole.Buckets, e.Buckets...)
		whole.Ranges = append(whole.Ranges, e.Ranges[:min(len(e.Ranges), mostRanges-len(whole.Ranges))]...)
	}
	slices.Sort(whole.Buckets)
	return whole
}
