package bigtable_test

import (
	"sync/atomic"
	"testing"
	"time"

	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/storage/bigtable"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

// failNth returns a hook that fails one message of a type, counting from one.
func failNth[Message any](n int32) func(any) error {
	var seen atomic.Int32
	return func(message any) error {
		if _, ok := message.(Message); ok && seen.Add(1) == n {
			return status.Error(codes.Unavailable, "a tablet is moving")
		}
		return nil
	}
}

func TestOneFailedEntryFailsTheBatch(t *testing.T) {
	for code, want := range map[codes.Code]error{codes.Internal: table.ErrUnavailable, codes.ResourceExhausted: table.ErrUnavailable, codes.InvalidArgument: table.ErrInvalid} {
		faulty := newTable(t, hooks{reply: func(message any) error {
			if reply, ok := message.(*btpb.MutateRowsResponse); ok {
				reply.Entries[7].Status.Code = int32(code)
			}
			return nil
		}}, bigtable.Options{})
		err := faulty.Apply(t.Context(), numbered("", 10))
		require.ErrorIs(t, err, want)
		require.Equal(t, codes.Unknown, status.Code(err))
	}
}

func TestBrokenScanResumes(t *testing.T) {
	faulty := newTable(t, hooks{reply: failNth[*btpb.ReadRowsResponse](4)}, bigtable.Options{})
	require.NoError(t, faulty.Apply(t.Context(), numbered("", 10)))
	broken := tabletest.Read(t, faulty, tabletest.Everything())
	require.Len(t, broken, 10)
	require.Equal(t, tabletest.Read(t, faulty, tabletest.Everything()), broken)
}

func TestFencedWritesAreRetriedAndConditionsAreNot(t *testing.T) {
	faulty := newTable(t, hooks{request: failNth[*btpb.CheckAndMutateRowRequest](3), reply: failNth[*btpb.CheckAndMutateRowResponse](1)}, bigtable.Options{})
	_, err := faulty.CheckAndMutate(t.Context(), []byte("lease"), nil, nil, []table.Mutation{tabletest.Set("f", "", 1, "")})
	require.ErrorIs(t, err, table.ErrUnavailable, "a retry would report the lease as another's")

	require.NoError(t, faulty.AtEpoch(1).Apply(t.Context(), numbered("", 5)))
	require.Len(t, tabletest.Read(t, faulty, tabletest.Everything()), 6)
}

// A request that was given up on may still arrive.
func TestDelayedWriteOfTheSameHolder(t *testing.T) {
	release, done := make(chan struct{}), make(chan struct{})
	var requests, replies atomic.Int32
	held := newTable(t, hooks{
		request: func(message any) error {
			if _, ok := message.(*btpb.CheckAndMutateRowRequest); ok && requests.Add(1) == 1 {
				<-release
			}
			return nil
		},
		reply: func(message any) error {
			if _, ok := message.(*btpb.CheckAndMutateRowResponse); ok && replies.Add(1) == 2 {
				close(done)
			}
			return nil
		},
	}, bigtable.Options{Patience: time.Second}).AtEpoch(1)
	require.ErrorIs(t, held.Apply(t.Context(), numbered("", 1)), table.ErrUnavailable)
	tabletest.Write(t, held, "000000", table.Mutation{Op: table.DeleteRow})
	close(release)
	<-done
	require.Empty(t, tabletest.Read(t, held, tabletest.Everything()))
}

func TestOutageEndsInAnError(t *testing.T) {
	var down atomic.Bool
	const patience = time.Second
	faulty := newTable(t, hooks{request: func(any) error {
		if down.Load() {
			return status.Error(codes.Unavailable, "down")
		}
		return nil
	}}, bigtable.Options{Patience: patience})
	require.NoError(t, faulty.Apply(t.Context(), numbered("", 1)))
	require.NoError(t, faulty.Scan(t.Context(), tabletest.Everything(), func([]byte, *table.Cell) error {
		time.Sleep(patience + patience/10)
		return nil
	}), "a slow visitor is no outage")

	down.Store(true)
	failures := make(chan error)
	go func() { failures <- faulty.Apply(t.Context(), numbered("", 1)) }()
	go func() { failures <- faulty.AtEpoch(1).Apply(t.Context(), numbered("", 1)) }()
	go func() { failures <- faulty.Scan(t.Context(), tabletest.Everything(), nil) }()
	go func() { failures <- faulty.DropPrefix(t.Context(), nil) }()
	for range 4 {
		require.ErrorIs(t, <-failures, table.ErrUnavailable)
	}
}

func TestMissingPermissionIsNotWorthARetry(t *testing.T) {
	server := bigtabletest.Google(t, hooks{request: func(any) error { return status.Error(codes.PermissionDenied, "no") }}.options()...)
	_, err := server.Engine(t).OpenTable(t.Context(), "t")
	require.ErrorContains(t, err, "IAM roles")
	require.NotErrorIs(t, err, table.ErrUnavailable)
}
