package nrql

import (
	"context"
	"sync"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// mostLookUps is how many families a query looks up one by one, before it reads them all at once.
const mostLookUps = 16

// declarations is a cluster's series with the metadata that one query has read, since there each
// look-up is a request to the engine.
type declarations struct {
	scan.Share

	mu       sync.Mutex
	known    map[string]series.Metadata
	complete bool
}

func rememberingMetadata(share scan.Share) scan.Share {
	return &declarations{Share: share, known: map[string]series.Metadata{}}
}

func (d *declarations) FamilyMetadata(ctx context.Context, tenant, family string) (m series.Metadata, found bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, asked := d.known[family]; !asked && !d.complete {
		err = d.load(ctx, tenant, family)
	}
	m = d.known[family]
	return m, m.Family != "", err
}

func (d *declarations) load(ctx context.Context, tenant, family string) error {
	if len(d.known) < mostLookUps {
		m, _, err := d.Share.FamilyMetadata(ctx, tenant, family)
		if err == nil {
			d.known[family] = m
		}
		return err
	}
	all, err := d.Metadata(ctx, tenant)
	for _, m := range all {
		d.known[m.Family] = m
	}
	d.complete = err == nil
	return err
}
