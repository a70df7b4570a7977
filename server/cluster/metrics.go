package cluster

import (
	"path"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	beatFailures, revocations, sessionsLost prometheus.Counter
	moves, sent, received                   *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		beatFailures: counter("salar_cluster_heartbeat_failures_total", "Heartbeats that did not reach the engine.").WithLabelValues(),
		revocations:  counter("salar_cluster_revocations_total", "Sessions of silent nodes that this node revoked.").WithLabelValues(),
		sessionsLost: counter("salar_cluster_sessions_lost_total", "Times that this node lost its session and joined afresh.").WithLabelValues(),
		moves:        counter("salar_cluster_bucket_moves_total", "Buckets that this node adopted (in) or handed over (out).", "direction"),
		sent:         counter("salar_cluster_sent_bytes_total", "Bytes of this node's calls to others.", "method"),
		received:     counter("salar_cluster_received_bytes_total", "Bytes of the replies to this node's calls.", "method"),
	}
	m.moves.WithLabelValues("in")
	m.moves.WithLabelValues("out")
	return m
}

func countBytes(counter *prometheus.CounterVec, method string, message any) {
	if bytes, ok := message.(*[]byte); ok {
		counter.WithLabelValues(path.Base(method)).Add(float64(len(*bytes)))
	}
}

func (n *Node) registerGauges() {
	gauge := func(name, help string, labels prometheus.Labels, value func() int) {
		promauto.With(n.opts.Registerer).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(value()) })
	}
	overNodes := func(weight func(NodeStatus) (int, bool)) func() int {
		return func() (sum int) {
			for _, node := range n.Status().Nodes {
				if w, counts := weight(node); counts {
					sum += w
				}
			}
			return sum
		}
	}
	for _, state := range []State{Active, Standby, Leaving} {
		gauge("salar_cluster_nodes", "Members of the cluster, as this node knows them.", prometheus.Labels{"state": string(state)},
			overNodes(func(node NodeStatus) (int, bool) { return 1, node.State == state }))
	}
	gauge("salar_cluster_unreachable_nodes", "Members that do not answer this node.", nil,
		overNodes(func(node NodeStatus) (int, bool) { return 1, !node.Reachable }))
	gauge("salar_cluster_buckets_leased", "Buckets that this node has a lease on.", nil,
		overNodes(func(node NodeStatus) (int, bool) { return len(node.Buckets), node.Self }))
	gauge("salar_cluster_buckets_held", "Buckets that this node serves.", nil, func() int { return n.store.Held().Len() })
	gauge("salar_cluster_buckets_unassigned", "Buckets that no node has a lease on.", nil,
		func() int { return n.view.Load().unleased(n.buckets).Len() })
}
