// Package seriestest opens real stores for tests, on a file system in memory.
package seriestest

import (
	"context"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/tablet"
)

// New returns an empty store that does no background work and closes with the test.
func New(t testing.TB) *series.Store {
	t.Helper()
	store, _ := Open(t, vfs.NewMem(), series.Options{Manual: true})
	return store
}

// Open opens the store on a file system. It closes with the test, or earlier through shut.
func Open(t testing.TB, fs vfs.FS, opts series.Options) (store *series.Store, shut func()) {
	t.Helper()
	engine, err := tablet.Open("data", tablet.Options{FS: fs, Manual: true})
	if err != nil {
		t.Fatalf("opening the engine: %v", err)
	}
	closed := false
	shut = func() {
		if closed {
			return
		}
		if closed = true; store != nil {
			if err := store.Close(); err != nil {
				t.Errorf("closing the store: %v", err)
			}
		}
		if err := engine.Close(); err != nil {
			t.Errorf("closing the engine: %v", err)
		}
	}
	t.Cleanup(shut)
	if store, err = series.Open(context.Background(), engine, opts); err != nil {
		t.Fatalf("opening the store: %v", err)
	}
	return store, shut
}
