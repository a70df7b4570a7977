package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/salar/salar/storage/table"
)

// Table is where the nodes meet. It holds nothing that outlives them but their secret.
const Table = "cluster"

// Every row has one cell. The first six bytes of its key name its partition, so that the
// heartbeats of different nodes do not contend.
const (
	family        = "c"
	chartRow      = "leases"
	secretRow     = "secret"
	sessionPrefix = "n"
	partitionSize = 6
	versionSize   = 8
)

// registry is the cluster's table. Any write that fails may have been made all the same, so each
// is safe to repeat.
type registry struct {
	table.Table
	conditional table.Conditional
}

func openRegistry(ctx context.Context, engine table.Engine) (registry, error) {
	t, err := table.OpenOrCreate(ctx, engine, table.Schema{Name: Table, Families: []table.Family{{Name: family}}, PartitionPrefix: partitionSize, Conditional: true})
	if err != nil {
		return registry{}, fmt.Errorf("opening table %s: %w", Table, err)
	}
	conditional, ok := t.(table.Conditional)
	if !ok {
		return registry{}, errors.New("a cluster needs an engine with conditional writes")
	}
	return registry{t, conditional}, nil
}

func set(value []byte) []table.Mutation {
	return []table.Mutation{{Family: family, Qualifier: []byte("v"), Version: table.VersionStep, Value: value}}
}

// read returns the values of those of the rows that exist.
func (r registry) read(ctx context.Context, rows ...string) (map[string][]byte, error) {
	ranges := make([]table.Range, len(rows))
	for i, row := range rows {
		ranges[i] = table.RowRange([]byte(row))
	}
	values := make(map[string][]byte, len(rows))
	err := r.Scan(ctx, table.Scan{Ranges: table.Normalize(ranges)}, func(row []byte, cell *table.Cell) error {
		values[string(row)] = bytes.Clone(cell.Value)
		return nil
	})
	return values, err
}

// create writes a row unless it exists.
func (r registry) create(ctx context.Context, row string, value []byte) (created bool, err error) {
	existed, err := r.conditional.CheckAndMutate(ctx, []byte(row), table.PassAll{}, nil, set(value))
	return !existed, err
}

// secret returns the cluster's secret, which the first node to ask invents.
func (r registry) secret(ctx context.Context) ([]byte, error) {
	for {
		values, err := r.read(ctx, secretRow)
		if secret := values[secretRow]; err != nil || secret != nil {
			return secret, err
		}
		if _, err := r.create(ctx, secretRow, []byte(rand.Text()+rand.Text())); err != nil {
			return nil, err
		}
	}
}

// heartbeat is the value of a session's row: a count, and whether the node served all its leases.
// A session lasts for as long as its row does, and a row that is gone is never written again.
type heartbeat []byte

func newHeartbeat(count int64, serving bool) heartbeat {
	if serving {
		return append(table.EncodeInt(count), 1)
	}
	return append(table.EncodeInt(count), 0)
}

func (h heartbeat) serving() bool { return len(h) > 0 && h[len(h)-1] == 1 }

// beat reports whether the session still lasts.
func (r registry) beat(ctx context.Context, id string, h heartbeat) (bool, error) {
	return r.conditional.CheckAndMutate(ctx, []byte(sessionPrefix+id), table.PassAll{}, set(h), nil)
}

// lastBeat returns nil if the session was revoked.
func (r registry) lastBeat(ctx context.Context, id string) (heartbeat, error) {
	values, err := r.read(ctx, sessionPrefix+id)
	return values[sessionPrefix+id], err
}

// revoke ends a session, unless it has ended already.
func (r registry) revoke(ctx context.Context, id string) error {
	_, err := r.conditional.CheckAndMutate(ctx, []byte(sessionPrefix+id), table.PassAll{}, []table.Mutation{{Op: table.DeleteRow}}, nil)
	return err
}

// revokeSilent ends a session only if it has not beaten since last.
func (r registry) revokeSilent(ctx context.Context, id string, last heartbeat) (bool, error) {
	return r.conditional.CheckAndMutate(ctx, []byte(sessionPrefix+id), table.ValueRange(table.RowRange(last)), []table.Mutation{{Op: table.DeleteRow}}, nil)
}

// survey returns the chart, and the heartbeats of those of the members whose sessions last.
func (r registry) survey(ctx context.Context, members []member) (chart, map[string]heartbeat, error) {
	rows := []string{chartRow}
	for _, m := range members {
		rows = append(rows, sessionPrefix+m.ID)
	}
	values, err := r.read(ctx, rows...)
	if err != nil {
		return chart{}, nil, err
	}
	beats := make(map[string]heartbeat, len(members))
	for _, m := range members {
		beats[m.ID] = values[sessionPrefix+m.ID]
	}
	c, err := decodeChart(values[chartRow])
	return c, beats, err
}

func decodeChart(value []byte) (c chart, err error) {
	if value == nil {
		return c, nil
	}
	if c.version, err = table.DecodeInt(value[:min(len(value), versionSize)]); err == nil {
		err = json.Unmarshal(value[versionSize:], &c.members)
	}
	if err != nil {
		return c, fmt.Errorf("%w: the cluster's leases: %w", table.ErrCorrupt, err)
	}
	return c, nil
}

// publish stores a chart if the stored one has the version before it.
func (r registry) publish(ctx context.Context, c chart) (bool, error) {
	members, err := json.Marshal(c.members)
	if err != nil {
		return false, err
	}
	value := append(table.EncodeInt(c.version), members...)
	if c.version == 1 {
		return r.create(ctx, chartRow, value)
	}
	return r.conditional.CheckAndMutate(ctx, []byte(chartRow), table.ValueRange(table.PrefixRange(table.EncodeInt(c.version-1))), set(value), nil)
}
