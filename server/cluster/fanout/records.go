package fanout

import (
	"cmp"
	"math"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// selectRequest opens a selection. The answer is an opening, then the listing, and then nothing for
// as long as the selection stays open.
type selectRequest struct {
	query   series.Query
	buckets rowkey.BucketSet
}

func (r *selectRequest) travel(c *wire.Codec) {
	wire.Query(c, &r.query)
	travelBuckets(c, &r.buckets)
}

type opening struct {
	id string
	// bounds holds where each part starts, and then where the last one ends.
	bounds []int
}

func (o *opening) travel(c *wire.Codec) {
	wire.String(c, &o.id)
	wire.Slice(c, &o.bounds, wire.Int)
	c.Check(len(o.bounds) > 0)
}

// readRequest reads an open selection. The answer is a run of records, or an explanation.
type readRequest struct {
	id   string
	kind readKind
	part int
	slot int64
	// kept has an entry for each of the part's series.
	kept []bool
}

func (r *readRequest) travel(c *wire.Codec) {
	wire.String(c, &r.id)
	wire.Int(c, &r.kind)
	wire.Int(c, &r.part)
	wire.Int(c, &r.slot)
	wire.Slice(c, &r.kept, wire.Bool)
}

type recordKind uint8

const (
	samplesRecord recordKind = iota
	rollupRecord
	exemplarsRecord
	resolutionRecord
)

// record is what a read finds for one series. Samples travel as the chunks that the store keeps.
type record struct {
	kind recordKind
	// number is that of the series, or the resolution in nanoseconds.
	number int64
	// body is a chunk, or exemplars.
	body []byte

	columns            [rollupColumns][]byte
	deltas, hidesFalls bool
}

const rollupColumns = series.Maxima + 1

func (r *record) travel(c *wire.Codec) {
	wire.Int(c, &r.kind)
	if wire.Int(c, &r.number); r.kind != rollupRecord {
		wire.Bytes(c, &r.body)
		return
	}
	for a := range r.columns {
		wire.Bytes(c, &r.columns[a])
	}
	wire.Bool(c, &r.deltas)
	wire.Bool(c, &r.hidesFalls)
}

// scratch holds the buffers of one read, at either end.
type scratch struct {
	encoder codec.Encoder
	decoder codec.Decoder
	samples codec.Samples
	columns [rollupColumns]codec.Samples
}

func (s *scratch) encode(buffer []byte, samples *codec.Samples) []byte {
	if samples.Len() == 0 {
		return buffer[:0]
	}
	return s.encoder.AppendChunk(buffer[:0], samples)
}

// decode returns slice headers of the caller's own, so that it cannot shrink the buffers.
func (s *scratch) decode(buffers *codec.Samples, chunk []byte) (_ codec.Samples, err error) {
	if buffers.Reset(); len(chunk) > 0 {
		err = s.decoder.Decode(buffers, chunk, math.MinInt64, math.MaxInt64)
	}
	return *buffers, err
}

// sentRollup is a rollup whose columns have all travelled, since its reader picks among them as it goes.
type sentRollup struct {
	*record
	scratch *scratch
	lent    [rollupColumns]codec.Samples
	err     error
}

var _ scan.Rollup = (*sentRollup)(nil)

func (r *sentRollup) Deltas() bool     { return r.deltas }
func (r *sentRollup) HidesFalls() bool { return r.hidesFalls }

func (r *sentRollup) Column(a series.Aggregate) *codec.Samples {
	var err error
	r.lent[a], err = r.scratch.decode(&r.scratch.columns[a], r.columns[a])
	r.err = cmp.Or(r.err, err)
	return &r.lent[a]
}

func encodeExemplars(buffer []byte, exemplars []exemplar.Exemplar) []byte {
	buffer = buffer[:0]
	for _, e := range exemplars {
		buffer = codec.AppendExemplar(buffer, e)
	}
	return buffer
}

func decodeExemplars(encoded []byte) (exemplars []exemplar.Exemplar, err error) {
	for len(encoded) > 0 && err == nil {
		var e exemplar.Exemplar
		e, encoded, err = codec.ReadExemplar(encoded)
		exemplars = append(exemplars, e)
	}
	return exemplars, err
}
