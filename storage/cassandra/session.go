package cassandra

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/cenkalti/backoff/v5"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

const (
	// patience is how long a failing request is tried again.
	patience = 15 * time.Second
	// hedgeAfter is when a second coordinator is asked, since a machine that has lost power
	// closes no connection.
	hedgeAfter = 2 * time.Second
)

// session sends requests. Every one of them, the conditional ones included, is safe to repeat.
// A hedged request can outlive its call, so arguments must never be a caller's own bytes.
type session struct {
	cql   *gocql.Session
	meter *traffic.Meter
}

// connect uses QUORUM and SERIAL rather than their local kinds, so that nodes in different data
// centres still agree. For a keyspace in one data centre they are the same.
func connect(at location, keyspace string) (*gocql.Session, error) {
	config := gocql.NewCluster(at.hosts...)
	config.Keyspace, config.SslOpts = keyspace, at.tls
	config.ProtoVersion = 4
	config.Consistency, config.SerialConsistency = gocql.Quorum, gocql.Serial
	config.DefaultIdempotence = true
	config.ReconnectInterval = time.Second
	config.MaxWaitSchemaAgreement = time.Second // awaitTables waits once for all the changes.
	config.WriteCoalesceWaitTime = 0
	config.Metadata.CacheMode = gocql.KeyspaceOnly
	others := gocql.RoundRobinHostPolicy()
	if at.dataCentre != "" {
		others = gocql.DCAwareRoundRobinPolicy(at.dataCentre)
	}
	config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(others, gocql.ShuffleReplicas())
	if at.user != "" {
		config.Authenticator = gocql.PasswordAuthenticator{Username: at.user, Password: at.password}
	}
	cql, err := config.CreateSession()
	if err != nil {
		return nil, fmt.Errorf("%w: connecting to Cassandra: %w", table.ErrUnavailable, err)
	}
	return cql, nil
}

// raw is a value in the protocol's own encoding. One that was read shares the reply's buffer.
type raw []byte

// MarshalCQL implements gocql.Marshaler.
func (r raw) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return r, nil }

// UnmarshalCQL implements gocql.Unmarshaler.
func (r *raw) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*r = data[:len(data):len(data)]
	return nil
}

type statement struct {
	text string
	args []any
}

func (s statement) size() (bytes int) {
	for _, arg := range s.args {
		switch arg := arg.(type) {
		case raw:
			bytes += len(arg)
		case []raw:
			for _, element := range arg {
				bytes += len(element)
			}
		case string:
			bytes += len(arg)
		}
	}
	return bytes
}

func hedge() gocql.SpeculativeExecutionPolicy {
	return &gocql.SimpleSpeculativeExecution{NumAttempts: 1, TimeoutDelay: hedgeAfter}
}

// query calls collect once for each attempt. It returns the bytes that it read.
func (s *session) query(ctx context.Context, level gocql.Consistency, st statement, collect func(*gocql.Iter) int) error {
	return retry(ctx, func() error {
		s.meter.Request(traffic.Read, st.size())
		// Statements bound their own results. The driver's paging does not survive a hedge.
		iter := s.cql.Query(st.text, st.args...).Consistency(level).PageSize(0).SetSpeculativeExecutionPolicy(hedge()).IterContext(ctx)
		s.meter.Received(collect(iter))
		return iter.Close()
	})
}

// batch takes statements for one partition, which Cassandra applies as one atomic mutation.
func (s *session) batch(op traffic.Operation, statements []statement) *gocql.Batch {
	batch, size := s.cql.Batch(gocql.UnloggedBatch).SpeculativeExecutionPolicy(hedge()), 0
	batch.Entries = make([]gocql.BatchEntry, len(statements))
	for i, st := range statements {
		batch.Entries[i] = gocql.BatchEntry{Stmt: st.text, Args: st.args, Idempotent: true}
		size += st.size()
	}
	s.meter.Request(op, size)
	return batch
}

func (s *session) write(ctx context.Context, statements ...statement) error {
	return retry(ctx, func() error { return s.batch(traffic.Write, statements).ExecContext(ctx) })
}

// swap sends a conditional batch. One that reports false may still have been applied, by an
// earlier attempt: only reading what it would have written tells.
func (s *session) swap(ctx context.Context, statements ...statement) (applied bool, err error) {
	err = retry(ctx, func() error {
		iter := s.batch(traffic.Conditional, statements).IterContext(ctx)
		if columns := make([]any, len(iter.Columns())); len(columns) > 0 {
			columns[0] = &applied
			iter.Scan(columns...)
		}
		return iter.Close()
	})
	return applied, err
}

func retry(ctx context.Context, attempt func() error) error { return retryFor(ctx, patience, attempt) }

func retryFor(ctx context.Context, limit time.Duration, attempt func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	waits := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 500 * time.Millisecond}
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		if err = attempt(); err != nil && !transient(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(limit))
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case transient(err):
		return fmt.Errorf("%w: Cassandra: %w", table.ErrUnavailable, err)
	default:
		return fmt.Errorf("asking Cassandra: %w", err)
	}
}

// pause waits longer after each lost race, and for a random time, so that rivals fall out of step.
func pause(ctx context.Context, conflicts int) {
	select {
	case <-time.After(rand.N(4 * time.Millisecond << min(conflicts, 7))):
	case <-ctx.Done():
	}
}

func transient(err error) bool {
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok {
		switch refusal.Code() {
		case gocql.ErrCodeCredentials, gocql.ErrCodeUnauthorized, gocql.ErrCodeSyntax, gocql.ErrCodeInvalid, gocql.ErrCodeConfig, gocql.ErrCodeProtocol:
			return false
		}
	}
	return !errors.Is(err, gocql.ErrSessionClosed) && !errors.Is(err, errSetUp)
}
