package plan

import "time"

// Cluster is a place that traffic can be sent to.
type Cluster struct {
	// Service is the destination's name, for logs and metrics.
	Service  string
	Protocol Protocol
	// Targets are the tiers of failover: the first that has a usable endpoint takes the traffic.
	Targets []Target `json:",omitzero"`
	// Passthrough dials the address that the caller first dialled, in place of an endpoint.
	// The TLS of the first target applies, if there is one.
	Passthrough    bool `json:",omitzero"`
	ConnectTimeout time.Duration
	Balancer       Balancer           `json:",omitzero"`
	Limits         Limits             `json:",omitzero"`
	PassiveCheck   PassiveHealthCheck `json:",omitzero"`
}

// Target is one tier of a cluster: a set of endpoints, and how to speak to them.
type Target struct {
	Service    string
	Datacenter string `json:",omitzero"`
	// Endpoints is a key of Plan.Endpoints.
	Endpoints string
	// TLS is nil where bytes go as they are: to the application, or through a mesh gateway.
	TLS *ClientTLS `json:",omitzero"`
}

// ClientTLS says how to start TLS with an endpoint.
type ClientTLS struct {
	// SNI must be sent, since gateways route by it.
	SNI string `json:",omitzero"`
	// Certificate is the key in Plan.Certificates of the certificate to present, if any.
	Certificate string `json:",omitzero"`
	// Identities are SPIFFE IDs. The endpoint must have one of them, and chain to Proxy.Roots.
	Identities []string `json:",omitzero"`
	// Peer, if set, is the key in Proxy.Peers of the roots to use in place of Proxy.Roots.
	Peer string `json:",omitzero"`
	// Through, if set, is a session with a local gateway, inside which this one runs.
	Through *ClientTLS `json:",omitzero"`
	// CAFile is set in place of Identities for an endpoint outside the mesh. Its certificate
	// must chain to this file and, if SNI is set, be valid for that name.
	CAFile  string     `json:",omitzero"`
	Options TLSOptions `json:",omitzero"`
}

// Endpoint is a healthy instance, or a gateway that leads to some.
type Endpoint struct {
	// Network is "tcp" or "unix". Address is a host and port, or a path. The host may be a name.
	Network string
	Address string
	// Weight is at least 1.
	Weight uint32
}

// Balancer says how to choose among a target's endpoints.
type Balancer struct {
	// Policy is "random", "least_request", "ring_hash" or "maglev". Anything else is round robin.
	Policy string `json:",omitzero"`
	// ChoiceCount is how many endpoints least_request compares.
	ChoiceCount int    `json:",omitzero"`
	MinRingSize uint64 `json:",omitzero"`
	MaxRingSize uint64 `json:",omitzero"`
	// Hash lists what ring_hash and maglev hash.
	Hash []HashSource `json:",omitzero"`
}

// HashSource is one part of a request to hash.
type HashSource struct {
	// Field is "header", "cookie", "query_parameter" or "source_ip".
	Field string
	Name  string `json:",omitzero"`
	// Cookie, if set, has the proxy make the cookie for a request that lacks it.
	Cookie *Cookie `json:",omitzero"`
	// Terminal skips the later sources if this one gave a value.
	Terminal bool `json:",omitzero"`
}

// Cookie describes a cookie that the proxy makes. With no TTL it lasts for the session.
type Cookie struct {
	TTL  time.Duration `json:",omitzero"`
	Path string        `json:",omitzero"`
}

// Limits bounds what one proxy has open to a cluster.
type Limits struct {
	MaxConnections        int `json:",omitzero"`
	MaxPendingRequests    int `json:",omitzero"`
	MaxConcurrentRequests int `json:",omitzero"`
}

// PassiveHealthCheck ejects endpoints that keep failing. The zero value ejects none.
type PassiveHealthCheck struct {
	// MaxFailures is how many failures in a row eject an endpoint.
	MaxFailures int
	// EnforcingPercent is the chance that such an endpoint is really ejected.
	EnforcingPercent   int
	MaxEjectionPercent int
	// Interval is how often ejected endpoints are looked at again.
	Interval time.Duration
	// BaseEjectionTime is multiplied by the number of times that the endpoint has been ejected.
	BaseEjectionTime time.Duration
}
