package nrql

import (
	"context"
	"fmt"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

type countingShare struct {
	scan.Share
	requests int
}

func (c *countingShare) FamilyMetadata(ctx context.Context, tenant, family string) (series.Metadata, bool, error) {
	c.requests++
	return c.Share.FamilyMetadata(ctx, tenant, family)
}

func (c *countingShare) Metadata(ctx context.Context, tenant string) ([]series.Metadata, error) {
	c.requests++
	return c.Share.Metadata(ctx, tenant)
}

func TestManyFamiliesCostFewRequests(t *testing.T) {
	store := seriestest.New(t)
	batch := store.NewBatch(tenant.Default)
	for i := 0; i < 100; i += 2 {
		batch.AddMetadata(series.Metadata{Family: fmt.Sprint("m", i), Type: model.MetricTypeCounter})
	}
	_, err := store.Append(t.Context(), batch, describer{})
	require.NoError(t, err)

	counting := &countingShare{Share: scan.Local(store)}
	share := rememberingMetadata(counting)
	for i := range 200 {
		family := i / 2
		m, found, err := share.FamilyMetadata(t.Context(), tenant.Default, fmt.Sprint("m", family))
		require.NoError(t, err)
		require.Equal(t, family%2 == 0, found)
		require.Equal(t, found, m.Type == model.MetricTypeCounter)
	}
	require.Equal(t, mostLookUps+1, counting.requests)
}
