package series

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// metadataSet mirrors the metadata rows of the meta table. In a cluster other nodes write them too,
// so there it only spares repeated writes, and a reader first loads the rows that it wants.
type metadataSet struct {
	// writing keeps the mirror in the order of the table, without holding up readers for a sync.
	writing sync.Mutex
	mu      sync.RWMutex
	tenants map[string]map[string]storedMetadata
}

type storedMetadata struct {
	Metadata
	// seen is the last day on which it was sent, or its family was found to have series.
	seen rowkey.Day
}

func checkMetadata(m Metadata, limits *Limits) error {
	if m.Family == "" {
		return errors.New("metadata has no metric name")
	}
	for _, text := range [...]string{m.Family, string(m.Type), m.Help, m.Unit} {
		if len(text) > limits.LabelValueBytes {
			return fmt.Errorf("the metadata of %.200q is over the limit of %d bytes for a value", m.Family, limits.LabelValueBytes)
		}
		if !utf8.ValidString(text) {
			return fmt.Errorf("the metadata of %.200q is not valid UTF-8", m.Family)
		}
	}
	return nil
}

func (m Metadata) bytes() int64 { return int64(192 + len(m.Family) + len(m.Help) + len(m.Unit)) }

func (m storedMetadata) encode() []byte {
	data := appendString(appendString(appendString(appendString(nil, m.Family), string(m.Type)), m.Help), m.Unit)
	return binary.AppendUvarint(data, uint64(m.seen))
}

// putMetadata stores the entries that differ from what is known, as far as the limits allow.
func (s *Store) putMetadata(ctx context.Context, tenant string, entries []Metadata, limits *Limits) (refusal, err error) {
	changed, today := map[string]storedMetadata{}, s.today()
	for _, m := range entries {
		switch known, found := s.metadata.get(tenant, m.Family); {
		case known.Metadata == m && known.seen >= today:
			delete(changed, m.Family)
		case !found && s.census.full():
			refusal = fmt.Errorf("the metadata of %.200q is new, and the server is at its memory limit", m.Family)
		default:
			changed[m.Family] = storedMetadata{m, today}
		}
	}
	if len(changed) == 0 {
		return refusal, nil
	}
	if refusal := s.census.admitTenant(tenant, limits); refusal != nil {
		return refusal, nil
	}
	var rows []table.RowMutation
	for _, family := range slices.Sorted(maps.Keys(changed)) {
		rows = append(rows, metaChange(metaKey(metadataRow, tenant, family), nil, changed[family].encode()))
	}
	s.metadata.writing.Lock()
	defer s.metadata.writing.Unlock()
	return refusal, s.writeMetadataLocked(ctx, rows)
}

// reviseMetadata stores what revise makes of each of the tenant's families, or removes it.
func (s *Store) reviseMetadata(ctx context.Context, tenant string, revise func(storedMetadata) (_ storedMetadata, keep bool)) error {
	s.metadata.writing.Lock()
	defer s.metadata.writing.Unlock()
	var rows []table.RowMutation
	var removed []string
	for _, m := range s.metadata.list(tenant) {
		if revised, keep := revise(m); !keep {
			rows, removed = append(rows, metaChange(metaKey(metadataRow, tenant, m.Family), nil, nil)), append(removed, m.Family)
		} else if revised != m {
			rows = append(rows, metaChange(metaKey(metadataRow, tenant, m.Family), nil, revised.encode()))
		}
	}
	if err := s.writeMetadataLocked(ctx, rows); err != nil {
		return err
	}
	s.metadata.mu.Lock()
	defer s.metadata.mu.Unlock()
	for _, family := range removed {
		s.census.bytes.Add(-s.metadata.tenants[tenant][family].bytes())
		delete(s.metadata.tenants[tenant], family)
	}
	if len(s.metadata.tenants[tenant]) == 0 {
		delete(s.metadata.tenants, tenant)
	}
	return nil
}

// writeMetadataLocked applies the rows, and mirrors those that are not removals.
func (s *Store) writeMetadataLocked(ctx context.Context, rows []table.RowMutation) error {
	for rows := range slices.Chunk(rows, maxApplied) {
		if err := changeMeta(ctx, s.tables.meta, rows...); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if value := row.Mutations[0].Value; value != nil {
			if err := s.mirrorMetadata(row.Key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) loadMetadata(ctx context.Context, rows table.Range) error {
	return scanMeta(ctx, s.tables.meta, []table.Range{rows}, func(row []byte, cell *table.Cell) error {
		return s.mirrorMetadata(row, cell.Value)
	})
}

func (s *Store) mirrorMetadata(row, value []byte) error {
	tenant, _, ok := rowkey.CutField(row[1:])
	d := encoding.Decbuf{B: value}
	m := storedMetadata{Metadata: Metadata{Family: d.UvarintStr(), Type: model.MetricType(d.UvarintStr()), Help: d.UvarintStr(), Unit: d.UvarintStr()}}
	m.seen = rowkey.Day(d.Uvarint())
	if !ok || d.Err() != nil {
		return corrupt("metric metadata", errMalformedValue)
	}
	s.metadata.mu.Lock()
	defer s.metadata.mu.Unlock()
	if s.metadata.tenants[tenant] == nil {
		s.metadata.tenants[tenant] = map[string]storedMetadata{}
	}
	if old, found := s.metadata.tenants[tenant][m.Family]; found {
		s.census.bytes.Add(-old.bytes())
	}
	s.census.bytes.Add(m.bytes())
	s.metadata.tenants[tenant][m.Family] = m
	return nil
}

// Metadata returns the newest metadata of each of the tenant's families, sorted by family.
func (s *Store) Metadata(ctx context.Context, tenant string) ([]Metadata, error) {
	if s.cluster != nil {
		if err := s.loadMetadata(ctx, table.PrefixRange(metaKey(metadataRow, tenant))); err != nil {
			return nil, err
		}
	}
	var all []Metadata
	for _, m := range s.metadata.list(tenant) {
		all = append(all, m.Metadata)
	}
	return all, nil
}

// FamilyMetadata returns the metadata of one family.
func (s *Store) FamilyMetadata(ctx context.Context, tenant, family string) (m Metadata, found bool, err error) {
	if s.cluster != nil {
		err = s.loadMetadata(ctx, table.RowRange(metaKey(metadataRow, tenant, family)))
	}
	stored, found := s.metadata.get(tenant, family)
	return stored.Metadata, found, err
}

// owners returns the sorted names of the tenants that have metadata.
func (set *metadataSet) owners() []string {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return slices.Sorted(maps.Keys(set.tenants))
}

func (set *metadataSet) list(tenant string) []storedMetadata {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return slices.SortedFunc(maps.Values(set.tenants[tenant]), func(a, b storedMetadata) int { return strings.Compare(a.Family, b.Family) })
}

func (set *metadataSet) get(tenant, family string) (storedMetadata, bool) {
	set.mu.RLock()
	defer set.mu.RUnlock()
	m, found := set.tenants[tenant][family]
	return m, found
}
