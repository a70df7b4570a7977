package server

import (
	"crypto/tls"
	"errors"
	"net/netip"
	"strings"

	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/config"
	"github.com/salar/salar/storage/series"
)

// settings are the parts of a configuration that a reload replaces, checked and ready for use.
type settings struct {
	access *access.Policy
	store  series.Policy
	tls    *tls.Config
}

func (s *Server) load() (*config.Config, error) {
	cfg, err := s.opts.Load()
	if err != nil {
		return nil, err
	}
	return cfg, cfg.Validate()
}

func (s *Server) newSettings(cfg *config.Config) (*settings, error) {
	policy, accessErr := access.NewPolicy(access.Settings{
		Tokens: cfg.Tokens, NoAuth: cfg.NoAuth, ExternalURL: s.external,
		Addresses: []netip.Addr{s.httpAddr.AddrPort().Addr(), s.grpcAddr.AddrPort().Addr()},
	})
	store, storeErr := cfg.StorePolicy()
	secure, tlsErr := cfg.ServerTLS()
	return &settings{access: policy, store: store, tls: secure}, errors.Join(accessErr, storeErr, tlsErr)
}

// Reload reads the configuration again. If any of it is bad, all of the old one stays in force.
func (s *Server) Reload() error {
	if err := s.reload(); err != nil {
		s.metrics.reloaded.Set(0)
		s.logger.Error("reloading the configuration failed, so the old one stays in force", "err", err)
		return err
	}
	s.metrics.reloaded.Set(1)
	s.logger.Info("reloaded the configuration")
	return nil
}

func (s *Server) reload() error {
	cfg, err := s.load()
	if err != nil {
		return err
	}
	fixed := cfg.KeepFixed(s.config)
	next, err := s.newSettings(cfg)
	if err != nil {
		return err
	}
	if (next.tls == nil) != (s.settings.Load().tls == nil) {
		return errors.New("turning TLS on or off needs a restart")
	}
	// A file that is caught half written must not open a server that stands behind a proxy.
	if s.settings.Load().access.HasTokens() && !next.access.HasTokens() && !cfg.NoAuth {
		return errors.New("the configuration has no tokens any more: to let everyone in, restart or set no_auth")
	}
	// This is the last step that can fail, and it changes nothing if it does.
	if err := s.rules.Apply(cfg.Rules); err != nil {
		return err
	}
	s.settings.Store(next)
	s.store.SetPolicy(next.store)
	s.receiver.SetOptions(s.ingestOptions(cfg))
	s.logLevel.Set(cfg.LogLevel)
	if len(fixed) > 0 {
		s.logger.Warn("some changes take effect only after a restart", "keys", strings.Join(fixed, ","))
	}
	return nil
}
