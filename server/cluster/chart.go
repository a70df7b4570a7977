package cluster

import (
	"cmp"
	"slices"

	"github.com/salar/salar/rowkey"
)

// State says whether a node is given buckets.
type State string

// The states of a node. Only the node itself changes its state.
const (
	// Standby has just joined, is resting after a failure, or cannot be reached by the others.
	Standby State = "standby"
	Active  State = "active"
	Leaving State = "leaving"
)

// chart lists the members and their leases. It is one cell, so any number of buckets move in one
// conditional write. A lease leaves a member only by that member's own write, once it has stopped
// serving the bucket, or after its session was revoked.
type chart struct {
	version int64
	// members are in the order in which they joined.
	members []member
}

// member is one session of a node.
type member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	// Seat is the machine and the listener, which no two running nodes share.
	Seat   string           `json:"seat"`
	State  State            `json:"state"`
	Leases rowkey.BucketSet `json:"leases"`
}

// member returns nil if the session is not in the chart.
func (c *chart) member(id string) *member {
	if i := slices.IndexFunc(c.members, func(m member) bool { return m.ID == id }); i >= 0 {
		return &c.members[i]
	}
	return nil
}

func (c *chart) remove(id string) {
	c.members = slices.DeleteFunc(c.members, func(m member) bool { return m.ID == id })
}

// active returns the active members, other than the one named.
func (c *chart) active(except string) (found []*member) {
	for i := range c.members {
		if m := &c.members[i]; m.State == Active && m.ID != except {
			found = append(found, m)
		}
	}
	return found
}

// unleased returns those of the buckets that no member has.
func (c *chart) unleased(buckets rowkey.BucketSet) rowkey.BucketSet {
	for _, m := range c.members {
		buckets = buckets.Without(m.Leases)
	}
	return buckets
}

// spread gives each bucket without a lease to the active member that has the fewest.
func (c *chart) spread(all rowkey.BucketSet) {
	active := c.active("")
	if len(active) == 0 {
		return
	}
	for bucket := range c.unleased(all).All() {
		slices.MinFunc(active, func(a, b *member) int { return cmp.Compare(a.Leases.Len(), b.Leases.Len()) }).Leases.Add(bucket)
	}
}

// surplus returns how many leases a member should give up. Where the buckets do not divide
// evenly, the oldest of those who have odd ones keep them, so that none moves without need.
func (c *chart) surplus(m *member, buckets int) int {
	if m.State != Active {
		if m.State == Standby && len(c.active("")) == 0 {
			return 0
		}
		return m.Leases.Len()
	}
	active := c.active("")
	quota, odd := buckets/len(active), buckets%len(active)
	above := slices.DeleteFunc(active, func(other *member) bool { return other.Leases.Len() <= quota })
	if slices.Index(above, m) < odd {
		quota++
	}
	return max(0, m.Leases.Len()-quota)
}

// pick returns n buckets, taking all of one set before any of the next.
func pick(n int, sets ...rowkey.BucketSet) (picked rowkey.BucketSet) {
	for _, set := range sets {
		for bucket := range set.All() {
			if picked.Len() < n {
				picked.Add(bucket)
			}
		}
	}
	return picked
}
