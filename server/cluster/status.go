package cluster

import "slices"

// Status is the cluster as one node sees it.
type Status struct {
	// Version rises with each change of members or leases.
	Version int64        `json:"version"`
	Buckets int          `json:"buckets"`
	Nodes   []NodeStatus `json:"nodes"`
	// Unassigned are the buckets that no node has a lease on.
	Unassigned []int `json:"unassigned"`
}

// NodeStatus is one member of the cluster.
type NodeStatus struct {
	Session string `json:"session"`
	Address string `json:"address"`
	State   State  `json:"state"`
	// Self marks the node that answers, and Reachable those that answer it.
	Self      bool  `json:"self"`
	Reachable bool  `json:"reachable"`
	Buckets   []int `json:"buckets"`
}

// Status returns the members and their leases.
func (n *Node) Status() Status {
	v := n.view.Load()
	status := Status{
		Version: v.version, Buckets: n.buckets.Len(), Nodes: []NodeStatus{},
		Unassigned: slices.AppendSeq([]int{}, v.unleased(n.buckets).All()),
	}
	for _, m := range v.members {
		self := m.ID == n.sessionID()
		status.Nodes = append(status.Nodes, NodeStatus{
			Session: m.ID, Address: m.Address, State: m.State, Self: self, Reachable: self || n.reaches(v.peers[m.ID]),
			Buckets: slices.AppendSeq([]int{}, m.Leases.All()),
		})
	}
	return status
}
