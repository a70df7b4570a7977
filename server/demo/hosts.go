package demo

import (
	"math"
	"time"
)

// host reports a few of the node exporter's metrics.
type host struct {
	name, zone string
	// busy, memory and disk are the usual shares in use, and strain what an incident adds to busy.
	busy, memory, disk, strain float64

	user, system, idle, received float64
}

func hosts() []reporter {
	return []reporter{
		&host{name: "web-1", zone: "eu-a", busy: 0.34, memory: 0.46, disk: 0.31, strain: 0.08},
		&host{name: "web-2", zone: "eu-b", busy: 0.28, memory: 0.42, disk: 0.29, strain: 0.08},
		&host{name: "worker-1", zone: "eu-a", busy: 0.52, memory: 0.63, disk: 0.48, strain: -0.3},
		&host{name: "cache-1", zone: "eu-b", busy: 0.09, memory: 0.78, disk: 0.12},
		&host{name: "db-1", zone: "eu-a", busy: 0.42, memory: 0.71, disk: 0.91, strain: 0.45},
		&host{name: "db-2", zone: "eu-b", busy: 0.17, memory: 0.68, disk: 0.74, strain: 0.15},
	}
}

func (h *host) report(m moment, out *recorder) {
	const memoryBytes, diskBytes, megabyte = 16 << 30, 500 << 30, 1 << 20
	busy := min(0.98, m.around(h.busy*m.traffic()+h.strain*m.incident(), 0.06))
	h.user += 0.8 * busy * Interval.Seconds()
	h.system += 0.2 * busy * Interval.Seconds()
	h.idle += (1 - busy) * Interval.Seconds()
	h.received += math.Round(m.around(40*megabyte*busy, 0.1) * Interval.Seconds())
	memoryFree := math.Round(memoryBytes * (1 - h.memory - 0.04*m.wave(50*time.Minute, 20*h.memory)))
	diskFree := math.Round(diskBytes * (1 - h.disk - 0.01*m.wave(12*time.Hour, 0)))

	target := []string{"job", "node", "instance", h.name, "zone", h.zone}
	cpu := counter("node_cpu_seconds_total", "Time that the processor has spent in each mode.")
	out.float(cpu, h.user, target, "mode", "user")
	out.float(cpu, h.system, target, "mode", "system")
	out.float(cpu, h.idle, target, "mode", "idle")
	out.float(gauge("up", "Whether the target answered its last scrape."), 1, target)
	out.float(gauge("node_load1", "Runnable tasks, averaged over a minute."), math.Round(400*busy)/100, target)
	out.float(gauge("node_memory_MemTotal_bytes", "Memory that the host has."), memoryBytes, target)
	out.float(gauge("node_memory_MemAvailable_bytes", "Memory that programs can still take."), memoryFree, target)
	out.float(gauge("node_filesystem_size_bytes", "Size of the file system."), diskBytes, target, "mountpoint", "/")
	out.float(gauge("node_filesystem_avail_bytes", "Free space in the file system."), diskFree, target, "mountpoint", "/")
	out.float(counter("node_network_receive_bytes_total", "Bytes that the device has received."), h.received, target, "device", "eth0")
}
