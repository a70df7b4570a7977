// Package fleet simulates hosts that are scraped at a steady interval. All that a host exports
// follows from the seed and its slot, whatever the size of the fleet.
package fleet

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/prometheus/prometheus/model/labels"
)

const (
	// SeriesPerHost is the mean; hosts differ in their number of CPUs.
	SeriesPerHost = 250

	// churnGroups is the number of turns in which churn replaces every host.
	churnGroups = 10
)

// Config describes a fleet.
type Config struct {
	Seed   uint64
	Series int
	// Start is when the first scrape's interval begins.
	Start    time.Time
	Interval time.Duration
	// ChurnEvery, if set, is the number of scrapes after which a tenth of the hosts are replaced.
	ChurnEvery int
	// Delta makes counters and histograms report only what happened since the previous scrape.
	Delta bool
}

// Fleet is a row of slots, each holding one host at a time.
type Fleet struct {
	Config
	shapes []*Shape
}

// New returns the fleet that the configuration describes.
func New(config Config) *Fleet {
	return &Fleet{Config: config, shapes: []*Shape{newShape(8), newShape(4), newShape(12)}}
}

// Slots returns the number of hosts that are alive at once.
func (f *Fleet) Slots() int { return max(1, f.Series/SeriesPerHost) }

// Time returns when the interval of a scrape begins. All its samples fall before the next one's.
func (f *Fleet) Time(scrape int) time.Time { return f.Start.Add(time.Duration(scrape) * f.Interval) }

// Generation returns how many hosts a slot has lost to churn by the time of a scrape.
func (f *Fleet) Generation(slot, scrape int) int {
	if f.ChurnEvery == 0 {
		return 0
	}
	turn := (slot + slot/churnGroups) % churnGroups // Not slot alone, which also picks the job.
	return (scrape/f.ChurnEvery + turn) / churnGroups
}

// Host returns the host that a slot holds at a scrape, not yet scraped.
func (f *Fleet) Host(slot, scrape int) *Host {
	generation := f.Generation(slot, scrape)
	h := &Host{Shape: f.shapes[slot%len(f.shapes)], Generation: generation, fleet: f}
	h.source.Seed(f.Seed, uint64(generation)<<32|uint64(slot))
	h.Target = target(slot, generation, rand.New(&h.source))
	h.boot(scrape)
	return h
}

func target(slot, generation int, random *rand.Rand) labels.Labels {
	jobs := []string{"api", "web", "checkout", "search", "billing", "gateway", "worker", "inventory", "auth", "notifications"}
	regions := []string{"eu-west-1", "us-east-1", "us-west-2", "ap-south-1"}
	job, region := jobs[slot%len(jobs)], regions[random.IntN(len(regions))]
	env := "production"
	if random.IntN(5) == 0 {
		env = "staging"
	}
	// The slot and the generation make the name unique; the random part makes it sort anywhere.
	pod := fmt.Sprintf("%s-%06x-%xg%x", job, random.IntN(1<<24), slot, generation)
	return labels.FromStrings("env", env, "instance", pod+".example.net:9100", "job", job, "pod", pod, "region", region)
}
