package scan

import "encoding/binary"

// AppendKeyValue appends one value to a group key.
func AppendKeyValue(key []byte, value string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(value))), value...)
}

// Groups holds a value for each key, in the order in which the keys first came. The zero value is empty.
type Groups[T any] struct {
	// Values must not be reordered while more keys may come.
	Values []T

	keys  []string
	index map[string]int
	last  int
}

// Find returns the key's value, and whether it was there already; if not, it is a new zero value.
// The pointer is valid until the next call.
func (g *Groups[T]) Find(key []byte) (value *T, found bool) {
	// Neighbouring series are often in the same group.
	if g.last < len(g.keys) && g.keys[g.last] == string(key) {
		return &g.Values[g.last], true
	}
	if g.last, found = g.index[string(key)]; !found {
		var zero T
		g.add(string(key), zero)
	}
	return &g.Values[g.last], found
}

// Mix moves another worker's groups into g, calling merge for the keys that both have.
func (g *Groups[T]) Mix(other *Groups[T], merge func(into, from *T)) {
	for i, key := range other.keys {
		if at, found := g.index[key]; found {
			merge(&g.Values[at], &other.Values[i])
		} else {
			g.add(key, other.Values[i])
		}
	}
}

func (g *Groups[T]) add(key string, value T) {
	if g.index == nil {
		g.index = map[string]int{}
	}
	g.last = len(g.keys)
	g.index[key] = g.last
	g.keys, g.Values = append(g.keys, key), append(g.Values, value)
}
