package model

import "time"

const (
	// MirrorLease is how long a mirror keeps its lock after its last report. It then counts as dead.
	MirrorLease = 15 * time.Second
	// MirrorLagLimit is the lag from which a mirror counts as behind.
	MirrorLagLimit = 15 * time.Second
	// DefaultStaleAfter is how long mirrored health may go without being refreshed.
	DefaultStaleAfter = 3 * time.Minute

	// StaleCheckID is the critical check that a node gets when its mirrored health is too old.
	StaleCheckID = "_mirror_stale"
)

// StaleCheck returns the check with StaleCheckID.
func StaleCheck() Check {
	return Check{
		ID: StaleCheckID, Name: "Mirrored health", Status: Critical,
		Output: "Nothing refreshes this node's health: start muster migrate -follow",
	}
}

// ConsulAccess is all that it takes to call a Consul datacenter.
type ConsulAccess struct {
	Address, Datacenter, Token string
	CAPEM, CertPEM, KeyPEM     string
	ServerName                 string
	SkipVerify                 bool
}

// A MirrorReport is what muster migrate says of itself. A mirror sends one every few
// seconds, which takes or renews its lock.
type MirrorReport struct {
	ID      string // of the process; empty for a single copy, which takes no lock
	Host    string
	Release bool // it is stopping, and gives up the lock
	// Consul is set by a two-way mirror, so that the leader can fail what it leaves there.
	Consul     *ConsulAccess
	StaleAfter time.Duration

	Lag   time.Duration
	Error string
	// HealthAge is the time since the catalogs were last in step, or nil if they have not been yet.
	HealthAge *time.Duration

	MirrorBacklog
}

// MirrorBacklog is what a mirror has found that an operator must deal with.
type MirrorBacklog struct {
	Conflicts, Refused, Withheld, Locks int
	// ConsulServers are the nodes that are retired with Consul, and never move.
	ConsulServers []string
}

// Mirror is the stored state of a migration.
type Mirror struct {
	MirrorReport
	Seen      time.Time // of the latest report
	Refreshed time.Time // when the catalogs were last in step
	Stale     bool      // mirrored health has been failed since
}

// Live reports whether a mirror holds the lock.
func (m *Mirror) Live(now time.Time) bool {
	return m != nil && m.ID != "" && !m.Release && now.Sub(m.Seen) < MirrorLease
}

// Overdue reports whether mirrored health is too old to be trusted.
func (m *Mirror) Overdue(now time.Time) bool { return m != nil && now.Sub(m.Refreshed) >= m.StaleAfter }

// MirrorLock is the answer to a MirrorReport.
type MirrorLock struct {
	Held bool   // by the caller
	Host string // of the holder
}

// MirrorState sums up a migration.
type MirrorState string

// The states of a migration.
const (
	MirrorNone    MirrorState = "none"   // there is no migration, or it is finished
	MirrorCopied  MirrorState = "copied" // data was copied, and no mirror has run
	MirrorRunning MirrorState = "running"
	MirrorBehind  MirrorState = "behind"
	MirrorDead    MirrorState = "dead"
)

// MigrationStatus is how far a move from Consul has come.
type MigrationStatus struct {
	State MirrorState
	// Supported is false until every server is upgraded from release 0.1.
	Supported  bool
	Host       string // where the mirror runs
	TwoWay     bool
	LastSeen   time.Time `json:",omitzero"`
	LagSeconds float64
	Error      string
	Stale      bool // mirrored health has been failed

	Conflicts, Refused, Withheld, Locks int

	Hosts    []MigrationHost // by name
	Blockers []string        // what stands in the way of finishing, as sentences
}

// HostSide says whose agent speaks for a node.
type HostSide string

// The sides of a host.
const (
	OnMuster     HostSide = "muster"
	OnConsul     HostSide = "consul"
	ConsulServer HostSide = "consul-server"
)

// MigrationHost is a node that has an agent.
type MigrationHost struct {
	Node, Address string
	Side          HostSide
	Alive         bool // by its serfHealth check
	Services      int
}
