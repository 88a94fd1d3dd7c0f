package diagnose

import (
	"cmp"
	"slices"
	"time"

	"muster/internal/model"
)

const (
	// maxBehind is autopilot's default max_trailing_logs.
	maxBehind = 250
	// maxSilence is several election timeouts.
	maxSilence = 3 * time.Second
)

// Role is a server's part in consensus.
type Role string

// The roles of a server.
const (
	Leader   Role = "leader"
	Voter    Role = "voter"
	NonVoter Role = "non-voter"
	Replica  Role = "read replica"
	Outsider Role = "not admitted" // in gossip, and not in the Raft configuration
	Waiting  Role = "waiting"      // for a cluster to start
	Unknown  Role = "unknown"      // no server showed its Raft configuration
)

// Server describes one server in the report.
type Server struct {
	Name      string
	ID        string
	Address   string
	Version   string
	Zone      string `json:",omitempty"`
	Role      Role
	Voter     bool
	Reachable bool
	Behind    *uint64 // log entries, if both it and the leader answered
	Lagging   bool

	status  *model.ServerStatus // nil unless it answered
	silence Silence
}

// cluster holds the facts, and one list of servers merged from what each of them reported.
type cluster struct {
	Facts
	// reference is the status that the others are compared with: the leader's, or else that of the
	// server with the latest log. It is nil if no server that answered has a cluster.
	reference *model.ServerStatus
	servers   []Server
}

func survey(facts Facts) *cluster {
	c := &cluster{Facts: facts}
	for _, agent := range facts.Agents {
		if s := agent.Raft; s != nil && s.ClusterID != "" && (c.reference == nil || outranks(s, c.reference)) {
			c.reference = s
		}
	}
	if c.reference != nil {
		for _, peer := range c.reference.Peers {
			c.servers = append(c.servers, c.peer(peer))
		}
	}
	for _, m := range facts.Members {
		// A failed member that is out of the Raft configuration does not count as a server.
		if m.Server != nil && m.Status == model.MemberAlive && !c.admitted(m) {
			c.servers = append(c.servers, c.outsider(m))
		}
	}
	slices.SortStableFunc(c.servers, func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	return c
}

func leads(s *model.ServerStatus) bool { return s != nil && s.State == "Leader" }

func outranks(a, b *model.ServerStatus) bool {
	switch {
	case a.Epoch != b.Epoch:
		return a.Epoch > b.Epoch
	case leads(a) != leads(b) && a.Log.Term == b.Log.Term:
		return leads(a)
	}
	return a.Log.After(b.Log)
}

func (c *cluster) admitted(m model.Member) bool {
	return c.reference != nil && slices.ContainsFunc(c.reference.Peers, func(p model.Peer) bool {
		return p.NodeID == m.NodeID && p.DiskID == m.Server.DiskID
	})
}

func (c *cluster) peer(peer model.Peer) Server {
	s := Server{Name: cmp.Or(peer.Name, peer.Address), ID: peer.NodeID, Address: peer.Address, Role: NonVoter, Voter: peer.Voter}
	info := c.describe(&s, peer.DiskID)
	switch {
	case c.isLeader(s, peer):
		s.Role = Leader
	case peer.Voter:
		s.Role = Voter
	case info.ReadReplica:
		s.Role = Replica
	}
	if leads(c.reference) && s.status != nil && s.Role != Leader {
		s.Behind = new(c.reference.CommitIndex - min(s.status.Log.Index, c.reference.CommitIndex))
		s.Lagging = *s.Behind > maxBehind || s.status.LastContact > maxSilence || s.status.LastContact < 0
	}
	return s
}

// isLeader takes a follower's word only about a leader that runs and could not be asked.
func (c *cluster) isLeader(s Server, peer model.Peer) bool {
	if s.status != nil {
		return leads(s.status) && (s.status == c.reference || !leads(c.reference))
	}
	return peer.Leader && s.running()
}

func (c *cluster) outsider(m model.Member) Server {
	s := Server{Name: m.Name, ID: m.NodeID, Address: m.RPCAddr().String(), Role: Outsider}
	c.describe(&s, m.Server.DiskID)
	if c.reference == nil && s.status != nil {
		s.Role = Waiting
	} else if c.reference == nil {
		s.Role = Unknown
	}
	return s
}

// describe adds what is known of the server with that disk, and returns what it advertises.
func (c *cluster) describe(s *Server, diskID string) (info model.ServerInfo) {
	is := func(m model.Member) bool { return m.NodeID == s.ID && m.Server != nil && m.Server.DiskID == diskID }
	if i := slices.IndexFunc(c.Members, is); i >= 0 {
		info = *c.Members[i].Server
		s.Version, s.Zone = c.Members[i].Version, info.Zone
	}
	if i := slices.IndexFunc(c.Silent, func(silence Silence) bool { return is(silence.Member) }); i >= 0 {
		s.silence = c.Silent[i]
	}
	for _, agent := range c.Agents {
		if agent.NodeID == s.ID && agent.Raft != nil && agent.Raft.DiskID == diskID {
			s.status = agent.Raft
		}
	}
	s.Reachable = s.status != nil || s.silence.Denied
	return info
}

// running reports whether a server runs. That includes one which only this agent may be unable to
// reach.
func (s Server) running() bool { return s.Reachable || s.silence.Running }

func (c *cluster) where(wanted func(Server) bool) []Server {
	return slices.DeleteFunc(slices.Clone(c.servers), func(s Server) bool { return !wanted(s) })
}

func (c *cluster) led() bool {
	return len(c.where(func(s Server) bool { return s.Role == Leader })) > 0
}

func (c *cluster) voters() []Server { return c.where(func(s Server) bool { return s.Voter }) }

func (c *cluster) downVoters() []Server {
	return c.where(func(s Server) bool { return s.Voter && !s.running() })
}

func (c *cluster) quorum() int {
	if voters := len(c.voters()); voters > 0 {
		return voters/2 + 1
	}
	return 0
}

// spareVoters is negative once the quorum is lost.
func (c *cluster) spareVoters() int { return len(c.voters()) - len(c.downVoters()) - c.quorum() }

func names(servers []Server) []string {
	list := make([]string, len(servers))
	for i, s := range servers {
		list[i] = s.Name
	}
	return list
}
