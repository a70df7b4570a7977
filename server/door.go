package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/netguard"
)

// admit is the front door, which every HTTP request and gRPC call passes before its body is read.
func (s *Server) admit(ctx context.Context, via *netguard.Listener, need access.Need, host string, headers access.Headers) (context.Context, *access.Refusal) {
	ctx, refusal := s.settings.Load().access.Admit(ctx, need, host, headers)
	if refusal == nil && !need.Public {
		refusal = s.checkRoom(via, need)
	}
	if refusal != nil {
		s.metrics.refusals.WithLabelValues(refusal.Reason).Inc()
	}
	return ctx, refusal
}

func (s *Server) checkRoom(via *netguard.Listener, need access.Need) *access.Refusal {
	if via.Surplus() {
		return &access.Refusal{
			Status: http.StatusServiceUnavailable, Reason: "connections",
			Message: fmt.Sprintf("the limit on connections (%d) is exceeded", s.config.Limits.Connections),
		}
	}
	if need.Right == access.Write && !s.clustered() {
		if err := s.space.Admit(); err != nil {
			return &access.Refusal{Status: http.StatusServiceUnavailable, Reason: "disk_full", Message: err.Error()}
		}
		if err := s.engine.Health(); err != nil {
			return &access.Refusal{Status: http.StatusServiceUnavailable, Reason: "storage", Message: err.Error()}
		}
	}
	return nil
}
