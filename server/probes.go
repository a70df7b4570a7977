package server

import (
	"errors"
	"io"
	"net/http"
	"syscall"

	"github.com/salar/salar/server/internal/reply"
)

const notReady = "Salar is not ready: it is replaying its log, joining its cluster, or stopping"

func (s *Server) answerHealthy(w http.ResponseWriter, _ *http.Request) { s.answerProbe(w, "healthy") }

func (s *Server) answerReady(w http.ResponseWriter, _ *http.Request) {
	if !s.ready.Load() {
		reply.Error(w, http.StatusServiceUnavailable, notReady)
		return
	}
	if s.clustered() {
		if err := s.node.Health(); err != nil {
			reply.Error(w, http.StatusServiceUnavailable, "Salar is not ready: "+err.Error())
			return
		}
	}
	s.answerProbe(w, "ready")
}

// answerProbe fails only for trouble that a restart can cure; a full disk passes by itself.
// Probes are public, so the cause goes only to the log.
func (s *Server) answerProbe(w http.ResponseWriter, state string) {
	if s.ready.Load() && !s.clustered() {
		if err := s.engine.Health(); err != nil && !errors.Is(err, syscall.ENOSPC) {
			reply.Error(w, http.StatusServiceUnavailable, "storage has stopped after an I/O error: see the log, mend the disk and restart")
			return
		}
	}
	_, _ = io.WriteString(w, "Salar is "+state+".\n")
}
