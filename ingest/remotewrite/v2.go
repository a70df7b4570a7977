package remotewrite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/zeebo/xxh3"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/translate"
	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/series"
)

const (
	tagSymbols  = 4<<3 | wire.Bytes
	tagSeriesV2 = 5<<3 | wire.Bytes

	tagLoneRef      = 1<<3 | wire.Varint
	tagHistogramsV2 = 3<<3 | wire.Bytes
	tagExemplarsV2  = 4<<3 | wire.Bytes
	tagMetadataV2   = 5<<3 | wire.Bytes

	tagHelpRef = 3<<3 | wire.Varint
	tagUnitRef = 4<<3 | wire.Varint
)

const (
	// A request may have one symbol for every so many bytes of the limit on its body.
	bytesPerSymbol = 32
	// symbolsPerCharge is both how many symbols come free and how many are charged for at a time.
	symbolsPerCharge = 1 << 15
	maxRefs          = 2 * ingest.MaxLabels
)

var (
	errOddRefs     = errors.New("it has an odd number of label references")
	errFirstSymbol = errors.New("the first symbol is not the empty string")
)

type symbol struct {
	key  series.WireKey
	text string
}

// outline is a series without its points.
type outline struct {
	message          []byte
	refs             []uint64
	kind, help, unit uint64
	// sample is the last of so many samples; others counts histograms and exemplars.
	sample          []byte
	samples, others int
	// usual means that parseUsual filled in the outline, from this metadata.
	usual    bool
	metadata []byte
}

// decoderV2 stores 2.0 requests. References mean nothing outside their request, so each symbol is
// hashed once, and a series' key is the hash of its symbols' hashes, in order.
type decoderV2 struct {
	points
	symbols []symbol
	// The slow path can run in the middle of a series, so it has an outline of its own.
	current, described outline
	cells              []series.WireKey // what is being hashed
}

func (d *decoderV2) decode(q *ingest.Request, body []byte) error {
	d.attach(q, d)
	d.Fail(d.readSymbols(body))
	r := wire.NewReader(body)
	for d.Err() == nil && r.Next() {
		if r.Tag == tagSeriesV2 {
			d.addSeries(r.Bytes())
		}
	}
	err := d.finish()
	clear(d.symbols)
	if d.symbols = d.symbols[:0]; cap(d.symbols) > 2*symbolsPerCharge {
		d.symbols = nil
	}
	d.current, d.described = outline{refs: d.current.refs}, outline{refs: d.described.refs}
	return err
}

func (d *decoderV2) readSymbols(body []byte) error {
	r := wire.NewReader(body)
	for r.Next() {
		switch r.Tag {
		case tagSymbols:
			if n := len(d.symbols); n > 0 && n%symbolsPerCharge == 0 {
				if err := d.chargeSymbols(); err != nil {
					return err
				}
			}
			d.symbols = append(d.symbols, symbol{d.Batch.Hash(r.Bytes()), r.Text()})
		case tagSeriesV1:
			return wrongVersion("1.0", messageV1)
		}
	}
	if len(d.symbols) > 0 && d.symbols[0].text != "" {
		return errFirstSymbol
	}
	return r.Err()
}

func (d *decoderV2) chargeSymbols() error {
	if limit := d.Options.MaxBodyBytes / bytesPerSymbol; int64(len(d.symbols)) >= limit {
		return intake.TooLarge("the request has more than the limit of %d symbols", len(d.symbols))
	}
	// Growing a slice leaves the old one behind for a while.
	return d.Reserve(2 * symbolsPerCharge * int(unsafe.Sizeof(symbol{})))
}

func (o *outline) parse(message []byte) error {
	if o.parseUsual(message) {
		return nil
	}
	*o = outline{message: message, refs: o.refs[:0]}
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagLabels, tagLoneRef:
			o.refs = r.Varints(o.refs, maxRefs)
		case tagSamples:
			o.sample = r.Bytes()
			o.samples++
		case tagHistogramsV2, tagExemplarsV2:
			o.others++
		case tagMetadataV2:
			if err := o.parseMetadata(r.Bytes()); err != nil {
				return err
			}
		}
	}
	return r.Err()
}

// parseUsual takes a short cut through a series of references, one sample and perhaps metadata,
// which is often that of the series before.
func (o *outline) parseUsual(message []byte) (ok bool) {
	refs, rest, _ := wire.Cut(message, tagLabels)
	sample, rest, ok := wire.Cut(rest, tagSamples)
	metadata, rest, _ := wire.Cut(rest, tagMetadataV2)
	if !ok || len(rest) > 0 {
		return false
	}
	if !o.usual || string(metadata) != string(o.metadata) {
		o.kind, o.help, o.unit, o.metadata = 0, 0, 0, metadata
		if o.parseMetadata(metadata) != nil {
			return false
		}
	}
	o.message, o.sample, o.samples, o.others, o.usual = message, sample, 1, 0, true
	o.refs, ok = wire.AppendVarints(o.refs[:0], refs, maxRefs)
	return ok
}

func (o *outline) parseMetadata(message []byte) error {
	r := wire.NewReader(message)
	for r.Next() {
		switch r.Tag {
		case tagMetadataType:
			o.kind = r.Uint
		case tagHelpRef:
			o.help = r.Uint
		case tagUnitRef:
			o.unit = r.Uint
		}
	}
	return r.Err()
}

// mayBePart reports whether the series could be the sum or the count of a classic histogram or a
// summary. A native histogram whose name merely ends that way is not.
func (o *outline) mayBePart() bool { return o.samples > 0 || o.others == 0 }

