package server

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/rowkey"
)

// A soak runs the server through weeks of an injected clock. Pods, metrics and tenants come and go
// at a steady rate, so every answer follows from a small model and every resource must level off.

const (
	minuteMillis = int64(time.Minute / time.Millisecond)
	hourMillis   = 60 * minuteMillis
	// levelDay is how far into a period of 64 days the levels are measured. Packs and rollups leave
	// the disk a period at a time, so only days that are equally far into one compare.
	levelDay = 9
)

// soakPlan is the size of a soak.
type soakPlan struct {
	seed uint64
	// Restarts would hide a leak in memory, so they stop before the watched days begin.
	settlingDays, watchedDays int
	stepsPerDay, pods         int
}

// keeping is a configuration's retention, and the days for which it keeps each class of data.
type keeping struct {
	name, yaml           string
	long, short, rollups int
}

func keepings() []keeping {
	const shortRule = `{selector: '{keep="short"}', retention: 2d}`
	return []keeping{
		{"retention", "retention: 5d", 5, 5, 0},
		{"rules under for ever", "retention_rules: [" + shortRule + `, {selector: '{__name__=~".+"}', retention: 5d}]`, 5, 2, 0},
		{"rollups", "retention: 4d\nrollup_retention: 6d\nretention_rules: [" + shortRule + "]", 4, 2, 6},
	}
}

// Prometheus's scheduler runs on the machine's clock, so the group is never due and the soak evaluates it.
const soakRules = `groups:
- name: soak
  interval: 200y
  rules:
  - {record: 'load:sum', expr: 'sum(sum_over_time(load[3h])) or vector(0)', labels: {id: rule, job: app, keep: long, kind: float}}
  - {alert: Running, expr: 'max by (pod) (count_over_time(load[3h]))'}
`

type soak struct {
	*fixture
	soakPlan
	keeping
	random *rand.Rand
	clock  atomic.Int64
	// fleets holds the model of each tenant that has data, the lasting ones first.
	fleets []*fleet
	// serial numbers the pods.
	serial int
}

func TestSoak(t *testing.T) {
	runSoaks(t, soakPlan{seed: 1, settlingDays: levelDay, watchedDays: 12, stepsPerDay: 3, pods: 4})
}

func runSoaks(t *testing.T, plan soakPlan) {
	for _, k := range keepings() {
		t.Run(k.name, func(t *testing.T) {
			s := startSoak(t, plan, k)
			s.live(plan.settlingDays-3, true)
			s.live(3, false)
			settled := s.levels()
			s.live(plan.watchedDays, false)
			s.requireLevel(settled, s.levels())
			s.restart()
			s.check(s.fleets...)
			require.NotContains(t, s.log.String(), "level=ERROR")
		})
	}
}

func startSoak(t *testing.T, plan soakPlan, k keeping) *soak {
	s := &soak{soakPlan: plan, keeping: k, random: rand.New(rand.NewPCG(plan.seed, 0))}
	const periodStart = 64 * 300
	s.clock.Store(rowkey.Day(periodStart + levelDay - plan.watchedDays - plan.settlingDays).Start())
	// The limit is below the number of tenants that come and go.
	s.fixture = prepare(t, "log_level: warn\nbuckets: 2\nmemory: 1GiB\nlimits: {tenants: 14}\nrules: {dense: {rule_files: [rules.yaml]}}\n"+k.yaml)
	s.writeFile("rules.yaml", soakRules)
	s.options.fs = unsyncedFS{vfs.Default}
	s.options.now = func() time.Time { return time.UnixMilli(s.now()) }
	s.start()
	// Rows of the sparse tenant are short enough to be packed.
	s.fleets = []*fleet{s.newFleet("dense", plan.pods, 1, 4), s.newFleet("sparse", plan.pods, 2, 1)}
	return s
}

func (s *soak) now() int64 { return s.clock.Load() }

func (s *soak) chance(p float64) bool { return s.random.Float64() < p }

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (s *soak) live(days int, restarts bool) {
	for range days {
		today := rowkey.DayOf(s.now())
		visitor := s.newFleet(fmt.Sprint("visitor-", today), 1, 3, 1)
		s.fleets = append(s.fleets, visitor)
		active := []*fleet{s.fleets[0], s.fleets[1], visitor}
		for range s.stepsPerDay {
			s.step(active, restarts && s.chance(2/float64(s.stepsPerDay)))
		}
	}
}

// step lets time pass, and then writes what the senders made of it.
func (s *soak) step(active []*fleet, restart bool) {
	from, length := s.now(), rowkey.DayMillis/int64(s.stepsPerDay)
	s.clock.Add(length)
	require.NoError(s.t, s.store.Maintain(s.t.Context(), time.Duration(length)*time.Millisecond))
	require.NoError(s.t, s.engine.Balance(s.t.Context()))
	s.expireModel()
	for _, f := range active {
		s.scrape(f, from, s.now())
	}
	s.evaluateRules()
	if s.chance(0.2) {
		s.deleteSome(pick(s.random, active...))
	}
	if s.chance(0.03) {
		s.flush()
	}
	if restart {
		s.restart()
	}
	s.check(pick(s.random, s.fleets[0], s.fleets[1], pick(s.random, s.fleets[2:]...)))
}

func (s *soak) evaluateRules() {
	f, now := s.fleets[0], time.UnixMilli(s.now())
	group := s.rules.Groups(f.tenant)[0]
	group.AlertingRules()[0].SetRestored(true)
	group.Eval(tenant.NewContext(s.t.Context(), f.tenant), now)

	sum, pods := 0.0, 0
	for _, m := range f.series {
		if values := m.within(s.now()-3*hourMillis, s.now()); m.name == "load" && len(values) > 0 {
			sum, pods = sum+total(values), pods+1
		}
	}
	f.model(modelSeries{id: "rule", name: "load:sum", kind: floatKind}).points[s.now()] = sum
	require.Equal(s.t, fmt.Sprint(pods), s.values("count(ALERTS) or vector(0)", now, tenant.Header, f.tenant))
}

// unsyncedFS is a real disk that does not wait for syncs, which would be most of a soak's time.
type unsyncedFS struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error     { return nil }
func (unsyncedFile) SyncData() error { return nil }

func unsynced(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

func (fs unsyncedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return unsynced(fs.FS.Create(name, category))
}

func (fs unsyncedFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return unsynced(fs.FS.ReuseForWrite(old, name, category))
}

func (fs unsyncedFS) OpenDir(name string) (vfs.File, error) { return unsynced(fs.FS.OpenDir(name)) }
