package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/salar/salar/bench/load"
	"github.com/salar/salar/bench/rig"
)

type storeName string

const (
	salar      storeName = "salar"
	victoria   storeName = "victoria"
	prometheus storeName = "prometheus"
)

// allStores is the order of the report's columns.
func allStores() []storeName { return []storeName{salar, victoria, prometheus} }

// flags holds the extra command-line flags of each store.
type flags map[storeName][]string

// store is a running store.
type store struct {
	*rig.Server
	name storeName
	// phase is the workload, or the part of one, that the store was started for.
	phase string
	token string
	bench *bench
}

func (s *store) label() string { return s.phase + ", " + string(s.name) }

// eachStore runs f on an empty store of each chosen kind, one at a time, so that they do not
// compete. A failure is reported and does not stop the others.
func (b *bench) eachStore(ctx context.Context, phase string, names []storeName, extra flags, f func(*store) error) {
	for _, name := range names {
		if slices.Contains(b.Stores, name) && ctx.Err() == nil {
			s := &store{name: name, phase: phase, bench: b}
			log.Print(s.label())
			b.report.check(s.label(), b.withStore(ctx, s, extra[name], f))
		}
	}
}

func (b *bench) withStore(ctx context.Context, s *store, args []string, f func(*store) error) error {
	dir, err := os.MkdirTemp(b.work, fileName(s.label())+"-")
	if err != nil {
		return err
	}
	if !b.Keep {
		defer os.RemoveAll(dir)
	}
	if err := s.prepare(rig.Spec{Bin: b.Bin, Dir: dir, Args: args}); err != nil {
		return err
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	defer s.Kill()
	if err := f(s); err != nil {
		return fmt.Errorf("%w\n%s", err, s.LogTail(10))
	}
	return nil
}

func fileName(label string) string {
	return strings.Join(strings.FieldsFunc(label, func(r rune) bool { return strings.ContainsRune(" ,/", r) }), "-")
}

// prepare leaves Salar at its defaults, and lifts the peers' limits that would fail a query.
func (s *store) prepare(spec rig.Spec) (err error) {
	switch s.name {
	case salar:
		if s.bench.Tokens {
			s.token = rand.Text()
			spec.Config = fmt.Sprintf("tokens: [{name: bench, sha256: '%x', tenant: '*', rights: [write, read, admin]}]\n", sha256.Sum256([]byte(s.token)))
		}
		if s.Server, err = rig.Salar(spec); err == nil && s.token != "" {
			s.Header = http.Header{"Authorization": {"Bearer " + s.token}}
		}
	case victoria:
		spec.Args = slices.Concat(spec.Args, []string{"-search.maxQueryDuration=10m", "-search.maxLabelsAPIDuration=10m", "-search.maxLabelsAPISeries=100000000"})
		s.Server, err = rig.VictoriaMetrics(spec)
	case prometheus:
		// The other two stores make labels of resource attributes by default.
		spec.Config = "otlp: {promote_resource_attributes: [env, pod, region]}"
		spec.Args = slices.Concat(spec.Args, []string{"--query.timeout=10m", "--query.max-samples=1000000000"})
		s.Server, err = rig.Prometheus(spec)
	}
	return err
}

func (s *store) post(ctx context.Context, path string) error {
	_, err := s.Do(ctx, http.MethodPost, path, nil, nil)
	return err
}

func (s *store) write(ctx context.Context, protocol load.Protocol, rounds []load.Round, pace load.Pace) error {
	path := rig.RemoteWritePath
	if protocol.IsOTLP() {
		path = "/api/v1/otlp/v1/metrics"
		if s.name == victoria {
			path = "/opentelemetry/v1/metrics"
		}
	}
	retries, err := load.Send(ctx, s.Server, path, protocol, rounds, pace)
	if retries > 0 {
		s.bench.report.note("%s: %d requests were refused as overload and sent again.", s.label(), retries)
	}
	return err
}

// expose makes all that was acknowledged visible to queries. Only VictoriaMetrics needs telling.
func (s *store) expose(ctx context.Context) error {
	if s.name != victoria {
		return nil
	}
	return s.post(ctx, "/internal/force_flush")
}

// flush returns once the store has written out and compacted all that it holds. Prometheus has no
// such call.
func (s *store) flush(ctx context.Context) error {
	switch s.name {
	case salar:
		return s.post(ctx, "/api/v1/admin/flush")
	case victoria:
		return s.forceMerge(ctx)
	default:
		return nil
	}
}

// forceMerge watches the log for the end of the merge, which runs in the background. The metrics
// page would say so too, but it is cached for a second and costs the store CPU.
func (s *store) forceMerge(ctx context.Context) error {
	const finished, failed = `forced merge for partition_prefix="" has been successfully finished`, "error in forced merge"
	seen := len(s.Log())
	if err := errors.Join(s.expose(ctx), s.post(ctx, "/internal/force_merge")); err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		news := s.Log()[seen:]
		if strings.Contains(news, finished) {
			return nil
		}
		if strings.Contains(news, failed) || !s.Running() {
			return errors.New("the forced merge failed")
		}
	}
	return ctx.Err()
}

