package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/internal/reply"
	"github.com/salar/salar/server/netguard"
)

// serveHTTP speaks only HTTP/1.1, where the bound on connections is also a bound on requests.
func (s *Server) serveHTTP() {
	s.mux.Store(s.newMux(s.earlyRoutes()))
	requests, abort := context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.dispatch),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: s.clientTimeout(),
		IdleTimeout:       idleTimeout,
		// A query in a URL triples in size when every byte is escaped.
		MaxHeaderBytes: max(http.DefaultMaxHeaderBytes, 4*int(s.config.Limits.QueryText)),
		ErrorLog:       slog.NewLogLogger(s.logger.Handler(), slog.LevelDebug),
	}
	s.abortRequests = abort
	var listener net.Listener = s.httpListener
	if secure := s.currentTLS(); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- fmt.Errorf("serving HTTP: %w", err)
		}
	}()
}

// stopHTTP returns once no handler runs, for only then may the store's memory be unmapped.
func (s *Server) stopHTTP() {
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if s.http.Shutdown(grace) != nil {
		_ = s.http.Close()
	}
	s.abortRequests()
	s.serving.Lock() // for good
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) {
	if !s.serving.TryRLock() {
		panic(http.ErrAbortHandler)
	}
	defer s.serving.RUnlock()
	// net/http keeps the original, whose body it must recognise.
	r = r.WithContext(r.Context())
	w = netguard.Guard(w, r, s.clientTimeout())
	ready, mux := s.ready.Load(), s.mux.Load()
	// A proxy may or may not strip the external URL's path.
	if s.external != nil && s.external.Path != "" && strings.HasPrefix(r.URL.Path+"/", s.external.Path+"/") && !hasRoute(mux, r) {
		if r.URL.Path == s.external.Path {
			// Relative links resolve against the root only if it ends in a slash.
			http.Redirect(w, r, (&url.URL{Path: r.URL.Path + "/", RawQuery: r.URL.RawQuery}).String(), http.StatusTemporaryRedirect)
			return
		}
		r.URL.Path, r.URL.RawPath = r.URL.Path[len(s.external.Path):], strings.TrimPrefix(r.URL.RawPath, s.external.EscapedPath())
	}
	if !ready && !hasRoute(mux, r) {
		reply.Error(w, http.StatusServiceUnavailable, notReady)
		return
	}
	mux.ServeHTTP(w, r)
}

func hasRoute(mux *http.ServeMux, r *http.Request) bool {
	_, pattern := mux.Handler(r)
	return pattern != ""
}

func (s *Server) newMux(routes []route) *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(route.method+" "+route.path, s.guarded(route))
	}
	return mux
}

// guarded puts a route behind the front door, and measures it.
func (s *Server) guarded(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer s.logPanic(route.path)
		start := time.Now()
		ctx, refusal := s.admit(r.Context(), s.httpListener, route.need, r.Host, func(name string) []string { return r.Header[name] })
		if s.httpListener.Surplus() {
			w.Header().Set("Connection", "close")
		}
		if refusal != nil {
			refuse(w, r, refusal)
		} else {
			route.handler.ServeHTTP(w, r.WithContext(ctx))
		}
		s.metrics.requests.WithLabelValues(route.path, strconv.Itoa(w.(*netguard.Exchange).Status())).Inc()
		s.metrics.durations.WithLabelValues(route.path).Observe(time.Since(start).Seconds())
	}
}

func refuse(w http.ResponseWriter, r *http.Request, refusal *access.Refusal) {
	if refusal.Status == http.StatusUnauthorized {
		// Basic makes a browser ask for a password, which a page with a form of its own does not want.
		scheme := "Basic"
		if r.Header.Get("X-Requested-With") != "" {
			scheme = "Bearer"
		}
		w.Header().Set("WWW-Authenticate", scheme+` realm="Salar"`)
	}
	reply.Error(w, refusal.Status, refusal.Message)
}

// logPanic reports a handler's bug as an error, apart from net/http's chatter about clients.
func (s *Server) logPanic(path string) {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
		s.logger.Error("a request panicked", "route", path, "cause", cause, "stack", string(debug.Stack()))
	}
	panic(http.ErrAbortHandler)
}
