package load

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/bench/rig"
)

// maxAttempts bounds the retries of one request.
const maxAttempts = 120

// Send posts the rounds to a path, and returns how many requests the store asked to have again.
func Send(ctx context.Context, server *rig.Server, path string, protocol Protocol, rounds []Round, pace Pace) (retries int, err error) {
	var lanes [Lanes]sender
	var retried atomic.Int64
	for i := range lanes {
		lanes[i] = sender{retried: &retried, dial: func() (*Conn, error) {
			return Dial(ctx, server, http.MethodPost, path, protocol.Header())
		}}
		defer lanes[i].hangUp()
	}
	start := time.Now()
	for i, round := range rounds {
		pace.await(ctx, start, i)
		var group errgroup.Group
		for lane, bodies := range round.Bodies {
			group.Go(func() error { return lanes[lane].send(bodies) })
		}
		if err = group.Wait(); err != nil {
			break
		}
	}
	return int(retried.Load()), err
}

// Pace spreads rounds out in time. The zero value sends them as fast as the store takes them.
type Pace struct {
	// Every is the time from the start of one round to the start of the next.
	Every time.Duration
	// Hurry, once closed, lets the remaining rounds go at once.
	Hurry <-chan struct{}
}

func (p Pace) await(ctx context.Context, start time.Time, round int) {
	if p.Every == 0 {
		return
	}
	select {
	case <-time.After(time.Until(start.Add(time.Duration(round) * p.Every))):
	case <-p.Hurry:
	case <-ctx.Done():
	}
}

// sender is one lane's connection.
type sender struct {
	dial    func() (*Conn, error)
	conn    *Conn
	retried *atomic.Int64
}

func (s *sender) hangUp() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

func (s *sender) send(bodies [][]byte) error {
	for _, body := range bodies {
		if err := s.post(body); err != nil {
			return err
		}
	}
	return nil
}

// post retries an overloaded store after the time that it names, as real senders do.
func (s *sender) post(body []byte) (err error) {
	for attempt := 1; ; attempt++ {
		if s.conn == nil {
			if s.conn, err = s.dial(); err != nil {
				return err
			}
		}
		response, _, err := s.conn.RoundTrip(body)
		if response == nil {
			return err
		}
		if response.Close { // VictoriaMetrics ends each connection after two minutes.
			s.hangUp()
		}
		overloaded := response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusTooManyRequests
		if !overloaded || attempt == maxAttempts {
			return err
		}
		s.retried.Add(1)
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		time.Sleep(max(time.Duration(seconds)*time.Second, 100*time.Millisecond))
	}
}
