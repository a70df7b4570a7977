package cluster_test

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

func TestOnlyNodesReachTheNodesServices(t *testing.T) {
	t.Parallel()
	address := clustertest.New(t, clustertest.Options{Nodes: 1}).Members[0].Options.Address
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	err = conn.Invoke(t.Context(), "/salar.cluster.Greet/Greet", &emptypb.Empty{}, &emptypb.Empty{})
	require.Equal(t, codes.Unimplemented, status.Code(err))

	raw, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	defer raw.Close()
	_, err = raw.Write([]byte("S"))
	require.NoError(t, err)
	_, err = tls.Client(raw, &tls.Config{InsecureSkipVerify: true}).Read(make([]byte, 1))
	require.ErrorContains(t, err, "certificate required")
}

func TestWritesDoNotGoToANodeOfAnotherCluster(t *testing.T) {
	t.Parallel()
	stranger := clustertest.New(t, clustertest.Options{Nodes: 1}).Members[0]
	c := clustertest.New(t, clustertest.Options{Nodes: 1, Configure: func(m *member) {
		m.Options.Address, m.Options.Beat = stranger.Options.Address, time.Minute
	}})
	second := c.Add(func(m *member) { m.Options.Address, m.Options.Patience = m.Listener.Addr().String(), time.Second })
	eventually(t, "it knows the holder", func() bool { return len(second.Node.Status().Nodes) == 2 })
	eventually(t, "the write is refused for the certificate", func() bool {
		_, err := span(0, fleet).write(t.Context(), second.Node, 0)
		return assert.ErrorIs(t, err, table.ErrUnavailable) && assert.NotErrorIs(t, err, series.ErrMoved) && assert.ErrorContains(t, err, "certificate")
	})
}

func TestSeriesLimitsAreExactAcrossNodes(t *testing.T) {
	t.Parallel()
	const limit = 100
	for name, limits := range map[string]series.Limits{"tenant": {SeriesPerTenant: limit}, "metric": {SeriesPerMetric: limit}} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New(t, clustertest.Options{Nodes: 3, Configure: unhurried, Store: series.Options{Policy: series.Policy{Limits: limits}}})
			var written atomic.Int64
			var senders sync.WaitGroup
			for sender := range 12 {
				senders.Go(func() {
					for batch := range 4 {
						result, err := span(sender*100+batch*7, 7).write(t.Context(), c.Members[sender%3].Node, 0)
						if assert.NoError(t, err) && result.Err != nil {
							assert.ErrorContains(t, result.Err, "limit of 100")
						}
						written.Add(int64(result.Written.Samples))
					}
				})
			}
			senders.Wait()
			require.EqualValues(t, limit, written.Load())
		})
	}
}

func TestOneTurnAtATime(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, clustertest.Options{Nodes: 3, Configure: unhurried})
	var inside atomic.Int64
	var callers sync.WaitGroup
	for caller := range 9 {
		callers.Go(func() {
			for range 20 {
				_, done, err := c.Members[caller%3].Node.Admit(t.Context(), tenant)
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, 1, inside.Add(1))
				time.Sleep(200 * time.Microsecond)
				inside.Add(-1)
				done()
			}
		})
	}
	callers.Wait()

	// A turn ends with the node that has it, and holds up no other tenant.
	_, done, err := c.Members[2].Node.Admit(t.Context(), tenant)
	require.NoError(t, err)
	defer done()
	admit := func(ctx context.Context, tenant string) error {
		_, done, err := c.Members[0].Node.Admit(ctx, tenant)
		if err == nil {
			done()
		}
		return err
	}
	require.NoError(t, admit(t.Context(), "other"))
	soon, cancel := context.WithTimeout(t.Context(), clustertest.Beat)
	defer cancel()
	require.ErrorIs(t, admit(soon, tenant), context.DeadlineExceeded)
	c.Stop(c.Members[2])
	require.NoError(t, admit(t.Context(), tenant))
}

func TestForwardedWritesKeepToTheHoldersMemory(t *testing.T) {
	t.Parallel()
	var inside, received atomic.Int64
	c := clustertest.New(t, clustertest.Options{
		Nodes: 1, Configure: func(m *member) { unhurried(m); m.Options.Memory = 100 },
		Prepare: func(m *member) {
			if m.Options.Seat == "holder" {
				m.Served = hookedStore{Store: m.Store, receive: func([]byte) {
					assert.EqualValues(t, 1, inside.Add(1), "each parcel is over the whole budget")
					time.Sleep(time.Millisecond)
					inside.Add(-1)
					received.Add(1)
				}}
			}
		},
	})
	c.Add(func(m *member) { m.Options.Seat = "holder" })
	c.AwaitBalance()
	var senders sync.WaitGroup
	for round := range 20 {
		senders.Go(func() {
			_, err := span(0, fleet).write(t.Context(), c.Members[0].Node, round)
			assert.NoError(t, err)
		})
	}
	senders.Wait()
	require.GreaterOrEqual(t, received.Load(), int64(20))
	requireRounds(t, c, 20)
}
