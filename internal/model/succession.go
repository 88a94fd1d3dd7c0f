package model

// Memory is an agent's word that it knows a datacenter as a certain cluster.
type Memory struct {
	NodeID    string
	Name      string
	ClusterID string
	Remote    bool // the agent is a server of another datacenter
}

// TakeOverRequest names the clusters whose agents are to follow this one. None
// stands for those that agents remember.
type TakeOverRequest struct{ Clusters []string }

// Succession is a cluster, and those whose place it has taken.
type Succession struct {
	ClusterID    string
	Predecessors []string
}
