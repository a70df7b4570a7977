// Package datasource answers Grafana's queries and health checks from Salar's public API.
package datasource

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/instancemgmt"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/grafana/grafana-plugin-sdk-go/experimental/concurrent"
)

const (
	defaultScrapeInterval = "15s"
	concurrentQueries     = 10
)

// options is the data source's jsonData, beside the HTTP settings that the SDK reads.
type options struct {
	Tenant         string `json:"tenant"`
	ScrapeInterval string `json:"timeInterval"`
}

// source is one configured data source.
type source struct {
	client         *client
	scrapeInterval time.Duration
	// fault is what is wrong with the settings. Grafana would hide it if New returned it.
	fault error
}

// New makes a data source from its settings.
func New(ctx context.Context, settings backend.DataSourceInstanceSettings) (instancemgmt.Instance, error) {
	s := &source{}
	s.fault = s.configure(ctx, settings)
	return s, nil
}

func (s *source) configure(ctx context.Context, settings backend.DataSourceInstanceSettings) (err error) {
	var o options
	if len(settings.JSONData) > 0 {
		if err := json.Unmarshal(settings.JSONData, &o); err != nil {
			return fmt.Errorf("read the data source's settings: %w", err)
		}
	}
	if s.scrapeInterval, err = parseDuration("scrape interval", cmp.Or(o.ScrapeInterval, defaultScrapeInterval)); err != nil {
		return err
	}
	s.client, err = newClient(ctx, settings, o.Tenant)
	return err
}

// Dispose is called once new settings have replaced these.
func (s *source) Dispose() {
	if s.client != nil {
		s.client.http.CloseIdleConnections()
	}
}

// CheckHealth passes if the address is a Salar's and the token may read the tenant.
func (s *source) CheckHealth(ctx context.Context, _ *backend.CheckHealthRequest) (*backend.CheckHealthResult, error) {
	version, err := s.serverVersion(ctx)
	if err != nil {
		return &backend.CheckHealthResult{Status: backend.HealthStatusError, Message: err.Error()}, nil
	}
	return &backend.CheckHealthResult{Status: backend.HealthStatusOk, Message: "Connected to Salar " + version}, nil
}

func (s *source) serverVersion(ctx context.Context) (string, error) {
	if s.fault != nil {
		return "", s.fault
	}
	var build struct{ SalarVersion string }
	if _, err := s.client.get(ctx, "status/buildinfo", nil, &build); err != nil {
		return "", err
	}
	if build.SalarVersion == "" {
		return "", errors.New("the server speaks Prometheus's API, but is not Salar")
	}
	return build.SalarVersion, nil
}

// QueryData answers each query by itself, so that one failure spoils no other.
func (s *source) QueryData(ctx context.Context, request *backend.QueryDataRequest) (*backend.QueryDataResponse, error) {
	forExpression := request.Headers[backend.FromAlertHeaderName] == "true" || request.GetHTTPHeader("X-Grafana-From-Expr") == "true"
	return concurrent.QueryData(ctx, request, func(ctx context.Context, q concurrent.Query) backend.DataResponse {
		frames, err := s.answer(ctx, q.DataQuery, forExpression)
		if err != nil {
			failed := &statusError{status: backend.StatusBadRequest}
			errors.As(err, &failed)
			return backend.ErrDataResponseWithSource(failed.status, backend.ErrorSourceDownstream, err.Error())
		}
		return backend.DataResponse{Frames: frames}
	}, concurrentQueries)
}

// result is a query's frames, with the text that was run and what the server remarked on it.
type result struct {
	frames   data.Frames
	executed string
	notices  []data.Notice
}

func (s *source) answer(ctx context.Context, given backend.DataQuery, forExpression bool) (data.Frames, error) {
	if s.fault != nil {
		return nil, s.fault
	}
	q, err := newQuery(given, s.scrapeInterval, forExpression)
	if err != nil {
		return nil, err
	}
	var r result
	switch q.kind {
	case rangeKind, instantKind:
		r, err = s.promQL(ctx, q)
	case nrqlKind:
		r, err = s.nrql(ctx, q)
	case labelNamesKind, labelValuesKind:
		r, err = s.labelOptions(ctx, q)
	case nrqlValuesKind:
		r, err = s.nrqlOptions(ctx, q)
	default:
		err = fmt.Errorf("unknown query type %q", q.kind)
	}
	if err != nil {
		return nil, err
	}
	if len(r.frames) == 0 {
		// One frame without fields means "no data", and can still carry notices.
		r.frames = data.Frames{newFrame(data.FrameTypeUnknown)}
	}
	r.frames[0].Meta.ExecutedQueryString = r.executed
	r.frames[0].AppendNotices(r.notices...)
	return r.frames, nil
}