// settle waits until the store's background work has died down, and returns what it has consumed.
func (s *store) settle(ctx context.Context) (rig.Usage, error) {
	const window, quiet, patience = 300 * time.Millisecond, 15 * time.Millisecond, 10 * time.Minute
	before, err := s.Usage()
	for start := time.Now(); err == nil && ctx.Err() == nil; {
		time.Sleep(window)
		var after rig.Usage
		if after, err = s.Usage(); err == nil && after.CPU-before.CPU < quiet {
			return after, nil
		}
		if before = after; time.Since(start) > patience {
			err = fmt.Errorf("still busy after %s without requests", patience)
		}
	}
	return rig.Usage{}, errors.Join(err, ctx.Err())
}

// prepareForQueries makes the writes visible, compacts them if asked, and waits for quiet.
func (s *store) prepareForQueries(ctx context.Context, compact bool) error {
	step := s.expose
	if compact {
		step = s.flush
	}
	if err := step(ctx); err != nil {
		return err
	}
	_, err := s.settle(ctx)
	return err
}

func (s *store) restart(ctx context.Context) error {
	if err := s.Stop(); err != nil {
		return err
	}
	return s.Start(ctx)
}

// diskBytes compacts the store, measures its files while it is stopped, and starts it again.
func (s *store) diskBytes(ctx context.Context) (int64, error) {
	if err := s.prepareForQueries(ctx, true); err != nil {
		return 0, err
	}
	dir := s.DataDir
	switch s.name {
	case victoria:
		dir = filepath.Join(dir, "data") // Its caches are beside this folder.
	case prometheus:
		// A snapshot holds the head as a block, and no log.
		dir = filepath.Join(dir, "snapshots")
		if err := errors.Join(os.RemoveAll(dir), s.post(ctx, "/api/v1/admin/tsdb/snapshot")); err != nil {
			return 0, err
		}
	}
	if err := s.Stop(); err != nil {
		return 0, err
	}
	bytes, err := folderBytes(dir)
	return bytes, errors.Join(err, s.Start(ctx))
}

func folderBytes(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}

// profiled runs one step and, if asked, saves Salar's CPU profile of just that step.
func (s *store) profiled(ctx context.Context, step string, f func() error) error {
	dir := s.bench.Profiles
	if dir == "" || s.name != salar {
		return f()
	}
	// The endpoint wants a duration, which is not known yet. Interrupting it ends the profile early.
	conn, err := load.Dial(ctx, s.Server, http.MethodGet, "/debug/pprof/profile?seconds=3600", nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Write(nil); err != nil {
		return err
	}
	time.Sleep(50 * time.Millisecond) // Nothing says when the profiler has started.
	if err := errors.Join(f(), conn.Interrupt(), os.MkdirAll(dir, 0o750)); err != nil {
		return err
	}
	_, profile, err := conn.Read()
	if err != nil {
		return fmt.Errorf("fetch the profile: %w", err)
	}
	return os.WriteFile(filepath.Join(dir, fileName(s.phase+" "+step)+".pprof"), profile, 0o600)
}
