// Package demo makes up the metrics of a small shop: its hosts, its services and their troubles.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/series"
)

const (
	// History is how far back the fleet's samples reach when it starts.
	History = 3 * time.Hour
	// Interval is the time between samples.
	Interval = 15 * time.Second

	stepsPerBatch = 40
)

// reporter is a host or an instance of a service.
type reporter interface {
	// report moves on by one interval, and records its samples.
	report(m moment, out *recorder)
}

// Fleet writes its samples to the default tenant of a store.
type Fleet struct {
	reporters []reporter
	out       *recorder
	random    *rand.Rand
	// present is when the fleet was made, and next the time of its next samples.
	present, next time.Time
}

// New returns a fleet whose history ends now. It has written nothing yet.
func New(store *series.Store, now time.Time) *Fleet {
	first := now.Add(-History).Truncate(Interval)
	out := &recorder{store: store, batch: store.NewBatch(tenant.Default), started: first.Add(-Interval).UnixMilli()}
	return &Fleet{reporters: append(hosts(), services()...), out: out, random: rand.New(rand.NewPCG(1, 2)), present: now, next: first}
}

// Advance writes the samples that are due by a time.
func (f *Fleet) Advance(ctx context.Context, until time.Time) error {
	for !f.next.After(until) {
		for step := 0; step < stepsPerBatch && !f.next.After(until); step++ {
			f.out.now = f.next.UnixMilli()
			for _, r := range f.reporters {
				r.report(moment{age: f.next.Sub(f.present), Rand: f.random}, f.out)
			}
			f.next = f.next.Add(Interval)
		}
		if err := f.out.commit(ctx); err != nil {
			return fmt.Errorf("writing the demo's samples: %w", err)
		}
	}
	return nil
}

// Run keeps the fleet live until the context ends.
func (f *Fleet) Run(ctx context.Context, logger *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(f.next)):
		}
		if err := f.Advance(ctx, time.Now()); err != nil && !errors.Is(err, context.Canceled) {
			logger.Error("the demo lost some samples", "err", err)
		}
	}
}
