package model

import "time"

// AgentSettings are what a server gives a client through auto_config. The client's own
// configuration overrides each.
type AgentSettings struct {
	PrimaryDatacenter string
	Domain            string   // of DNS, with a final dot
	Join              []string // the servers' gossip addresses

	GossipKey            []byte
	GossipVerifyIncoming bool
	GossipVerifyOutgoing bool

	VerifyServerHostname bool
	TLSMinVersion        uint16
	TLSCipherSuites      []uint16

	ACLs             bool
	DefaultPolicy    string
	DownPolicy       string
	TokenTTL         time.Duration
	PolicyTTL        time.Duration
	RoleTTL          time.Duration
	KeyListPolicy    bool
	TokenReplication bool
	TokenPersistence bool
	AgentToken       string
}
