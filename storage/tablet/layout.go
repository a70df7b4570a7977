package tablet

import (
	"reflect"
	"slices"
	"strings"

	"github.com/salar/salar/storage/table"
)

// record is what the engine stores about a table.
type record struct {
	table.Schema
	// Places lists the locality groups by their index in keys. It only grows.
	Places []place `json:"places,omitempty"`
	// Dropped names former families, whose cells are garbage wherever they remain.
	Dropped []string `json:"dropped,omitempty"`
}

// place is what families must share to be stored together.
type place struct {
	Name        string            `json:"name,omitempty"`
	Compression table.Compression `json:"compression,omitempty"`
}

func placeOf(f table.Family) place { return place{f.LocalityGroup, f.Compression} }

// with returns the record of the table under a new schema.
func (r record) with(schema table.Schema) (record, error) {
	if err := schema.Validate(); err != nil {
		return record{}, err
	}
	schema.Splits = sortedKeys(schema.Splits)
	schema.Families = slices.SortedFunc(slices.Values(schema.Families), func(a, b table.Family) int {
		return strings.Compare(a.Name, b.Name)
	})
	next := record{Schema: schema, Places: slices.Clone(r.Places), Dropped: slices.Clone(r.Dropped)}
	for _, f := range r.Families {
		next.Dropped = append(next.Dropped, f.Name)
	}
	for _, f := range schema.Families {
		next.Dropped = slices.DeleteFunc(next.Dropped, func(name string) bool { return name == f.Name })
		if !slices.Contains(next.Places, placeOf(f)) {
			next.Places = append(next.Places, placeOf(f))
		}
	}
	if len(next.Places) > maxGroups {
		return record{}, table.Invalidf("a table is limited to %d locality groups", maxGroups)
	}
	return next, nil
}

// wouldRevive reports whether garbage could be read again under the next schema.
func (r record) wouldRevive(next table.Schema) bool {
	return slices.ContainsFunc(next.Families, func(f table.Family) bool {
		was, err := r.Family(f.Name)
		if err != nil {
			return slices.Contains(r.Dropped, f.Name)
		}
		return !was.GC.IsZero() && !reflect.DeepEqual(was.GC, f.GC)
	})
}

// layout is a record in the form that reads and writes use. It never changes.
type layout struct {
	record
	groups   []group
	families []family
	// collects says whether the table can hold garbage.
	collects bool
}

type family struct {
	name  string
	group group
	// gc is nil if every cell is kept.
	gc        *table.GCRule
	aggregate table.Aggregate
}

func newLayout(id uint32, r record) *layout {
	l := &layout{record: r, collects: len(r.Dropped) > 0}
	for i, p := range r.Places {
		g := group(id<<tableIDShift) | group(i<<groupFlagBits)
		if r.Bloom {
			g |= groupBloom
		}
		if p.Compression == table.CompressFast {
			g |= groupFast
		}
		l.groups = append(l.groups, g)
	}
	for _, f := range r.Families {
		stored := family{name: f.Name, group: l.groups[slices.Index(r.Places, placeOf(f))], aggregate: f.Aggregate}
		if !f.GC.IsZero() {
			stored.gc, l.collects = &f.GC, true
		}
		l.families = append(l.families, stored)
	}
	return l
}

// family returns the named family, or nil.
func (l *layout) family(name string) *family {
	for i := range l.families {
		if l.families[i].name == name {
			return &l.families[i]
		}
	}
	return nil
}

// owns reports whether a stored column is in the family.
func (f *family) owns(column []byte) bool {
	n := len(f.name)
	return len(column) > n && column[n] == 0 && string(column[:n]) == f.name
}

// appendKey appends the key of the cell that a mutation names.
func (f *family) appendKey(dst, row []byte, m *table.Mutation) []byte {
	return f.group.appendCell(dst, row, f.name, m.Qualifier, tickOf(m.Version))
}
