package diagnose

import (
	"net/netip"
	"time"

	"muster/internal/model"
)

// Facts are what one agent could find out about its datacenter.
type Facts struct {
	Now        time.Time
	Datacenter string
	Members    []model.Member // the whole LAN pool
	Agents     []Agent        // the one that looks, then every other server that answered
	Silent     []Silence      // the servers that did not
	Views      []ServerView   // of the fleet, from the servers that gave one

	AuthMethods []model.AuthMethodFault

	DeniedUpstreams []DeniedUpstream
	FailingPeerings []FailingPeering

	Migration model.MigrationStatus
}

// Agent is what an agent knows about itself.
type Agent struct {
	Name   string
	NodeID string
	Raft   *model.ServerStatus // nil on a client

	Joins    []Join // what its configured addresses did in the latest round
	Alone    bool   // it has met no other agent
	Refusals []Refusal
	// Remembered are the agents that look for another cluster than this server's.
	Remembered []model.Memory
	// Replacing are the clusters that this server's was started to replace, until it has.
	Replacing []string

	Claim          model.Verdict
	NodeDenied     bool     // ACLs refuse its node's registration, or that of a node check
	DeniedServices []string // by name

	Certificates []Certificate
	Disk         Disk
	OpenAPI      []string // addresses beyond loopback at which anyone may do anything
	Security     Security

	Authority     *model.CAStatus `cbor:",omitzero"` // set only on a leader
	Clock         time.Time       `cbor:",omitzero"` // as the agent read it
	ClockOffset   time.Duration   `cbor:",omitzero"` // how far that is ahead of the servers'
	ReloadFailure string          `cbor:",omitzero"`

	Replication model.ReplicationStatus `cbor:",omitzero"` // of ACLs; running only on a secondary datacenter's leader
}

// Join is what came of one join address.
type Join struct {
	Target  string
	Addr    netip.AddrPort // one that it stands for
	Self    bool           // it led back to the agent itself
	Failure string         // why nobody answered there
}

// Refusal is an occasion on which an agent and another would not gossip.
type Refusal struct {
	Cause   model.RefusalCause
	Reason  string
	Missing string // the cluster whose servers are missing, for model.RefusedRebuilt
	Age     time.Duration
}

// Certificate is one that an agent presents or trusts.
type Certificate struct {
	Source    string // its file, or "auto_encrypt"
	Authority bool
	NotBefore time.Time
	NotAfter  time.Time
}

// Disk is the file system of the data directory. It is zero for an agent without one.
type Disk struct {
	Path                  string
	FreeBytes, TotalBytes uint64
}

// Silence describes a server that did not report on itself.
type Silence struct {
	Member  model.Member
	Reason  string
	Running bool // its gossip port does answer
	Denied  bool // it answered, and refused the token
}

// Security is what an agent's own settings leave open.
type Security struct {
	Unnamed         bool   // a server verifies TLS, and its certificate lacks the server name
	PassesForServer bool   // a client's certificate has the server name
	OpenAuthority   bool   // a server issues certificates with neither a token nor the gossip key
	ACLSettings     string // as an operator writes them; empty from release 0.1.0
	AllowDowngrade  bool
}
