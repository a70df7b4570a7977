package series

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/prometheus/model/labels"
)

// Options configure a store. The zero value is right for production.
type Options struct {
	// Buckets and Promote shape a new store. An existing one refuses values other than its own;
	// zero and nil accept them.
	Buckets int
	Promote []string
	// Memory is the process's memory limit in bytes, from which the store sizes its head, its
	// cache and its default series limit. Zero means 4 GiB.
	Memory int64
	Policy Policy
	// RollupRetention switches rollups on, and says how long they are kept. Zero accepts what the
	// store was last given, which for a new store is to have none.
	RollupRetention time.Duration
	// Cluster is set if other nodes share the engine. The store then opens with no bucket.
	Cluster Cluster
	// Secret seeds the wire keys. The nodes of a cluster share one; zero picks one at random.
	Secret uint64
	// Manual turns off background work, so that a test decides when to flush, merge and expire.
	Manual     bool
	Now        func() time.Time
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Policy holds the settings that can change while a store is open.
type Policy struct {
	Limits Limits
	// Retention is how long samples are kept unless a rule says otherwise. Zero is for ever.
	Retention time.Duration
	// RetentionRules are tried in order; the first that matches a series sets its retention.
	RetentionRules []RetentionRule
	// RetentionSize drops the oldest days while the tables hold more bytes. Zero is no limit.
	RetentionSize int64
}

// RetentionRule gives some series a retention of their own.
type RetentionRule struct {
	// Tenant is empty for every tenant.
	Tenant   string
	Matchers []*labels.Matcher
	// Retention is zero to keep for ever.
	Retention time.Duration
}

// Limits bound what senders can store. Zero selects the default.
type Limits struct {
	LabelsPerSeries int // 128
	LabelNameBytes  int // 1 KiB
	LabelValueBytes int // 16 KiB
	Series          int // what memory allows
	SeriesPerTenant int // none
	SeriesPerMetric int // none
	Tenants         int // 10,000

	// elsewhere is what the other nodes of a cluster hold of the writer's tenant.
	elsewhere *Census
}

const defaultMemory = 4 << 30

func (l Limits) withDefaults() Limits {
	l.LabelsPerSeries = cmp.Or(l.LabelsPerSeries, 128)
	l.LabelNameBytes = cmp.Or(l.LabelNameBytes, 1<<10)
	l.LabelValueBytes = cmp.Or(l.LabelValueBytes, 16<<10)
	l.Tenants = cmp.Or(l.Tenants, 10_000)
	return l
}
