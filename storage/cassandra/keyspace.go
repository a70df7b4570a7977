package cassandra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// The CQL tables. Every table.Table is a set of partitions in one of the last three.
const (
	schemasTable     = "schemas"
	directoriesTable = "directories"
	plainTable       = "plain_rows"
	conditionalTable = "conditional_rows"
	logTable         = "log_rows"
)

const defaultReplication = 3

// definitions returns what follows each table's name in CREATE TABLE.
func definitions() map[string]string {
	const (
		rows = `(id text, key blob, main map<blob, blob>, apart map<blob, blob>, history blob, epoch int,
			weight bigint, dead bigint, clock bigint, sealed boolean, PRIMARY KEY (id, key))`
		common = ` WITH speculative_retry = 'MIN(99p,50ms)'`
		// Levels bring a partition's tombstone to its data in good time, whatever the data's age.
		levelled = common + ` AND compaction = {'class': 'LeveledCompactionStrategy'}`
	)
	return map[string]string{
		schemasTable:     `(name text PRIMARY KEY, definition text, creator text)` + common,
		directoriesTable: `(name text, first int, revision bigint, content blob, PRIMARY KEY ((name, first)))` + levelled,
		plainTable:       rows + levelled,
		conditionalTable: rows + levelled,
		// A dropped partition is never named again, so no harm comes of a replica missing the news.
		logTable: rows + common + ` AND gc_grace_seconds = 10800 AND compression = {'enabled': false}`,
	}
}

// prepareKeyspace creates whatever is missing, and needs no right to create if nothing is.
func prepareKeyspace(ctx context.Context, at location, logger *slog.Logger) error {
	cql, err := connect(at, "")
	if err != nil {
		return err
	}
	defer cql.Close()
	k := keyspaceMaker{cql: cql, at: at, logger: logger}
	err = retryFor(ctx, schemaPatience, func() error { return k.make(ctx) })
	if err == nil {
		k.awaitTables(ctx)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return fmt.Errorf("preparing keyspace %s: %w", at.keyspace, err)
	}
	return nil
}

// schemaPatience outlasts the minute after which a node that missed a change asks for it.
const schemaPatience = 3 * time.Minute

type keyspaceMaker struct {
	cql    *gocql.Session
	at     location
	logger *slog.Logger
}

// query uses the same coordinator as every other process does. Two coordinators that create a
// table at once give it two identities.
func (k keyspaceMaker) query(text string, args ...any) *gocql.Query {
	var lowest string
	for _, host := range k.cql.GetHosts() {
		if host.IsUp() && (lowest == "" || host.HostID() < lowest) {
			lowest = host.HostID()
		}
	}
	return k.cql.Query(text, args...).SetHostID(lowest).Consistency(gocql.One)
}

func (k keyspaceMaker) make(ctx context.Context) error {
	var replication map[string]string
	err := k.query(`SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?`, k.at.keyspace).ScanContext(ctx, &replication)
	if errors.Is(err, gocql.ErrNotFound) {
		replication, err = k.createKeyspace(ctx)
	}
	if err != nil {
		return err
	}
	k.reviewReplication(replication)

	missing, err := missingTables(ctx, k.query(tablesQuery, k.at.keyspace))
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if err == nil {
			err = k.query(fmt.Sprintf(`CREATE TABLE IF NOT EXISTS "%s".%s %s`, k.at.keyspace, name, missing[name])).ExecContext(ctx)
		}
	}
	return err
}

const tablesQuery = `SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?`

func missingTables(ctx context.Context, tables *gocql.Query) (map[string]string, error) {
	missing, iter := definitions(), tables.IterContext(ctx)
	for name := ""; iter.Scan(&name); {
		delete(missing, name)
	}
	return missing, iter.Close()
}

// awaitTables waits for every node that answers to learn of the tables, whoever made them: one
// that has not fails the requests that reach it. A node that never does is left to the quorum.
func (k keyspaceMaker) awaitTables(ctx context.Context) {
	_ = each(ctx, k.cql.GetHosts(), func(ctx context.Context, host *gocql.HostInfo) error {
		err := retryFor(ctx, schemaPatience, func() error {
			missing, err := missingTables(ctx, k.query(tablesQuery, k.at.keyspace).SetHostID(host.HostID()))
			if len(missing) > 0 && err == nil {
				return errors.New("it lacks some tables")
			}
			return nil
		})
		if err != nil {
			k.logger.Warn("a Cassandra node has not taken the schema", "node", host.ConnectAddressAndPort(), "err", err)
		}
		return nil
	})
}

func (k keyspaceMaker) createKeyspace(ctx context.Context) (replication map[string]string, err error) {
	nodes := map[string]int{}
	for _, host := range k.cql.GetHosts() {
		nodes[host.DataCenter()]++
	}
	names, centre := slices.Sorted(maps.Keys(nodes)), k.at.dataCentre
	if centre == "" && len(names) == 1 {
		centre = names[0]
	}
	if nodes[centre] == 0 {
		return nil, fmt.Errorf("%w: set the option datacenter to one of %q", errSetUp, names)
	}
	// A cluster that is still starting lists too few nodes, but the URL may name them all.
	factor := cmp.Or(k.at.replication, min(max(nodes[centre], len(k.at.hosts)), defaultReplication))
	if factor > nodes[centre] {
		return nil, fmt.Errorf("%w: replication is %d, and only %d nodes have joined", errSetUp, factor, nodes[centre])
	}
	text := fmt.Sprintf(`CREATE KEYSPACE IF NOT EXISTS "%s" WITH replication = {'class': 'NetworkTopologyStrategy', '%s': %d}`,
		k.at.keyspace, strings.ReplaceAll(centre, "'", "''"), factor)
	return map[string]string{centre: strconv.Itoa(factor)}, k.query(text).ExecContext(ctx)
}

// errSetUp marks what no retry will mend.
var errSetUp = errors.New("the URL does not suit the cluster")

func (k keyspaceMaker) reviewReplication(replication map[string]string) {
	var replicas int
	for _, value := range replication {
		factor, _ := strconv.Atoi(value) // The strategy's name counts as none.
		replicas += factor
	}
	if wanted := cmp.Or(k.at.replication, defaultReplication); replicas < wanted {
		k.logger.Warn("the Cassandra keyspace has few replicas: alter it and run a full repair to add more",
			"keyspace", k.at.keyspace, "replicas", replicas, "wanted", wanted)
	}
}
