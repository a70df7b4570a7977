package series

import (
	"encoding/binary"
	"hash/maphash"
	"strings"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series/internal/symbols"
)

// roster lists a bucket's active series and numbers them from zero. It only grows: quiet series
// leave when a generation is sealed and the next one starts with a new roster.
type roster struct {
	tenants map[string]map[string]*labelTable // by tenant and metric; a row's tag is its series' number
	members []member
	slots   []uint32 // open addressing over members, by id: a number plus one
	seed    maphash.Seed
	lanes   symbols.Table

	shapes     []*shape
	shapeIndex map[string]uint32 // by tenant, metric and signature
	key        []byte

	bytes int64

	// catalogued spares a flush from reading the catalog. The bucket's maintenance lock guards it.
	catalogued []cataloguedAs
}

// member is one lane of a series.
type member struct {
	id           rowkey.ID
	lane         uint32
	shape, start uint32 // its newest labelRow; a change of traits leaves an older one behind
	lastMinute   int32  // the time of its last sample, as of the last seal
}

// cataloguedAs is a day on which a member is known to be in the catalog, and with which shape.
type cataloguedAs struct {
	day   rowkey.Day
	known bool
	shape uint32
}

// What memory a roster and the head behind it spend, beyond text.
const (
	bytesPerSeries = 320
	bytesPerShape  = 768
)

func newRoster() *roster {
	return &roster{tenants: map[string]map[string]*labelTable{}, shapeIndex: map[string]uint32{}, seed: maphash.MakeSeed()}
}

func (r *roster) row(series uint32) labelRow {
	m := &r.members[series]
	return labelRow{r.shapes[m.shape], m.start}
}

func (r *roster) laneOf(series uint32) lane { return lane(r.lanes.Text(r.members[series].lane)) }

// identify makes ident that of a member.
func (r *roster) identify(series uint32, ident *identity) {
	row := r.row(series)
	ident.tenant, ident.metric = row.shape.table.tenant, row.shape.table.metric
	ident.labels = row.appendLabels(ident.labels[:0])
	ident.lane, ident.id = r.laneOf(series), r.members[series].id
	ident.signature = append(ident.signature[:0], row.shape.signature...)
}

// find returns the number of a series, if it is a member.
func (r *roster) find(ident *identity) (series uint32, found bool) {
	if len(r.slots) == 0 {
		return 0, false
	}
	mask := uint64(len(r.slots) - 1)
	for i := r.hash(&ident.id); r.slots[i&mask] != 0; i++ {
		series = r.slots[i&mask] - 1
		if r.members[series].id == ident.id && r.laneOf(series) == ident.lane && r.row(series).shape.table.tenant == ident.tenant {
			return series, true
		}
	}
	return 0, false
}

func (r *roster) hash(id *rowkey.ID) uint64 {
	return maphash.Comparable(r.seed, binary.LittleEndian.Uint64(id[:]))
}

// add enrols a series that is not a member.
func (r *roster) add(ident *identity) (series uint32) {
	series = uint32(len(r.members))
	laneBytes := r.lanes.Bytes()
	r.members = append(r.members, member{id: ident.id, lane: r.lanes.Intern(string(ident.lane))})
	r.bytes += int64(bytesPerSeries + r.lanes.Bytes() - laneBytes)
	r.place(series, ident)
	if 4*len(r.members) > 3*len(r.slots) {
		r.slots = make([]uint32, max(16, 2*len(r.slots)))
		for earlier := range series {
			r.index(earlier)
		}
	}
	r.index(series)
	return series
}

func (r *roster) index(series uint32) {
	i, mask := r.hash(&r.members[series].id), uint64(len(r.slots)-1)
	for r.slots[i&mask] != 0 {
		i++
	}
	r.slots[i&mask] = series + 1
}

// hasNewTraits reports whether ident says something else about a member, rather than nothing.
func (r *roster) hasNewTraits(series uint32, ident *identity) bool {
	return r.row(series).shape.signature != string(ident.signature) && !isBlankSignature(string(ident.signature))
}

// isBlankSignature reports whether a signature has no type, role, original name or attributes.
func isBlankSignature(signature string) bool { return signature[1:5] == "\x00\x00\x00\x00" }

// place gives a member a row in the shape that ident asks for.
func (r *roster) place(series uint32, ident *identity) {
	m := &r.members[series]
	m.shape = r.shapeFor(ident)
	s := r.shapes[m.shape]
	before := s.table.symbols.Bytes()
	m.start = s.add(series, ident.labels).start
	r.bytes += int64(s.table.symbols.Bytes() - before + 4*s.stride())
}

func (r *roster) shapeFor(ident *identity) uint32 {
	r.key = append(appendString(appendString(r.key[:0], ident.tenant), ident.metric), ident.signature...)
	if i, found := r.shapeIndex[string(r.key)]; found {
		return i
	}
	t := r.tenants[ident.tenant][ident.metric]
	if t == nil {
		t = &labelTable{}
		t.tenant, t.metric = strings.Clone(ident.tenant), strings.Clone(ident.metric)
		if r.tenants[t.tenant] == nil {
			r.tenants[t.tenant] = map[string]*labelTable{}
		}
		r.tenants[t.tenant][t.metric] = t
	}
	s, err := t.addShape(ident.signature)
	if err != nil {
		panic(err) // An identity's signature is either made here or checked as it is read.
	}
	r.shapeIndex[string(r.key)] = uint32(len(r.shapes))
	r.shapes = append(r.shapes, s)
	r.bytes += int64(bytesPerShape + 4*len(r.key))
	return uint32(len(r.shapes) - 1)
}
