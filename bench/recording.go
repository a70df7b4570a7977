package main

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/bench/load"
	"github.com/salar/salar/bench/rig"
)

// recordings measures all the bytes that each recording adds to an empty store.
func (b *bench) recordings(ctx context.Context, _ size) error {
	if len(b.Recordings) == 0 {
		b.report.note("real: not run, since --recordings names no file.")
	}
	for _, path := range b.Recordings {
		recording, err := readRecording(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		rounds, perSample := []load.Round{replay(recording)}, figures{}
		b.eachStore(ctx, "real "+name, allStores(), flags{prometheus: {longBlocks}}, func(st *store) error {
			added, err := st.bytesAdded(ctx, rounds)
			if err == nil {
				err = st.readBack(ctx, recording)
			}
			if err == nil {
				perSample[st.name] = float64(added) / float64(load.Samples(rounds))
			}
			return err
		})
		target := goal{1.3, 2}
		if strings.Contains(name, "cloudwatch") { // Its values are mostly noise, which no store can shrink.
			target = goal{1, 1.3}
		}
		b.report.compare("real "+name+": bytes a sample", unit{format: decimal}, perSample, victoria, target)
	}
	return nil
}

// readRecording reads gzipped lines of {"metric":{…},"timestamps":[ms…],"values":["…"]}.
// A series may take several lines.
func readRecording(path string) (model.Matrix, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	var recording model.Matrix
	known := map[model.Fingerprint]*model.SampleStream{}
	for decoder, number := json.NewDecoder(text), 1; ; number++ {
		var line struct {
			Metric     model.Metric
			Timestamps []int64
			Values     []model.SampleValue
		}
		if err := decoder.Decode(&line); errors.Is(err, io.EOF) && number > 1 {
			break
		} else if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if len(line.Values) == 0 || len(line.Timestamps) != len(line.Values) {
			return nil, fmt.Errorf("line %d: %d timestamps and %d values", number, len(line.Timestamps), len(line.Values))
		}
		series := known[line.Metric.Fingerprint()]
		if series == nil {
			series = &model.SampleStream{Metric: line.Metric}
			known[line.Metric.Fingerprint()], recording = series, append(recording, series)
		}
		for i, t := range line.Timestamps {
			series.Values = append(series.Values, model.SamplePair{Timestamp: model.Time(t), Value: line.Values[i]})
		}
	}
	// The stores disagree on what a repeated timestamp means, so only its first sample is sent.
	for _, series := range recording {
		slices.SortStableFunc(series.Values, func(a, b model.SamplePair) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
		series.Values = slices.CompactFunc(series.Values, func(a, b model.SamplePair) bool { return a.Timestamp == b.Timestamp })
	}
	return recording, nil
}

// replay puts a recording's samples on one lane in the order of their time, as they first arrived.
func replay(recording model.Matrix) load.Round {
	type sample struct {
		labels []byte
		model.SamplePair
	}
	var samples []sample
	for _, series := range recording {
		builder := labels.NewBuilder(labels.EmptyLabels())
		for name, value := range series.Metric {
			builder.Set(string(name), string(value))
		}
		encoded := rig.AppendLabels(nil, builder.Labels())
		for _, pair := range series.Values {
			samples = append(samples, sample{encoded, pair})
		}
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.Timestamp, b.Timestamp) })

	round := load.Round{Samples: len(samples)}
	for batch := range slices.Chunk(samples, load.RequestSamples) {
		var message []byte
		for _, s := range batch {
			message = rig.RemoteWrite1.AppendSeries(message, s.labels, []int64{int64(s.Timestamp)}, []float64{float64(s.Value)}, nil)
		}
		round.Bodies[0] = append(round.Bodies[0], rig.RemoteWrite1.Compress(nil, message))
	}
	return round
}

func (s *store) bytesAdded(ctx context.Context, rounds []load.Round) (int64, error) {
	empty, err := s.diskBytes(ctx)
	if err != nil {
		return 0, err
	}
	if err := s.fill(ctx, load.RemoteWrite1, rounds, false); err != nil {
		return 0, err
	}
	full, err := s.diskBytes(ctx)
	return full - empty, err
}

// readBack requires every value bit for bit. VictoriaMetrics rounds by design, and that is noted.
func (s *store) readBack(ctx context.Context, recording model.Matrix) error {
	first, last := model.Latest, model.Earliest
	for _, series := range recording {
		first, last = min(first, series.Values[0].Timestamp), max(last, series.Values[len(series.Values)-1].Timestamp)
	}
	stored, err := s.evaluate(ctx, fmt.Sprintf(`{__name__=~".+"}[%s]`, model.Duration(last.Sub(first)+time.Second)), last.Time())
	if err != nil {
		return err
	}
	if s.name != victoria {
		return rig.Compare(recording, stored, 0)
	}
	changed, missing := differences(recording, stored)
	total := countPoints(recording)
	s.bench.report.note("%s: changed %.1f%% of the values, and left out %d NaNs.", s.label(), 100*float64(changed)/float64(total), total-countPoints(stored))
	if missing > 0 {
		return fmt.Errorf("%d samples are missing", missing)
	}
	return nil
}

// differences counts the recorded values, NaN aside, that came back changed or not at all.
func differences(recording, stored model.Matrix) (changed, missing int) {
	type key struct {
		series model.Fingerprint
		time   model.Time
	}
	values := map[key]model.SampleValue{}
	for _, series := range stored {
		fingerprint := series.Metric.Fingerprint()
		for _, pair := range series.Values {
			values[key{fingerprint, pair.Timestamp}] = pair.Value
		}
	}
	for _, series := range recording {
		fingerprint := series.Metric.Fingerprint()
		for _, pair := range series.Values {
			switch value, ok := values[key{fingerprint, pair.Timestamp}]; {
			case math.IsNaN(float64(pair.Value)):
			case !ok:
				missing++
			case !rig.Near(pair.Value, value, 0):
				changed++
			}
		}
	}
	return changed, missing
}
