package fleet

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/prometheus/prometheus/model/labels"
)

// Type is the type of a metric family.
type Type int

// The types, numbered as in remote-write 2.0.
const (
	Counter Type = iota + 1
	Gauge
	Histogram
)

// Family is the series that share a metric name.
type Family struct {
	Name, Help string
	Type       Type
}

// Instrument is one member of a family on a host: a single series, or a histogram's buckets in
// rising order, then its sum and its count.
type Instrument struct {
	*Family
	// Labels tell the instrument from the others of its family.
	Labels labels.Labels
	// First and End bound its series in the shape.
	First, End int

	behaviour behaviour
}

// Shape is what one kind of host exports. A family's instruments are neighbours.
type Shape struct {
	Instruments []Instrument
	// Series holds the labels of each series, without the target's.
	Series []labels.Labels
}

// Bounds returns the upper bounds of every histogram's buckets, in seconds.
func Bounds() []float64 {
	return []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, math.Inf(1)}
}

// MetricNames returns every metric name in a fleet.
func MetricNames() []string {
	names := map[string]bool{}
	for _, series := range newShape(1).Series {
		names[series.Get("__name__")] = true
	}
	return slices.Sorted(maps.Keys(names))
}

func newShape(cpus int) *Shape {
	s := &Shape{}
	s.addCPU(cpus)
	s.addMemory()
	s.addNetwork()
	s.addFilesystems()
	s.addRequests()
	s.add(Gauge, "up", "Whether the last scrape succeeded.", member{behaviour: constant(1)})
	s.add(Gauge, "node_boot_time_seconds", "When the host booted.", member{behaviour: constantNear(1.7e9, 1)})
	s.add(Gauge, "node_filefd_maximum", "Most file descriptors on the host.", member{behaviour: constant(1 << 63)})
	s.add(Gauge, "process_max_fds", "Most file descriptors of the process.", member{behaviour: constant(1 << 20)})
	s.add(Gauge, "node_uname_info", "The kernel.", member{constant(1), []string{"machine", "x86_64", "release", "6.8.0-45-generic", "sysname", "Linux"}})
	s.add(Gauge, "app_build_info", "The running build.", member{constant(1), []string{"revision", "4f2c9d17be03a6", "version", "2.14.1"}})
	return s
}

// member is an instrument before it has a place: its behaviour, and its labels as name-value pairs.
type member struct {
	behaviour behaviour
	pairs     []string
}

func (s *Shape) add(kind Type, name, help string, members ...member) {
	family := &Family{Name: name, Help: help, Type: kind}
	for _, m := range members {
		first := len(s.Series)
		series := func(suffix string, extra ...string) {
			s.Series = append(s.Series, labels.FromStrings(slices.Concat(m.pairs, extra, []string{"__name__", name + suffix})...))
		}
		if kind == Histogram {
			for _, bound := range Bounds() {
				series("_bucket", "le", labels.FormatOpenMetricsFloat(bound))
			}
			series("_sum")
			series("_count")
		} else {
			series("")
		}
		s.Instruments = append(s.Instruments, Instrument{
			Family: family, Labels: labels.FromStrings(m.pairs...), First: first, End: len(s.Series), behaviour: m.behaviour,
		})
	}
}

// share is a label value and the part of some activity that falls to it.
type share struct {
	name string
	part float64
}

func (s *Shape) addCPU(cpus int) {
	modes := []share{
		{"idle", 0.6}, {"iowait", 0.004}, {"irq", 0.00002}, {"nice", 0.0001},
		{"softirq", 0.006}, {"steal", 0.0005}, {"system", 0.07}, {"user", 0.25},
	}
	var seconds, fastest, slowest []member
	for i := range cpus {
		cpu := strconv.Itoa(i)
		for _, mode := range modes {
			seconds = append(seconds, member{counter(mode.part, 100), []string{"cpu", cpu, "mode", mode.name}})
		}
		fastest = append(fastest, member{constant(3.5e9), []string{"cpu", cpu}})
		slowest = append(slowest, member{constant(8e8), []string{"cpu", cpu}})
	}
	s.add(Counter, "node_cpu_seconds_total", "Time that each CPU spent in each mode.", seconds...)
	s.add(Gauge, "node_cpu_frequency_max_hertz", "Highest frequency of each CPU.", fastest...)
	s.add(Gauge, "node_cpu_frequency_min_hertz", "Lowest frequency of each CPU.", slowest...)
	for _, period := range []share{{"1", 0.2}, {"5", 0.05}, {"15", 0.02}} {
		s.add(Gauge, "node_load"+period.name, "Load average.", member{behaviour: gauge(2, period.part, 100)})
	}
}

