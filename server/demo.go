package server

import (
	"context"
	"sync"
	"time"

	"github.com/salar/salar/server/demo"
)

// openDemo writes the fleet's history before the server is ready, so the page never opens empty.
func (s *Server) openDemo(ctx context.Context) error {
	if !s.opts.Demo {
		return nil
	}
	fleet := demo.New(s.store, time.Now())
	if err := fleet.Advance(ctx, time.Now()); err != nil {
		return err
	}
	// Queries of the history then read tablets, as they would on a server that had run for hours.
	if err := s.store.Flush(ctx); err != nil {
		return err
	}
	live, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { fleet.Run(live, s.logger) })
	s.onClose(func() error { stop(); running.Wait(); return nil })
	s.logger.Info("this is a demo: its data is made up, and all that it stores is deleted when it stops", "page", s.publicURL().String())
	return nil
}
