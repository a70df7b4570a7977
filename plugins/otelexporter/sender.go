package otelexporter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"go.uber.org/zap"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType  = "application/x-protobuf"
	maxReplyBytes = 1 << 20
)

// sender posts batches as OTLP, and tells the queue which failures are worth another try.
type sender struct {
	config   *Config
	settings exporter.Settings
	client   *http.Client
	url      string
}

func (s *sender) start(ctx context.Context, host component.Host) (err error) {
	if s.url, err = url.JoinPath(s.config.Client.Endpoint, "v1/metrics"); err != nil {
		return err
	}
	if s.client, err = s.config.Client.ToClient(ctx, host.GetExtensions(), s.settings.TelemetrySettings); err != nil {
		return err
	}
	// A followed redirect can turn the POST into a GET, whose 200 would pass for a stored batch.
	s.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return nil
}

func (s *sender) shutdown(context.Context) error {
	if s.client != nil {
		s.client.CloseIdleConnections()
	}
	return nil
}

func (s *sender) push(ctx context.Context, batch pmetric.Metrics) error {
	body, err := pmetricotlp.NewExportRequestFromMetrics(batch).MarshalProto()
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	response, reply, err := s.post(ctx, body)
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == protobufType:
		return s.reportRefused(reply)
	case response.StatusCode == http.StatusRequestEntityTooLarge && batch.DataPointCount() > 1:
		return s.pushHalves(ctx, batch)
	}
	return failure(response, reply)
}

func (s *sender) post(ctx context.Context, body []byte) (*http.Response, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, nil, consumererror.NewPermanent(err)
	}
	request.Header.Set("Content-Type", protobufType)
	request.Header.Set("User-Agent", s.settings.BuildInfo.Command+"/"+s.settings.BuildInfo.Version)
	if s.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+string(s.config.Token))
	}
	if s.config.Tenant != "" {
		request.Header.Set("X-Scope-OrgID", s.config.Tenant)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return response, reply, err
}

// pushHalves delivers a batch that is past the server's limit. If either half may yet succeed,
// the whole batch is retried, which doubles nothing.
func (s *sender) pushHalves(ctx context.Context, batch pmetric.Metrics) error {
	var refusal error
	points := batch.DataPointCount()
	for _, bounds := range [][2]int{{0, points / 2}, {points / 2, points}} {
		err := s.push(ctx, slice(batch, bounds[0], bounds[1]))
		if consumererror.IsPermanent(err) {
			refusal = err
		} else if err != nil {
			return err
		}
	}
	return refusal
}

// reportRefused logs a partial success. OTLP forbids sending such a batch again.
func (s *sender) reportRefused(reply []byte) error {
	response := pmetricotlp.NewExportResponse()
	if err := response.UnmarshalProto(reply); err != nil {
		return fmt.Errorf("read the reply: %w", err)
	}
	if partial := response.PartialSuccess(); partial.RejectedDataPoints() > 0 || partial.ErrorMessage() != "" {
		s.settings.Logger.Warn("Salar refused part of a batch and stored the rest",
			zap.Int64("refused_points", partial.RejectedDataPoints()), zap.String("reason", partial.ErrorMessage()))
	}
	return nil
}

// failure describes a reply that acknowledged nothing, and retries the statuses that OTLP does.
// So it does a refused token, which a reload of the server can mend: the batch itself is good.
func failure(response *http.Response, reply []byte) error {
	var detail status.Status
	if response.Header.Get("Content-Type") == protobufType && proto.Unmarshal(reply, &detail) == nil {
		reply = []byte(detail.GetMessage())
	}
	err := fmt.Errorf("%s answered %s: %.1000s", response.Request.URL.Redacted(), response.Status, bytes.TrimSpace(reply))

	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 {
			return exporterhelper.NewThrottleRetry(err, time.Duration(seconds)*time.Second)
		}
		return err
	case http.StatusUnauthorized, http.StatusForbidden:
		return err
	case http.StatusOK:
		err = errors.Join(errors.New("the endpoint does not answer in OTLP"), err)
	}
	return consumererror.NewPermanent(err)
}
