package nrql

import (
	"maps"
	"slices"
	"strings"
)

// sets is the fold of uniques and uniqueCount or, if keys is set, of keyset.
type sets struct {
	panes[valueSet, *valueSet]
	keys bool
}

type valueSet struct{ members map[value]struct{} }

func (c *valueSet) has(v value) bool {
	_, found := c.members[v.canonical()]
	return found
}

// insert returns the bytes that it added.
func (c *valueSet) insert(v value) int64 {
	const memberBytes = 80
	if c.has(v) {
		return 0
	}
	if c.members == nil {
		c.members = map[value]struct{}{}
	}
	v = v.canonical()
	v.text = strings.Clone(v.text)
	c.members[v] = struct{}{}
	return memberBytes + int64(len(v.text))
}

func (c *valueSet) merge(other *valueSet) {
	if c.members == nil {
		c.members = maps.Clone(other.members)
	} else {
		maps.Copy(c.members, other.members)
	}
}

func (c *valueSet) sorted() []value { return slices.SortedFunc(maps.Keys(c.members), compareValues) }

func (f *sets) add(p *points) error {
	cells, shared := f.prepare(p), []value{p.shared}
	if f.keys {
		shared = keysOf(p.subject)
	}
	for k, span := range p.spans {
		switch {
		case span.Len() == 0:
		case shared[0].kind != nullValue:
			for _, v := range shared {
				p.grown += cells[k].insert(v)
			}
		default:
			for i := span.Lo; i < span.Hi; i++ {
				if v := numberOf(p.V[i]); v.kind != nullValue && (i == span.Lo || p.V[i] != p.V[i-1]) {
					p.grown += cells[k].insert(v)
				}
			}
		}
	}
	return nil
}

// covers reports whether every pane already has all that a series could add.
func (f *sets) covers(s *subject, r *reading) bool {
	var shared []value
	switch {
	case f.cells == nil || !f.keys && r.attribute == nil:
		return false
	case f.keys:
		shared = keysOf(s)
	case r.attribute.typeOf != nil: // The samples may change it.
		return false
	default:
		shared = []value{r.attribute.of(s)}
	}
	for k := range f.cells {
		if slices.ContainsFunc(shared, func(v value) bool { return !f.cells[k].has(v) }) {
			return false
		}
	}
	return true
}

func keysOf(s *subject) []value {
	keys := []value{textOf(metricNameAttribute), textOf(timestampAttribute)}
	s.eachAttribute(s.selection.Labels(s.index), func(name string, _ value) { keys = append(keys, textOf(name)) })
	return keys
}

// census is the fold of cardinality. A series counts once in a window, however many of its panes
// it has points in, so windows are counted and not panes.
type census struct {
	perWindow int
	windows   []int
	all       int
}

func (f *census) add(p *points) error {
	if f.windows == nil {
		f.perWindow, f.windows = p.perWindow, make([]int, len(p.spans)-p.perWindow+1)
		p.grown += 8 * int64(len(f.windows))
	}
	f.all++
	for k := range f.windows {
		if p.spans[k].Lo < p.spans[k+f.perWindow-1].Hi {
			f.windows[k]++
		}
	}
	return nil
}

func (f *census) merge(other fold) error {
	from := other.(*census)
	f.all += from.all
	for k, n := range from.windows {
		f.windows[k] += n
	}
	return nil
}

func (f *census) over(w *window) int {
	if f.windows == nil || w.end-w.first != f.perWindow {
		return f.all
	}
	return f.windows[w.first]
}
