package intake

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func newBudget(limit int64) *budget {
	return &budget{limit: limit, patience: defaultPatience, grace: defaultGrace}
}

func TestBudgetRefusesOnceItsPatienceEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(1024)
		var first, second share
		require.NoError(t, b.acquire(t.Context(), &first, 1000))
		err := b.acquire(t.Context(), &second, 100)
		require.ErrorContains(t, err, "limit of 1.0 KiB")
		require.Equal(t, http.StatusServiceUnavailable, AsError(err).Status)
	})
}

func TestRequestsThatEachHoldAPartAllFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, step, steps = 100, 10, 15
		b := newBudget(limit)
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				var l share
				defer b.close(&l)
				for range steps {
					require.NoError(t, b.acquire(t.Context(), &l, step))
					used, _ := b.usage()
					require.LessOrEqual(t, used, int64(limit+step*steps))
					time.Sleep(time.Millisecond)
				}
			})
		}
		wg.Wait()
		used, _ := b.usage()
		require.Zero(t, used)
	})
}

func TestOnlyAsManySlowUploadsAreEvictedAsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(100)
		var stalled [4]share
		var evicted []int
		for i := range stalled {
			b.beginTransfer(&stalled[i], func() {
				evicted = append(evicted, i)
				go b.close(&stalled[i])
			})
			require.NoError(t, b.acquire(t.Context(), &stalled[i], 25))
		}
		start := time.Now()
		require.NoError(t, b.acquire(t.Context(), new(share), 40))
		require.Equal(t, []int{0, 1}, evicted)
		require.GreaterOrEqual(t, time.Since(start), defaultGrace)
	})
}

func TestNewcomersDoNotOvertakeAWaitingRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(100)
		var busy, large, small share
		require.NoError(t, b.acquire(t.Context(), &busy, 60))
		forLarge, forSmall := b.ask(&large, 50), b.ask(&small, 10)
		require.NotNil(t, forSmall, "it would fit")
		b.release(&busy, 20)
		<-forLarge
		<-forSmall
	})
}

func TestWaitingForMemoryDoesNotMakeASenderSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(100)
		var busy, patient, late share
		require.NoError(t, b.acquire(t.Context(), &busy, 100))
		b.beginTransfer(&patient, func() {})
		b.ask(&patient, 80)
		b.ask(&late, 80)
		time.Sleep(2 * defaultGrace)
		b.close(&busy)
		require.EqualValues(t, 80, patient.held)
		require.False(t, b.endTransfer(&patient))
	})
}

func TestALongStreamLetsALargeRequestOverdraw(t *testing.T) {
	b := newBudget(100)
	var stream, large, later share
	require.Nil(t, b.ask(&stream, 10))
	granted := b.ask(&large, 500)
	require.NotNil(t, granted)
	b.renew(&stream)
	<-granted
	b.close(&stream)
	require.NotNil(t, b.ask(&later, 500))
	b.renew(&large)
	require.EqualValues(t, 500, b.used, "one overdraft at a time")
}

func TestACrowdIsRefusedWithoutWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(100)
		for range 1 + minWaiters {
			b.ask(new(share), 100)
		}
		start := time.Now()
		require.Error(t, b.acquire(t.Context(), new(share), 1))
		require.Zero(t, time.Since(start))
	})
}
