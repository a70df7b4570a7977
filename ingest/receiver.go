// Package ingest holds what the write protocols share: their options and pool of memory, committing
// to the store in bounded instalments, and metrics.
package ingest

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/storage/series"
)

// The defaults of Options.
const (
	DefaultMaxBodyBytes  = 64 << 20
	DefaultInFlightBytes = 256 << 20
)

// Options are the settings of every write protocol. The zero value is right for production.
type Options struct {
	// MaxBodyBytes limits a request's body, both before and after decompression.
	MaxBodyBytes int64
	// InFlightBytes limits the memory of all the requests in progress. Only the oldest of them may
	// go past it, so that a request within MaxBodyBytes always gets its turn.
	InFlightBytes int64
	// DropResourceAttributes names OTLP resource attributes that are not stored.
	DropResourceAttributes []string
	// KeepCommandLines stores a process's command line and arguments, which may hold secrets.
	KeepCommandLines bool
	// Admit, if set, is asked before every write to the store. Its error turns the sender away for now.
	Admit func() error
}

func (o Options) withDefaults() *Options {
	o.MaxBodyBytes = cmp.Or(o.MaxBodyBytes, DefaultMaxBodyBytes)
	o.InFlightBytes = cmp.Or(o.InFlightBytes, DefaultInFlightBytes)
	o.DropResourceAttributes = slices.Clone(o.DropResourceAttributes)
	if !o.KeepCommandLines {
		o.DropResourceAttributes = append(o.DropResourceAttributes, "process.command_args", "process.command_line")
	}
	return &o
}

// Receiver is the state that all of a server's write handlers share.
type Receiver struct {
	store   series.Appender
	options atomic.Pointer[Options]
	pool    *intake.Pool
	metrics *metrics
}

// NewReceiver returns a receiver that writes to the store. The registerer may be nil.
func NewReceiver(store series.Appender, opts Options, reg prometheus.Registerer) *Receiver {
	r := &Receiver{store: store, pool: intake.NewPool(DefaultInFlightBytes)}
	r.metrics = newMetrics(reg, r.pool)
	r.SetOptions(opts)
	return r
}

// SetOptions replaces the options, for the requests that begin afterwards.
func (r *Receiver) SetOptions(opts Options) {
	filled := opts.withDefaults()
	r.options.Store(filled)
	r.pool.SetLimit(filled.InFlightBytes)
}
