package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/rig"
)

// decodeAnswer reads a reply of the Prometheus API. A look-up's strings become a vector, so that
// every answer is compared in one way.
func decodeAnswer(body []byte) (model.Value, error) {
	var envelope struct{ Data json.RawMessage }
	if err := json.Unmarshal(body, &envelope); err != nil {
		return nil, err
	}
	if len(envelope.Data) > 0 && envelope.Data[0] == '[' {
		var found []model.LabelValue
		err := json.Unmarshal(envelope.Data, &found)
		vector := make(model.Vector, len(found))
		for i, text := range found {
			vector[i] = &model.Sample{Metric: model.Metric{"found": text}}
		}
		return vector, err
	}
	var data struct {
		ResultType model.ValueType
		Result     json.RawMessage
	}
	if err := json.Unmarshal(envelope.Data, &data); err != nil {
		return nil, err
	}
	switch data.ResultType {
	case model.ValVector:
		return decodeAs[model.Vector](data.Result)
	case model.ValMatrix:
		return decodeAs[model.Matrix](data.Result)
	default:
		return nil, fmt.Errorf("unexpected result type %s", data.ResultType)
	}
}

func decodeAs[V model.Value](text []byte) (model.Value, error) {
	var value V
	err := json.Unmarshal(text, &value)
	return value, err
}

// countPoints returns the number of values in a PromQL answer or a look-up.
func countPoints(value model.Value) (n int) {
	for _, series := range rig.AsMatrix(value) {
		n += len(series.Values)
	}
	return n
}

// checkAnswer fails an empty answer, which would make a timing meaningless, and one that is not
// the reference's, if there is a reference.
func checkAnswer(reference model.Value, body []byte) error {
	got, err := decodeAnswer(body)
	switch {
	case err != nil:
		return err
	case countPoints(got) == 0:
		return errors.New("the answer is empty")
	case reference == nil:
		return nil
	}
	return rig.Compare(reference, got, rig.Tolerance)
}

func unixSeconds(t time.Time) string {
	return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', -1, 64)
}

// evaluate runs an instant query that is not timed.
func (s *store) evaluate(ctx context.Context, text string, at time.Time) (model.Matrix, error) {
	parameters := url.Values{"query": {text}, "time": {unixSeconds(at)}, "nocache": {"1"}}
	body, err := s.Do(ctx, http.MethodGet, "/api/v1/query?"+parameters.Encode(), nil, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text, err)
	}
	value, err := decodeAnswer(body)
	return rig.AsMatrix(value), err
}

// checkCount fails unless the store holds exactly the samples that it was sent.
func (s *store) checkCount(ctx context.Context, f *fleet.Fleet, scrapes, want int) error {
	// One query for all names would fail in Prometheus, where dropping them makes series collide.
	span := model.Duration(f.Time(scrapes + 1).Sub(f.Start))
	var counted atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0)) // Prometheus gives a query one core.
	for _, name := range fleet.MetricNames() {
		group.Go(func() error {
			answer, err := s.evaluate(ctx, fmt.Sprintf("sum(count_over_time(%s[%s]))", name, span), f.Time(scrapes))
			for _, series := range answer {
				counted.Add(int64(series.Values[0].Value))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if got := int(counted.Load()); got != want {
		return fmt.Errorf("holds %d samples, but was sent %d", got, want)
	}
	return nil
}
