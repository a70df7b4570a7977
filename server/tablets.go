package server

import (
	"context"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/internal/reply"
	"github.com/salar/salar/storage/series"
)

type tabletStatus struct {
	Table string `json:"table"`
	// Start and End are null at the ends of the table.
	Start *tabletBound `json:"start"`
	End   *tabletBound `json:"end"`
	Bytes int64        `json:"bytes"`
}

// tabletBound is a row key, decoded as far as the table's format and the caller's tenant allow.
type tabletBound struct {
	Hex      string            `json:"hex,omitempty"`
	Bucket   *int              `json:"bucket,omitempty"`
	Day      string            `json:"day,omitempty"`
	Tenant   string            `json:"tenant,omitempty"`
	Metric   string            `json:"metric,omitempty"`
	Promoted map[string]string `json:"promoted,omitempty"`
	// Hidden says that the rest of the key may belong to another tenant.
	Hidden bool `json:"hidden,omitempty"`
}

func (s *Server) answerTablets(w http.ResponseWriter, r *http.Request) {
	tablets, err := s.tablets(r.Context())
	if err != nil {
		reply.Error(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	reply.Data(w, tablets)
}

func (s *Server) tablets(ctx context.Context) ([]tabletStatus, error) {
	schemas, err := s.engine.Schemas(ctx, "")
	if err != nil {
		return nil, err
	}
	v := viewer{tenant: tenant.FromContext(ctx), seesAll: access.SeesAllTenants(ctx), layout: s.store.Layout()}
	statuses := []tabletStatus{}
	for _, schema := range schemas {
		t, err := s.engine.OpenTable(ctx, schema.Name)
		if err != nil {
			return nil, err
		}
		tablets, err := t.Tablets(ctx)
		if err != nil {
			return nil, err
		}
		for _, tb := range tablets {
			statuses = append(statuses, tabletStatus{schema.Name, v.bound(schema.Name, tb.Range.Start), v.bound(schema.Name, tb.Range.End), tb.Bytes})
		}
	}
	return statuses, nil
}

// viewer shows keys to one caller.
type viewer struct {
	tenant  string
	seesAll bool
	layout  rowkey.Layout
}

func (v viewer) bound(table string, key []byte) *tabletBound {
	if len(key) == 0 {
		return nil
	}
	bound := &tabletBound{}
	var fields rowkey.Fields
	if (table == series.SamplesTable || table == series.CatalogTable) && len(key) >= rowkey.DayPrefixSize {
		fields, _ = v.layout.Parse(key) // A bound may be only the start of a key.
		bound.Bucket, bound.Day = &fields.Bucket, time.UnixMilli(fields.Day.Start()).UTC().Format(time.DateOnly)
	}
	if !v.seesAll && fields.Tenant != v.tenant {
		bound.Hidden = true
		return bound
	}
	bound.Hex, bound.Tenant, bound.Metric = hex.EncodeToString(key), fields.Tenant, fields.Metric
	if table == series.SamplesTable {
		bound.Promoted = map[string]string{}
		for i, value := range fields.Promoted {
			bound.Promoted[v.layout.Promoted[i]] = value
		}
	}
	return bound
}
