package series

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
)

// A parcel is part of a batch on its way to another node: the tenant, a count of series, the wire
// key of each, and a log record that numbers them in that order. Nodes share the secret behind the
// keys, so the record need only define the series that are new. Nothing stores parcels.
const (
	maxParcelBytes = 4 << 20
	parcelKeySize  = 8 + 4
)

// cursor is a point of an entry.
type cursor struct{ entry, point int }

type parcelWriter struct {
	dispatch  *Dispatch
	buckets   rowkey.BucketSet
	defineAll bool

	entries []int // by number in the parcel
	keys    []byte
	record  recordWriter
}

// fill starts a parcel at a point, and returns where the next one starts.
func (p *parcelWriter) fill(at cursor) (next cursor, err error) {
	x := p.dispatch
	p.entries, p.keys = p.entries[:0], p.keys[:0]
	p.record.reset()
	for ; at.entry < len(x.routes); at = (cursor{entry: at.entry + 1}) {
		if route := x.routes[at.entry]; route == 0 || !p.buckets.Has(route.bucket()) {
			continue
		}
		for points := x.batch.pointsOf(at.entry); at.point < len(points); at.point++ {
			if points[at.point].refused {
				continue
			}
			if p.record.size()+len(p.keys) >= maxParcelBytes {
				return at, nil
			}
			if n := len(p.entries); n == 0 || p.entries[n-1] != at.entry {
				if err := p.addSeries(at.entry); err != nil {
					return at, err
				}
			}
			p.record.add(uint32(len(p.entries)-1), &points[at.point], x.batch)
		}
	}
	return at, nil
}

func (p *parcelWriter) addSeries(entry int) error {
	x := p.dispatch
	key := x.batch.entries[entry].key
	p.keys = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(p.keys, key.Lo), uint32(key.Hi))
	if p.entries = append(p.entries, entry); p.defineAll || x.fresh[entry] {
		return x.define(&p.record, uint32(len(p.entries)-1), entry)
	}
	return nil
}

func (p *parcelWriter) send(ctx context.Context, send Sender) (receipt, error) {
	if len(p.entries) == 0 {
		return receipt{}, nil
	}
	p.record.finish()
	parcel := make([]byte, 0, len(p.dispatch.batch.tenant)+2*binary.MaxVarintLen32+len(p.keys)+len(p.record.data))
	parcel = binary.AppendUvarint(appendString(parcel, p.dispatch.batch.tenant), uint64(len(p.entries)))
	reply, err := send(ctx, append(append(parcel, p.keys...), p.record.data...))
	if err != nil {
		return receipt{}, err
	}
	return readReceipt(reply, p.entries)
}

// receipt answers a parcel.
type receipt struct {
	// wantsDefinitions says that a key was unknown, and that nothing was stored.
	wantsDefinitions bool
	// refused are the series that a limit turned away, and reason is about the first.
	refused []int
	reason  string
}

func (r receipt) encode() []byte {
	if r.wantsDefinitions {
		return []byte{1}
	}
	data := appendString([]byte{0}, r.reason)
	for _, number := range r.refused {
		data = binary.AppendUvarint(data, uint64(number))
	}
	return data
}

// readReceipt turns the numbers in a parcel back into entries.
func readReceipt(data []byte, entries []int) (r receipt, err error) {
	d := encoding.Decbuf{B: data}
	if r.wantsDefinitions = d.Byte() == 1; !r.wantsDefinitions {
		r.reason = d.UvarintStr()
	}
	for d.Len() > 0 && d.Err() == nil {
		number := d.Uvarint64()
		if number >= uint64(len(entries)) {
			return r, fmt.Errorf("the other node's receipt: %w", errMalformedRecord)
		}
		r.refused = append(r.refused, entries[number])
	}
	return r, d.Err()
}

// Receive stores a parcel that a Dispatch made, on this node or another, and returns its receipt.
// It fails with ErrMoved, having stored nothing, unless it serves all the buckets.
func (s *Store) Receive(ctx context.Context, parcel []byte) ([]byte, error) {
	d := encoding.Decbuf{B: parcel}
	b := s.NewBatch(d.UvarintStr())
	defer s.Release(b)
	definitions, err := b.unpack(&d)
	if err != nil {
		return nil, fmt.Errorf("reading a parcel: %w", err)
	}
	var r receipt
	_, err = s.write(ctx, b, nil, func(w *write) (err error) {
		r, err = w.accept(definitions)
		return err
	})
	return r.encode(), err
}

// unpack fills the batch, and returns the parcel's definitions.
func (b *Batch) unpack(d *encoding.Decbuf) (definitions []byte, err error) {
	count := d.Uvarint64()
	if d.Err() != nil || count > uint64(d.Len()/parcelKeySize) {
		return nil, errMalformedRecord
	}
	keys := d.B[:count*parcelKeySize]
	data, definitions, err := splitRecord(d.B[len(keys):])
	var buffer [32]loggedPoint
	for r := (pointReader{data: data}); err == nil && r.at < len(data); {
		var n int
		n, err = r.read(buffer[:])
		for i := 0; i < n && err == nil; i++ {
			p := &buffer[i]
			if int(p.series) == len(b.entries) && len(keys) > 0 {
				b.AddSeries(WireKey{Lo: binary.LittleEndian.Uint64(keys), Hi: uint64(binary.LittleEndian.Uint32(keys[8:]))})
				keys = keys[parcelKeySize:]
			}
			if int(p.series) != len(b.entries)-1 {
				return nil, errMalformedRecord
			}
			err = b.addLogged(p, data)
		}
	}
	return definitions, err
}

func (b *Batch) addLogged(p *loggedPoint, data []byte) error {
	switch p.kind {
	case kindHistogram:
		h, _, err := codec.ReadHistogram(p.payload.of(data))
		b.AddHistogram(p.t, p.st, h)
		return err
	case kindExemplar:
		e, _, err := codec.ReadExemplar(p.payload.of(data))
		b.AddExemplar(e)
		return err
	}
	b.AddFloat(p.t, p.st, leadingBytes(data[p.payload.start:], int(p.kind)))
	return nil
}

// accept takes the place of screen for points that another node has screened.
func (w *write) accept(definitions []byte) (r receipt, err error) {
	defined := make([]bool, len(w.handles))
	err = readDefinitions(definitions, func(entry uint32, ident *identity) error {
		if int(entry) >= len(w.handles) || ident.tenant != w.batch.tenant {
			return errMalformedRecord
		}
		if defined[entry] = w.handles[entry] == 0; !defined[entry] {
			return nil
		}
		if refusal := w.enrol(int(entry), ident); refusal != nil {
			if r.refused = append(r.refused, int(entry)); r.reason == "" {
				r.reason = refusal.Error()
			}
		}
		return w.err
	})
	if err != nil {
		return r, err
	}
	for entry, h := range w.handles {
		if h == 0 && !defined[entry] {
			return receipt{wantsDefinitions: true}, nil
		}
	}
	for entry, h := range w.handles {
		if h == 0 {
			continue
		}
		points, first := w.batch.pointsOf(entry), w.batch.entries[entry].first
		for i := range points {
			points[i].refused = false
		}
		w.noteEarliest(h, points)
		e := extend(&w.byBucket[h.bucket()])
		e.series, e.first, e.end, e.parsed = h.series(), first, first+uint32(len(points)), defined[entry]
	}
	return r, nil
}
