package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/salar/salar/rowkey"
)

// settle lets the members give up their surplus, in any order, and returns the writes and the moves.
func settle(t *rapid.T, c *chart, all rowkey.BucketSet) (writes, moves int) {
	for c.spread(all); ; c.spread(all) {
		var givers []*member
		for i := range c.members {
			if c.surplus(&c.members[i], all.Len()) > 0 {
				givers = append(givers, &c.members[i])
			}
		}
		if len(givers) == 0 {
			return writes, moves
		}
		m := givers[rapid.IntRange(0, len(givers)-1).Draw(t, "giver")]
		given := pick(c.surplus(m, all.Len()), m.Leases)
		m.Leases = m.Leases.Without(given)
		writes, moves = writes+1, moves+given.Len()
		require.LessOrEqual(t, writes, len(c.members), "each member writes once at most")
	}
}

func TestLeasesEvenOutWithTheFewestMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		buckets := rapid.IntRange(1, rowkey.MaxBuckets).Draw(t, "buckets")
		all, c := rowkey.Layout{Buckets: buckets}.AllBuckets(), &chart{}
		for step := range 20 {
			if len(c.members) > 1 && rapid.IntRange(0, 2).Draw(t, "change") == 0 {
				c.remove(c.members[rapid.IntRange(0, len(c.members)-1).Draw(t, "lost")].ID)
				_, moves := settle(t, c, all)
				require.Zero(t, moves, "only the lost node's buckets move")
			} else {
				c.members = append(c.members, member{ID: fmt.Sprint(step), State: Active})
				_, moves := settle(t, c, all)
				require.LessOrEqual(t, moves, buckets/len(c.members))
			}
			leases := 0
			for _, m := range c.members {
				require.Contains(t, []int{0, 1}, m.Leases.Len()-buckets/len(c.members))
				leases += m.Leases.Len()
			}
			require.Equal(t, buckets, leases)
			require.True(t, c.unleased(all).IsEmpty())
		}
	})
}

func TestCallersShareOnlyRunsThatBeganAfterThem(t *testing.T) {
	var c coalescer
	var runs atomic.Int64
	started, proceed := make(chan struct{}), make(chan struct{})
	f := func() error {
		run := runs.Add(1)
		if run == 1 {
			close(started)
			<-proceed
		}
		return fmt.Errorf("run %d", run)
	}
	var callers sync.WaitGroup
	callers.Go(func() { assert.EqualError(t, c.join(t.Context(), f), "run 1") })
	<-started
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for range 50 {
		require.ErrorIs(t, c.join(gone, f), context.Canceled)
	}
	second := c.next
	close(proceed)
	callers.Wait()
	<-second.done
	require.EqualError(t, second.err, "run 2")
	require.EqualValues(t, 2, runs.Load())
}

func TestOwnAddress(t *testing.T) {
	for _, tc := range []struct {
		listener   string
		interfaces []string
		want       string
	}{
		{"127.0.0.1:9471", []string{"192.0.2.1/24"}, "127.0.0.1:9471"},
		{"0.0.0.0:9471", []string{"127.0.0.1/8", "fe80::1/64", "2001:db8::1/64", "192.0.2.1/24"}, "192.0.2.1:9471"},
		{"[::]:9471", []string{"::1/128", "2001:db8::1/64"}, "[2001:db8::1]:9471"},
		{"[::]:9471", []string{"192.0.2.1/24", "198.51.100.1/24"}, ""},
		{"[::]:9471", []string{"127.0.0.1/8"}, ""},
	} {
		got, err := OwnAddress(netip.MustParseAddrPort(tc.listener), func() (addrs []net.Addr, _ error) {
			for _, text := range tc.interfaces {
				ip, network, err := net.ParseCIDR(text)
				require.NoError(t, err)
				addrs = append(addrs, &net.IPNet{IP: ip, Mask: network.Mask})
			}
			return addrs, nil
		})
		if require.Equal(t, tc.want, got); got == "" {
			require.ErrorContains(t, err, "--advertise")
		}
	}
}
