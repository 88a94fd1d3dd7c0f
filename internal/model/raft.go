package model

import "time"

// Peer is a server in the Raft configuration.
type Peer struct {
	NodeID  string
	DiskID  string
	Name    string // empty if neither gossip nor the catalog knows it
	Address string
	Voter   bool
	Leader  bool
}

// LogPosition is the end of a Raft log.
type LogPosition struct{ Term, Index uint64 }

// After reports whether p is the more recent, as Raft judges it.
func (p LogPosition) After(other LogPosition) bool {
	return p.Term > other.Term || p.Term == other.Term && p.Index > other.Index
}

// ServerStatus is what one server knows about itself, with or without a leader.
type ServerStatus struct {
	NodeID    string
	DiskID    string
	Name      string
	Address   string
	ClusterID string // empty before it has bootstrapped or been admitted
	Epoch     int    // how many recoveries its log has been through
	Level     int

	State       string // Leader, Follower, Candidate, or Waiting before it has a cluster
	Log         LogPosition
	CommitIndex uint64
	LastContact time.Duration // with a leader; negative if there has been none
	Peers       []Peer        // the latest configuration in its log

	Leaving    bool
	Expect     int
	WaitingFor string            // why it has not bootstrapped
	DiskFault  string            // why it cannot write its log
	Unreached  map[string]string // by node name, why a live server did not answer at its advertised address

	WriteTime time.Duration     // how long its latest write to the log took, or has taken so far
	SlowDisk  bool              // its writes have been slow for some seconds
	Refusal   string            // why it serves nothing and will not lead
	Autopilot *AutopilotVerdict // nil unless it leads
}

// AutopilotVerdict is the leader's judgement of all the servers.
type AutopilotVerdict struct {
	Healthy          bool
	FailureTolerance int
}

// StateDigest is the hash of a server's state. Servers with the same History and
// RaftIndex must have the same Hash.
type StateDigest struct {
	History   string
	RaftIndex uint64 // of the last entry applied; 0 if none has been since a snapshot was loaded
	Hash      string
}

// AutopilotConfig says when servers are promoted and removed.
type AutopilotConfig struct {
	CleanupDeadServers      bool
	LastContactThreshold    time.Duration
	MaxTrailingLogs         uint64
	MinQuorum               uint
	ServerStabilizationTime time.Duration
	RedundancyZoneTag       string
}

// ServerReport is a server's status, or why it gave none.
type ServerReport struct {
	Peer                 // as the server that asked has it
	Status *ServerStatus // nil if it did not answer as itself
	Error  string
}

// AutopilotSettings are the configuration in force.
type AutopilotSettings struct {
	AutopilotConfig
	Indexes
}

// ServerHealth is autopilot's view of one peer.
type ServerHealth struct {
	Peer
	Gossip      MemberStatus // zero if gossip does not know it
	Healthy     bool
	StableSince time.Time
	LastContact time.Duration
	Log         LogPosition
	ReadReplica bool
	Zone        string
}

// ClusterHealth is autopilot's view of all peers.
type ClusterHealth struct {
	Healthy          bool
	FailureTolerance int
	Servers          []ServerHealth
}

// Usage counts what a datacenter's catalog holds.
type Usage struct {
	Nodes     int
	Services  int
	Instances int
	Mesh      map[string]int // instances by kind
	Billable  int            // instances other than proxies, gateways and servers
}
