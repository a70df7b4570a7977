package series

import (
	"math"
	"sort"
	"strings"
	"sync"

	"github.com/salar/salar/rowkey"
)

// Stamp marks a point in the store's history of changes. It is valid only in this process.
type Stamp uint64

// changeLog remembers how far back each tenant's recent changes reached, for result caches.
type changeLog struct {
	mu    sync.Mutex
	stamp Stamp
	// moved is when buckets last came or went, or a tenant was forgotten.
	moved   Stamp
	tenants map[string]*tenantChanges
}

type tenantChanges struct {
	// changes rise in both stamp and time: one that reaches further back absorbs those before it.
	changes  []change
	replicas bool
}

type change struct {
	stamp    Stamp
	earliest int64
}

const maxChanges = 512

func (c *changeLog) tenantLocked(tenant string) *tenantChanges {
	if c.tenants == nil {
		c.tenants = map[string]*tenantChanges{}
	}
	if c.tenants[tenant] == nil {
		c.tenants[strings.Clone(tenant)] = &tenantChanges{}
	}
	return c.tenants[tenant]
}

// note records a change, after it is visible and before it is acknowledged.
func (c *changeLog) note(tenant string, earliest int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tenantLocked(tenant)
	if t.replicas {
		earliest -= 2 * replicaReach
	}
	kept := sort.Search(len(t.changes), func(i int) bool { return t.changes[i].earliest >= earliest })
	c.stamp++
	t.changes = append(t.changes[:kept], change{c.stamp, earliest})
	if len(t.changes) == maxChanges {
		// Joining neighbours only makes the answer more cautious.
		for i := range maxChanges / 2 {
			t.changes[i] = change{t.changes[2*i+1].stamp, t.changes[2*i].earliest}
		}
		t.changes = t.changes[:maxChanges/2]
	}
}

// noteAll records that anything may have changed.
func (c *changeLog) noteAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stamp++
	c.moved = c.stamp
}

// forget drops the changes of some tenants. Not knowing them any more counts as a change to all.
func (c *changeLog) forget(unused func(tenant string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for tenant := range c.tenants {
		if unused(tenant) {
			delete(c.tenants, tenant)
			c.stamp++
			c.moved = c.stamp
		}
	}
}

// noteReplicas records that the tenant's writes can change how earlier samples read.
func (c *changeLog) noteReplicas(tenant string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tenantLocked(tenant).replicas = true
}

// Stamp returns the present point. Take it before reading what will be cached.
func (s *Store) Stamp() Stamp {
	s.changes.mu.Lock()
	defer s.changes.mu.Unlock()
	return s.changes.stamp
}

// ChangedSince returns the earliest time whose samples may read differently now than at the
// stamp, through a write, a deletion or retention; math.MaxInt64 if none may.
func (s *Store) ChangedSince(tenant string, since Stamp) int64 {
	s.changes.mu.Lock()
	defer s.changes.mu.Unlock()
	if since < s.changes.moved {
		return -rowkey.DayMillis
	}
	if t := s.changes.tenants[tenant]; t != nil {
		if i := sort.Search(len(t.changes), func(i int) bool { return t.changes[i].stamp > since }); i < len(t.changes) {
			return t.changes[i].earliest
		}
	}
	return math.MaxInt64
}
