// Package plan describes all that one proxy must do, as plain data. Sidecars and gateways have
// the same kind of plan, and Muster's proxy and the xDS server are two readers of it.
//
// A connection arrives at a Listener, which picks a Handler. The handler may end TLS and apply
// a Policy. It then picks a Route, whose Splits name a Cluster. The cluster's first Target that
// has endpoints takes the traffic.
//
// Defaults are already filled in, so a zero limit or timeout means that there is none. A plan
// shares its parts with the plans before and after it: readers must not change them.
package plan

import "muster/internal/mesh/entry"

// Kind is the job of a proxy. The values are the catalog's kinds of service.
type Kind string

// The kinds of proxy.
const (
	Sidecar            Kind = "connect-proxy"
	IngressGateway     Kind = "ingress-gateway"
	TerminatingGateway Kind = "terminating-gateway"
	APIGateway         Kind = "api-gateway"
	MeshGateway        Kind = "mesh-gateway"
)

// Plan is all that one proxy must do. Its parts name each other by their keys, and every name
// that is used is present, except a certificate that has not been issued yet.
type Plan struct {
	Proxy     Proxy
	Listeners map[string]*Listener
	Clusters  map[string]*Cluster
	// Endpoints is apart from Clusters because it changes far more often.
	Endpoints map[string][]Endpoint
	// Policies is keyed by the name of the service that the policy protects.
	Policies     map[string]*Policy
	Certificates map[string]*Certificate
}

// Proxy holds what applies to the whole proxy.
type Proxy struct {
	// ID is the service ID of the proxy's registration.
	ID   string
	Kind Kind
	// Service is the name that the proxy acts for: a sidecar's application, or the gateway.
	// Its leaf has the same key in Plan.Certificates.
	Service     string
	Node        string
	Datacenter  string
	TrustDomain string
	// Roots holds the PEM of each authority that the mesh trusts.
	Roots []string
	// Peers holds the peered clusters by name. A connection to or from one that leaves it is closed.
	Peers      map[string]Peer `json:",omitzero"`
	AccessLogs *AccessLogs     `json:",omitzero"`
	// JWTProviders holds those that policies and routes name, under the names that they use.
	// One that is missing accepts no token.
	JWTProviders map[string]*entry.JWTProvider `json:",omitzero"`
	// MetricsAddress is the host and port on which to serve Prometheus metrics, if any.
	MetricsAddress string `json:",omitzero"`
	// Warnings name what the plan leaves out, and why. The proxy logs each once.
	Warnings []string `json:",omitzero"`
}

// Peer is a peered cluster. Its roots vouch for its own services alone, and no two peers in a
// plan have the same trust domain.
type Peer struct {
	TrustDomain string
	Roots       []string
}

// AccessLogs says where and how a proxy logs connections and requests.
type AccessLogs struct {
	// Type is "stdout", "stderr" or "file".
	Type       string
	Path       string `json:",omitzero"`
	JSONFormat string `json:",omitzero"`
	TextFormat string `json:",omitzero"`
	// DisableListenerLogs leaves out the connections that no handler takes.
	DisableListenerLogs bool `json:",omitzero"`
}

// Certificate is a certificate chain and its key, as PEM or as files on the proxy's machine.
type Certificate struct {
	CertPEM  string `json:",omitzero"`
	KeyPEM   string `json:",omitzero"`
	CertFile string `json:",omitzero"`
	KeyFile  string `json:",omitzero"`
}

// TLSOptions narrows the versions and ciphers of TLS. Zero values leave Go's defaults.
type TLSOptions struct {
	// MinVersion and MaxVersion are crypto/tls's constants, as are CipherSuites.
	MinVersion   uint16   `json:",omitzero"`
	MaxVersion   uint16   `json:",omitzero"`
	CipherSuites []uint16 `json:",omitzero"`
}

// Protocol is what is spoken on a connection, inside any TLS.
type Protocol string

// The protocols of the mesh.
const (
	TCP   Protocol = "tcp"
	HTTP  Protocol = "http"
	HTTP2 Protocol = "http2"
	GRPC  Protocol = "grpc"
)

// IsHTTP reports whether the protocol carries requests.
func (p Protocol) IsHTTP() bool { return p == HTTP || p == HTTP2 || p == GRPC }