func (d *decoderV2) addSeries(message []byte) {
	o := &d.current
	if err := o.parse(message); err != nil {
		d.Fail(err)
		return
	}
	if o.samples+o.others == 0 {
		d.addBareMetadata(message)
		return
	}
	key, labelBytes := d.key(o)
	d.Start(key, labelBytes, message)
	if o.samples == 1 && o.others == 0 {
		d.addSample(o.sample)
	} else {
		d.addAll(message, tagHistogramsV2, tagExemplarsV2)
	}
}

// key covers all that Describe reports. Series with a bad reference share a key that no stored
// series has, so Describe gets to refuse each.
func (d *decoderV2) key(o *outline) (key series.WireKey, labelBytes int) {
	symbols := d.symbols
	cells := slices.Grow(d.cells[:0], len(o.refs)+3)[:len(o.refs)+1]
	d.cells = cells
	for i, ref := range o.refs {
		if ref >= uint64(len(symbols)) {
			return d.invalidKey(), len(cells)
		}
		cells[i+1] = symbols[ref].key
		labelBytes += len(symbols[ref].text)
	}
	header := uint64(translate.RemoteWrite2) | uint64(len(o.refs))<<32
	if o.mayBePart() {
		header |= 1 << 8
	}
	cells[0] = series.WireKey{Lo: header, Hi: o.kind}
	if o.help != 0 || o.unit != 0 {
		if max(o.help, o.unit) >= uint64(len(symbols)) {
			return d.invalidKey(), len(cells)
		}
		cells = append(cells, symbols[o.help].key, symbols[o.unit].key)
		labelBytes += len(symbols[o.help].text) + len(symbols[o.unit].text)
	}
	// The symbols' hashes are secret already, and a seed makes long inputs slow.
	input := unsafe.Slice((*byte)(unsafe.Pointer(&cells[0])), len(cells)*int(unsafe.Sizeof(key)))
	return xxh3.Hash128(input), labelBytes + len(cells)
}

func (d *decoderV2) invalidKey() series.WireKey {
	return d.Batch.Hash([]byte{translate.RemoteWrite2Invalid})
}

// addBareMetadata records the metadata of a series without points, and creates no series.
func (d *decoderV2) addBareMetadata(message []byte) {
	description := series.Description{Labels: d.labels[:0]}
	err := d.Describe(&message, &description)
	d.labels = description.Labels
	if err == nil && valueOf(description.Labels, model.MetricNameLabel) == "" {
		err = errors.New("it has no metric name")
	}
	if err != nil {
		d.refuse(message, err)
	} else if description.Metadata.Family != "" {
		d.addMetadata(description.Metadata)
	}
}

// Describe resolves a series' labels and metadata.
func (d *decoderV2) Describe(message *[]byte, description *series.Description) error {
	o, err := d.outlineOf(*message)
	if err != nil {
		return err
	}
	if description.Labels, err = d.resolve(description.Labels, o.refs); err != nil {
		return err
	}
	if o.kind == 0 && o.help == 0 && o.unit == 0 {
		return nil
	}
	if err := d.checkRef(max(o.help, o.unit)); err != nil {
		return err
	}
	m := &description.Metadata
	m.Help, m.Unit = d.symbols[o.help].text, d.symbols[o.unit].text
	m.Type, description.Traits.Type = metricType(o.kind)
	m.Family, description.Traits.Role = familyOf(description.Labels, description.Traits.Type, o.mayBePart())
	return nil
}

// outlineOf does not parse the current series again, since a long one spans many instalments.
func (d *decoderV2) outlineOf(message []byte) (*outline, error) {
	if len(message) == len(d.current.message) && unsafe.SliceData(message) == unsafe.SliceData(d.current.message) {
		return &d.current, nil
	}
	return &d.described, d.described.parse(message)
}

func (d *decoderV2) appendLabels(dst []labels.Label, message []byte) ([]labels.Label, error) {
	o, err := d.outlineOf(message)
	if err != nil {
		return dst, err
	}
	return d.resolve(dst, o.refs)
}

func (d *decoderV2) resolve(dst []labels.Label, refs []uint64) ([]labels.Label, error) {
	if len(refs) > maxRefs {
		return dst, errTooManyLabels
	}
	for ; len(refs) >= 2; refs = refs[2:] {
		if err := d.checkRef(max(refs[0], refs[1])); err != nil {
			return dst, err
		}
		dst = append(dst, labels.Label{Name: d.symbols[refs[0]].text, Value: d.symbols[refs[1]].text})
	}
	if len(refs) > 0 {
		return dst, errOddRefs
	}
	return dst, nil
}

func (d *decoderV2) checkRef(ref uint64) error {
	if ref >= uint64(len(d.symbols)) {
		return fmt.Errorf("it refers to symbol %d, and the request has %d", ref, len(d.symbols))
	}
	return nil
}

// familyOf returns the family that a series of the given type belongs to, and its part in it.
func familyOf(set []labels.Label, kind series.Type, mayBePart bool) (string, series.Role) {
	name := valueOf(set, model.MetricNameLabel)
	if kind != series.Histogram && kind != series.GaugeHistogram && kind != series.Summary {
		return name, series.Whole
	}
	if kind == series.Summary && valueOf(set, model.QuantileLabel) != "" {
		return name, series.Quantile
	}
	cut := max(strings.LastIndexByte(name, '_'), 0)
	family := cmp.Or(name[:cut], name)
	switch suffix := name[cut:]; {
	case suffix == "_bucket" && valueOf(set, model.BucketLabel) != "":
		return family, series.Bucket
	case mayBePart && (suffix == "_sum" || suffix == "_gsum"):
		return family, series.Sum
	case mayBePart && (suffix == "_count" || suffix == "_gcount"):
		return family, series.Count
	}
	return name, series.Whole
}

func valueOf(set []labels.Label, name string) string {
	for _, label := range set {
		if label.Name == name {
			return label.Value
		}
	}
	return ""
}
