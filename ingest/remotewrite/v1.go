package remotewrite

import (
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	tagSeriesV1   = 1<<3 | wire.Bytes
	tagMetadataV1 = 3<<3 | wire.Bytes

	tagExemplarsV1  = 3<<3 | wire.Bytes
	tagHistogramsV1 = 4<<3 | wire.Bytes

	tagLabelName  = 1<<3 | wire.Bytes
	tagLabelValue = 2<<3 | wire.Bytes

	tagFamilyV1 = 2<<3 | wire.Bytes
	tagHelpV1   = 4<<3 | wire.Bytes
	tagUnitV1   = 5<<3 | wire.Bytes
)

// decoderV1 stores 1.0 requests. A series' key is the hash of its label fields as they arrived.
type decoderV1 struct{ points }

func (d *decoderV1) decode(q *ingest.Request, body []byte) error {
	d.attach(q, d)
	r := wire.NewReader(body)
	for d.Err() == nil && r.Next() {
		switch r.Tag {
		case tagSeriesV1:
			d.addSeries(r.Bytes())
		case tagMetadataV1:
			d.addFamily(r.Bytes())
		case tagSeriesV2:
			d.Fail(wrongVersion("2.0", messageV2))
		}
	}
	d.Fail(r.Err())
	return d.finish()
}

// wrongVersion keeps a request from passing as an empty one of the other version.
func wrongVersion(version, message string) error {
	return intake.Unsupported("the body is remote-write %s: send it with Content-Type %s;proto=%s", version, mediaType, message)
}

func (d *decoderV1) addSeries(message []byte) {
	// Nearly always: short labels, then one sample.
	end := wire.SkipRun(message, 0, tagLabels)
	if sample, rest, ok := wire.Cut(message[end:], tagSamples); ok && len(rest) == 0 {
		d.Start(d.Batch.Hash(message[:end]), end, message[:end])
		d.addSample(sample)
		return
	}
	fields, hasPoints, err := labelFields(message, end)
	if d.Fail(err); hasPoints && err == nil {
		d.Start(d.Batch.Hash(fields), len(fields), fields)
		d.addAll(message, tagHistogramsV1, tagExemplarsV1)
	}
}

// labelFields returns all the label fields of a series, some of which are known to come before end.
func labelFields(message []byte, end int) (fields []byte, hasPoints bool, err error) {
	fields = message[:end]
	inPlace := true
	r := wire.NewReader(message[end:])
	for r.Next() {
		switch {
		case r.Tag != tagLabels:
			hasPoints = hasPoints || r.Tag == tagSamples || r.Tag == tagHistogramsV1 || r.Tag == tagExemplarsV1
			if inPlace {
				// Any later label makes a copy, instead of overwriting this field.
				fields, inPlace = fields[:len(fields):len(fields)], false
			}
		case inPlace:
			fields = message[:len(fields)+len(r.Run())]
		default:
			fields = append(fields, r.Run()...)
		}
	}
	return fields, hasPoints, r.Err()
}

func (d *decoderV1) addFamily(message []byte) {
	var m series.Metadata
	var number uint64
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagMetadataType:
			number = r.Uint
		case tagFamilyV1:
			m.Family = r.Text()
		case tagHelpV1:
			m.Help = r.Text()
		case tagUnitV1:
			m.Unit = r.Text()
		}
	}
	d.Fail(r.Err())
	if m.Family != "" {
		m.Type, _ = metricType(number)
		d.addMetadata(m)
	}
}

// Describe parses a series' labels.
func (d *decoderV1) Describe(message *[]byte, description *series.Description) (err error) {
	description.Labels, err = d.appendLabels(description.Labels, *message)
	return err
}

func (*decoderV1) appendLabels(dst []labels.Label, message []byte) ([]labels.Label, error) {
	r := wire.NewReader(message)
	for r.Next() {
		if r.Tag != tagLabels {
			continue
		}
		if len(dst) == ingest.MaxLabels {
			return dst, errTooManyLabels
		}
		label, err := parseLabel(r.Bytes())
		if err != nil {
			return dst, err
		}
		dst = append(dst, label)
	}
	return dst, r.Err()
}

func parseLabel(b []byte) (label labels.Label, err error) {
	name, rest, _ := wire.Cut(b, tagLabelName)
	if value, rest, _ := wire.Cut(rest, tagLabelValue); len(rest) == 0 {
		return labels.Label{Name: wire.Borrow(name), Value: wire.Borrow(value)}, nil
	}
	r := wire.NewReader(b)
	for r.Next() {
		switch r.Tag {
		case tagLabelName:
			label.Name = r.Text()
		case tagLabelValue:
			label.Value = r.Text()
		}
	}
	return label, r.Err()
}
