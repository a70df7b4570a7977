package remotewrite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

// The tags that both versions share.
const (
	tagLabels  = 1<<3 | wire.Bytes // of a series or an exemplar
	tagSamples = 2<<3 | wire.Bytes

	tagSampleValue = 1<<3 | wire.Fixed64
	tagSampleTime  = 2<<3 | wire.Varint
	tagSampleStart = 3<<3 | wire.Varint

	tagExemplarValue = 2<<3 | wire.Fixed64
	tagExemplarTime  = 3<<3 | wire.Varint

	tagMetadataType = 1<<3 | wire.Varint
)

var (
	errTooManyLabels    = fmt.Errorf("the series has more than the limit of %d labels", ingest.MaxLabels)
	errExemplarTooLarge = fmt.Errorf("an exemplar's labels are over the limit of %d characters", exemplar.ExemplarMaxLabelSetLength)
)

// version is what differs between the protocol's versions, below the level of a series.
type version interface {
	ingest.Format[[]byte]
	// appendLabels appends the labels of a series or an exemplar.
	appendLabels(dst []labels.Label, message []byte) ([]labels.Label, error)
}

// points adds the samples, histograms and exemplars of either version. An entry's origin is the
// message of its series, or as much of it as describes the series.
type points struct {
	ingest.Writer[[]byte]
	version    version
	histograms histogramParser
	labels     []labels.Label
	builder    labels.ScratchBuilder
}

func (p *points) attach(q *ingest.Request, v version) {
	p.Attach(q, v)
	p.version = v
}

func (p *points) finish() error {
	err := p.Finish()
	p.histograms.reset()
	p.builder = labels.ScratchBuilder{}
	p.labels = nil
	return err
}

// Refused has nothing to add: the reply names only the first refusal.
func (*points) Refused(*[]byte, series.Refusal) {}

// addAll adds the points of a series to the current entry.
func (p *points) addAll(message []byte, tagHistograms, tagExemplars uint64) {
	r := wire.NewReader(message)
	for r.Next() {
		var err error
		switch r.Tag {
		case tagSamples:
			p.Continue()
			p.addSample(r.Bytes())
		case tagHistograms:
			p.Continue()
			err = p.addHistogram(r.Bytes())
		case tagExemplars:
			p.Continue()
			err = p.addExemplar(r.Bytes())
		}
		if errors.Is(err, wire.ErrMalformed) {
			p.Fail(err)
			return
		}
		if err != nil {
			p.refuse(message, err)
		}
	}
	p.Fail(r.Err())
}

func (p *points) refuse(message []byte, reason error) {
	p.Refuse(func() error {
		set, _ := p.version.appendLabels(nil, message) // Whatever parses helps to name the series.
		return fmt.Errorf("series %s: %w", ingest.NameSeries(set), reason)
	})
}

// usualSample is the size of a sample with a value and a time from 1971 to 2109.
const usualSample = 16

func (p *points) addSample(message []byte) {
	if len(message) == usualSample && message[0] == tagSampleValue && message[9] == tagSampleTime {
		// Five bytes that continue and one that ends: gather their groups of seven bits.
		if x := binary.LittleEndian.Uint64(message[8:]) >> 16; x&0x808080808080 == 0x008080808080 {
			x = x&0x007f007f007f | x&0x7f007f007f00>>1
			x = x&0x3fff | x&0x3fff0000>>2 | x&0x3fff00000000>>4
			p.Batch.AddFloat(int64(x), 0, math.Float64frombits(binary.LittleEndian.Uint64(message[1:])))
			return
		}
	}
	var t, st int64
	var v float64
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagSampleValue:
			v = r.Float()
		case tagSampleTime:
			t = r.Int()
		case tagSampleStart:
			st = r.Int()
		}
	}
	p.Fail(r.Err())
	p.Batch.AddFloat(t, st, v)
}

func (p *points) addHistogram(message []byte) error {
	sample, err := p.histograms.parse(message)
	if err != nil {
		return err
	}
	p.Weigh(histogramWeight + 8*len(message))
	p.Batch.AddHistogram(sample.T, sample.ST, sample.H)
	return nil
}

func (p *points) addExemplar(message []byte) error {
	var e exemplar.Exemplar
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagExemplarValue:
			e.Value = r.Float()
		case tagExemplarTime:
			e.Ts = r.Int()
		}
	}
	var err error
	if p.labels, err = p.version.appendLabels(p.labels[:0], message); err != nil {
		return err
	}
	var ok bool
	if e.Labels, ok = ingest.ExemplarLabels(&p.builder, p.labels); !ok {
		return errExemplarTooLarge
	}
	e.HasTs = e.Ts != 0
	p.AddExemplar(e)
	return nil
}

// metricType translates the enumeration that both versions share.
func metricType(number uint64) (model.MetricType, series.Type) {
	switch number {
	case 1:
		return model.MetricTypeCounter, series.Counter
	case 2:
		return model.MetricTypeGauge, series.Gauge
	case 3:
		return model.MetricTypeHistogram, series.Histogram
	case 4:
		return model.MetricTypeGaugeHistogram, series.GaugeHistogram
	case 5:
		return model.MetricTypeSummary, series.Summary
	case 6:
		return model.MetricTypeInfo, series.Gauge
	case 7:
		return model.MetricTypeStateset, series.Gauge
	}
	return model.MetricTypeUnknown, series.Unknown
}

func (p *points) addMetadata(m series.Metadata) {
	const weight = 64
	p.MakeRoom()
	p.Weigh(weight)
	p.WeighLabels(len(m.Family) + len(m.Help) + len(m.Unit))
	p.Batch.AddMetadata(m)
}
