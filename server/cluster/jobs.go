package cluster

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/salar/salar/rowkey"
)

// A job, such as a rule group, belongs to the holder of the bucket that its name hashes to.
func (n *Node) bucketOf(job string) int { return int(xxh3.HashString(job) % uint64(n.buckets.Len())) }

// Term returns the node's session if it has the job now, and otherwise "".
func (n *Node) Term(ctx context.Context, job string) string {
	id := n.sessionID()
	if id == "" {
		return ""
	}
	var bucket rowkey.BucketSet
	if bucket.Add(n.bucketOf(job)); !n.holds(bucket) || n.Confirm(ctx) != nil {
		return ""
	}
	return id
}

// NewSurvey returns a function that has the nodes report on a tenant, each job once. Call it
// before Start, with a name of its own.
func (n *Node) NewSurvey(name string, report func(ctx context.Context, tenant string, covers func(job string) bool) ([]byte, error)) func(ctx context.Context, tenant string) ([][]byte, error) {
	return n.newErrand(name, func(ctx context.Context, request errandRequest) ([]byte, error) {
		return report(ctx, request.Tenant, func(job string) bool { return request.Buckets.Has(n.bucketOf(job)) })
	}).run
}
