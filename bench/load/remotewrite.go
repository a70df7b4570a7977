package load

import (
	"encoding/binary"

	"github.com/prometheus/prometheus/model/labels"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/rig"
)

type remoteWrite1 struct {
	message, body []byte
}

func (b *remoteWrite1) prepare(host *fleet.Host) addFunc {
	var encoded []byte
	offsets := make([]int32, 1, len(host.Series)+1)
	for series := range host.Series {
		encoded = rig.AppendLabels(encoded, host.Labels(series))
		offsets = append(offsets, int32(len(encoded)))
	}
	return func(instrument int, run *fleet.Run) {
		for i, end := host.Instruments[instrument].First, host.Instruments[instrument].End; i < end; i++ {
			b.message = rig.RemoteWrite1.AppendSeries(b.message, encoded[offsets[i]:offsets[i+1]], run.Times, run.Values(i), nil)
		}
	}
}

func (b *remoteWrite1) finish() []byte {
	b.body = rig.RemoteWrite1.Compress(b.body, b.message)
	b.message = b.message[:0]
	return b.body
}

// remoteWrite2 gives each request its own symbol table, in order of first use, as Prometheus does.
type remoteWrite2 struct {
	// A string's id is permanent. Its ref is its place in the present request, or zero.
	ids     map[string]int32
	strings []string
	refs    []uint32
	used    []int32

	symbols, series, body []byte
	labelRefs, metadata   []byte
}

// The fields of remote-write 2.0 that are written here.
const (
	requestSymbols  = 4
	seriesLabelRefs = 1
	seriesMetadata  = 5
	metadataType    = 1
	metadataHelpRef = 3
)

func newRemoteWrite2() *remoteWrite2 {
	return &remoteWrite2{ids: map[string]int32{}, symbols: appendString(nil, requestSymbols, "")}
}

func (b *remoteWrite2) id(s string) int32 {
	id, ok := b.ids[s]
	if !ok {
		id = int32(len(b.strings))
		b.ids[s], b.strings, b.refs = id, append(b.strings, s), append(b.refs, 0)
	}
	return id
}

func (b *remoteWrite2) ref(id int32) uint64 {
	if b.refs[id] == 0 {
		b.used = append(b.used, id)
		b.refs[id] = uint32(len(b.used))
		b.symbols = appendString(b.symbols, requestSymbols, b.strings[id])
	}
	return uint64(b.refs[id])
}

func (b *remoteWrite2) prepare(host *fleet.Host) addFunc {
	var ids, helps []int32
	offsets := make([]int32, 1, len(host.Series)+1)
	for series := range host.Series {
		host.Labels(series).Range(func(l labels.Label) { ids = append(ids, b.id(l.Name), b.id(l.Value)) })
		offsets = append(offsets, int32(len(ids)))
	}
	for _, instrument := range host.Instruments {
		helps = append(helps, b.id(instrument.Help))
	}
	return func(i int, run *fleet.Run) {
		instrument := &host.Instruments[i]
		b.metadata = appendVarint(openShort(b.metadata, seriesMetadata), metadataType, uint64(instrument.Type))
		b.metadata = closeShort(appendVarint(b.metadata, metadataHelpRef, b.ref(helps[i])))
		for series := instrument.First; series < instrument.End; series++ {
			refs := openShort(b.labelRefs, seriesLabelRefs)
			for _, id := range ids[offsets[series]:offsets[series+1]] {
				refs = binary.AppendUvarint(refs, b.ref(id))
			}
			b.labelRefs = closeShort(refs)
			b.series = rig.RemoteWrite2.AppendSeries(b.series, b.labelRefs, run.Times, run.Values(series), b.metadata)
		}
	}
}

func (b *remoteWrite2) finish() []byte {
	message := append(b.symbols, b.series...)
	b.body = rig.RemoteWrite2.Compress(b.body, message)
	for _, id := range b.used {
		b.refs[id] = 0
	}
	b.used, b.series, b.symbols = b.used[:0], b.series[:0], appendString(message[:0], requestSymbols, "")
	return b.body
}

// openShort starts, at the front of buffer, a field of under 128 bytes; closeShort sets its length.
func openShort(buffer []byte, field byte) []byte {
	return append(buffer[:0], tag(field, protowire.BytesType), 0)
}

func closeShort(field []byte) []byte {
	field[1] = byte(len(field) - 2)
	return field
}