func (s *Shape) addMemory() {
	const total, page = 32 << 30, 4096
	for _, field := range []share{
		{"Active", 0.3}, {"AnonPages", 0.25}, {"Buffers", 0.01}, {"Cached", 0.3}, {"Dirty", 0.0001},
		{"Inactive", 0.2}, {"Mapped", 0.02}, {"MemAvailable", 0.5}, {"MemFree", 0.15}, {"Slab", 0.03},
	} {
		s.add(Gauge, "node_memory_"+field.name+"_bytes", "A field of /proc/meminfo.", member{behaviour: gauge(total*field.part, 0.002, 1.0/page)})
	}
	for _, field := range []share{{"Hugepagesize", 1.0 / 16384}, {"MemTotal", 1}, {"SwapFree", 0}, {"SwapTotal", 0}, {"VmallocTotal", 1024}} {
		s.add(Gauge, "node_memory_"+field.name+"_bytes", "A field of /proc/meminfo.", member{behaviour: constant(total * field.part)})
	}
}

func (s *Shape) addNetwork() {
	each := func(behave func(part float64) behaviour) (members []member) {
		for _, device := range []share{{"docker0", 0.01}, {"eth0", 1}, {"eth1", 0.2}, {"lo", 0.05}} {
			members = append(members, member{behave(device.part), []string{"device", device.name}})
		}
		return members
	}
	fixed := func(value float64) []member { return each(func(float64) behaviour { return constant(value) }) }
	for _, direction := range []string{"receive", "transmit"} {
		name := "node_network_" + direction
		s.add(Counter, name+"_bytes_total", "Bytes through each device.", each(func(part float64) behaviour { return counter(2e6*part, 1) })...)
		s.add(Counter, name+"_packets_total", "Packets through each device.", each(func(part float64) behaviour { return counter(2500*part, 1) })...)
		s.add(Counter, name+"_errs_total", "Errors on each device.", fixed(0)...)
		s.add(Counter, name+"_drop_total", "Packets dropped by each device.", fixed(0)...)
	}
	s.add(Gauge, "node_network_mtu_bytes", "Largest packet of each device.", fixed(1500)...)
	s.add(Gauge, "node_network_speed_bytes", "Speed of each device.", fixed(1.25e9)...)
	s.add(Gauge, "node_network_up", "Whether each device is up.", fixed(1)...)
}

func (s *Shape) addFilesystems() {
	each := func(b behaviour) (members []member) {
		for i, mountpoint := range []string{"/", "/boot", "/data", "/home", "/var/lib/containerd", "/var/log"} {
			members = append(members, member{b, []string{"device", "/dev/nvme0n1p" + strconv.Itoa(i+1), "fstype", "ext4", "mountpoint", mountpoint}})
		}
		return members
	}
	s.add(Gauge, "node_filesystem_avail_bytes", "Space left on each filesystem.", each(gauge(6e10, 0.00001, 1.0/4096))...)
	s.add(Gauge, "node_filesystem_size_bytes", "Size of each filesystem.", each(constantNear(2e11, 1.0/4096))...)
	s.add(Gauge, "node_filesystem_files", "Inodes of each filesystem.", each(constantNear(1.3e7, 1.0/8192))...)
	s.add(Gauge, "node_filesystem_readonly", "Whether each filesystem is read-only.", each(constant(0))...)
	s.add(Gauge, "node_filesystem_device_error", "Whether each filesystem failed to report.", each(constant(0))...)
}

func (s *Shape) addRequests() {
	handlers := []share{{"/api/orders", 40}, {"/api/search", 90}, {"/api/users", 15}, {"/healthz", 0.5}, {"/login", 3}}
	var requests, latencies []member
	for _, handler := range handlers {
		for _, method := range []share{{"GET", 0.8}, {"POST", 0.2}} {
			for _, code := range []share{{"200", 0.97}, {"404", 0.025}, {"500", 0.005}} {
				b := counter(handler.part*method.part*code.part, 1)
				b.restarts = true
				requests = append(requests, member{b, []string{"code", code.name, "handler", handler.name, "method", method.name}})
			}
		}
	}
	for _, handler := range handlers[:3] {
		latencies = append(latencies, member{latency(handler.part), []string{"handler", handler.name}})
	}
	s.add(Counter, "http_requests_total", "Requests served.", requests...)
	s.add(Histogram, "http_request_duration_seconds", "Time taken to serve a request.", latencies...)
}
