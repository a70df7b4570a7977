package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/salar/salar/server/netguard"
)

// idleTimeout outlasts the usual pause between a sender's requests.
const idleTimeout = 3 * time.Minute

// resolve fixes the addresses before the loopback rule sees them, so that what is checked is
// what is bound.
func (s *Server) resolve() (err error) {
	if s.httpAddr, err = net.ResolveTCPAddr("tcp", s.config.Listen); err != nil {
		return fmt.Errorf("--listen needs a host and a port: %w", err)
	}
	if s.grpcAddr, err = net.ResolveTCPAddr("tcp", s.config.GRPCListen); err != nil {
		return fmt.Errorf("--grpc-listen needs a host and a port: %w", err)
	}
	return nil
}

func (s *Server) bind() (err error) {
	if s.httpListener, err = s.listenOn(s.httpAddr, "--listen"); err != nil {
		return err
	}
	s.grpcListener, err = s.listenOn(s.grpcAddr, "--grpc-listen")
	return err
}

func (s *Server) listenOn(addr *net.TCPAddr, flag string) (*netguard.Listener, error) {
	listener, err := s.opts.listen(addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the address %s is already in use: stop what listens there, or choose another with %s", addr, flag)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	s.onClose(func() error {
		_ = listener.Close() // It is closed already if it was served.
		return nil
	})
	return netguard.NewListener(listener, s.config.Limits.Connections, s.clientTimeout()), nil
}

func (s *Server) clientTimeout() time.Duration { return time.Duration(s.config.Limits.ClientTimeout) }

// currentTLS returns TLS settings that follow reloads, or nil for plain text.
func (s *Server) currentTLS() *tls.Config {
	if s.settings.Load().tls == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.settings.Load().tls, nil },
	}
}
