package server

import (
	"bytes"
	"context"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/internal/reply"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/tableserver"
	"github.com/salar/salar/storage/tablet"
)

type tabletStatus struct {
	Table string `json:"table"`
	// Tenant is empty for the store's own tables, which all tenants share.
	Tenant string `json:"tenant,omitempty"`
	// Start and End are null at the ends of the table.
	Start *tabletBound `json:"start"`
	End   *tabletBound `json:"end"`
	Bytes int64        `json:"bytes"`
	Load  tabletLoad   `json:"load"`
}

type tabletLoad struct {
	CellsRead    float64 `json:"cellsReadPerSecond"`
	BytesRead    float64 `json:"bytesReadPerSecond"`
	RowsWritten  float64 `json:"rowsWrittenPerSecond"`
	BytesWritten float64 `json:"bytesWrittenPerSecond"`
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
	tablets, err := s.engine.Status(r.Context())
	if err != nil {
		reply.Error(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	reply.Data(w, s.viewer(r.Context()).statuses(tablets))
}

func (s *Server) viewer(ctx context.Context) viewer {
	return viewer{tenant: tenant.FromContext(ctx), seesAll: access.SeesAllTenants(ctx), layout: s.store.Layout()}
}

// hasSeriesKeys reports whether one of the store's tables has a row for each series.
func hasSeriesKeys(table string) bool {
	return table == series.SamplesTable || table == series.PacksTable || table == series.FineRollupsTable || table == series.HourlyRollupsTable
}

// hasRowKeys reports whether one of the store's tables has keys that start as rowkey's do.
func hasRowKeys(table string) bool {
	return hasSeriesKeys(table) || table == series.CatalogTable
}

// ownsRow reports whether a row of one of the store's tables holds only the tenant's data.
func ownsRow(name, table string, row []byte) bool {
	return hasRowKeys(table) && len(row) > rowkey.DayPrefixSize && bytes.HasPrefix(row[rowkey.DayPrefixSize:], rowkey.AppendField(nil, name))
}

// viewer shows tablets to one caller.
type viewer struct {
	tenant  string
	seesAll bool
	layout  rowkey.Layout
}

func (v viewer) statuses(tablets []tablet.Status) []tabletStatus {
	statuses := []tabletStatus{}
	for _, t := range tablets {
		status := tabletStatus{
			Table: t.Table, Bytes: t.Bytes, Load: tabletLoad(t.Load),
			Start: v.bound(t.Table, t.Range.Start), End: v.bound(t.Table, t.Range.End),
		}
		if owner, name, owned := tableserver.Owner(t.Table); owned {
			status.Tenant, status.Table = owner, name
		}
		if v.seesAll || status.Tenant == "" || status.Tenant == v.tenant {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

func (v viewer) bound(table string, key []byte) *tabletBound {
	if len(key) == 0 {
		return nil
	}
	bound := &tabletBound{}
	var fields rowkey.Fields
	if hasRowKeys(table) && len(key) >= rowkey.DayPrefixSize {
		fields, _ = v.layout.Parse(key) // A bound may be only the start of a key.
		bound.Bucket, bound.Day = &fields.Bucket, time.UnixMilli(fields.Day.Start()).UTC().Format(time.DateOnly)
	}
	if owner, _, owned := tableserver.Owner(table); !v.seesAll && (!owned || owner != v.tenant) && !ownsRow(v.tenant, table, key) {
		bound.Hidden = true
		return bound
	}
	bound.Hex, bound.Tenant, bound.Metric = hex.EncodeToString(key), fields.Tenant, fields.Metric
	if hasSeriesKeys(table) {
		bound.Promoted = map[string]string{}
		for i, value := range fields.Promoted {
			bound.Promoted[v.layout.Promoted[i]] = value
		}
	}
	return bound
}
