package plan

import (
	"net/netip"
	"time"

	"muster/internal/mesh/intention"
)

// Role says whom a listener serves.
type Role string

// The roles of a listener.
const (
	// Inbound takes mesh traffic for a sidecar's application.
	Inbound Role = "inbound"
	// Outbound takes the application's traffic for its upstreams.
	Outbound Role = "outbound"
	// Exposed lets callers outside the mesh reach single paths of the application.
	Exposed Role = "exposed"
	// Gateway takes a gateway's traffic.
	Gateway Role = "gateway"
)

// Listener is one socket that the proxy accepts connections on.
type Listener struct {
	Role Role
	// Network is "tcp" or "unix", and Address is a host and port, or a path.
	Network string
	Address string
	// SocketMode holds the permissions of a Unix socket. Zero leaves them to the umask.
	SocketMode uint32 `json:",omitzero"`
	// Transparent means that the firewall redirects connections here, so that handlers are
	// matched against the address that the caller first dialled.
	Transparent bool `json:",omitzero"`
	// Optional means that the proxy goes on if it cannot listen here, as on a machine without IPv6.
	Optional       bool `json:",omitzero"`
	MaxConnections int  `json:",omitzero"`
	// Handlers are tried in order. A connection that none matches is closed.
	Handlers []Handler
}

// Handler says what to do with the connections that it matches.
type Handler struct {
	// Service is the upstream or destination that the handler is for, for logs and metrics.
	// It is empty if that depends on the request.
	Service string          `json:",omitzero"`
	Match   ConnectionMatch `json:",omitzero"`
	// Revocable closes a connection once no handler matches it. Any other is left to end by itself.
	Revocable bool `json:",omitzero"`
	// TLS ends TLS here. Without it bytes are taken as they come, so a handler that matches
	// on server names passes TLS through without decrypting it.
	TLS *ServerTLS `json:",omitzero"`
	// Policy is a key of Plan.Policies. It is set exactly when TLS.Mutual is.
	Policy   string `json:",omitzero"`
	Protocol Protocol
	// Hosts holds the routes. For TCP it has one host, with one route that matches everything.
	Hosts []VirtualHost
	// HandshakeTimeout, if it is set, replaces the proxy's own bound on a TLS handshake.
	HandshakeTimeout time.Duration `json:",omitzero"`
	// IdleTimeout closes a connection that has carried nothing for this long.
	IdleTimeout time.Duration `json:",omitzero"`
	HTTP        HTTPOptions   `json:",omitzero"`
}

// ConnectionMatch picks connections. Every field that is set must match.
type ConnectionMatch struct {
	// ServerNames are matched against the SNI of a TLS hello, without regard to case.
	// "*.example" matches one or more labels before ".example".
	ServerNames []string `json:",omitzero"`
	// Destinations and Port are matched against the address that the caller dialled.
	Destinations []netip.Addr `json:",omitzero"`
	Port         int          `json:",omitzero"`
	// Sources are the callers' addresses.
	Sources []netip.Prefix `json:",omitzero"`
}

// ServerTLS says how a handler ends TLS.
type ServerTLS struct {
	// Certificates are keys of Plan.Certificates. The first that suits the hello is used, or
	// else the first. With none present, connections are refused.
	Certificates []string
	// Mutual requires a service's certificate that chains to Proxy.Roots, or to its own peer's.
	Mutual  bool       `json:",omitzero"`
	Options TLSOptions `json:",omitzero"`
}

// HTTPOptions says how a handler treats requests before it routes them.
type HTTPOptions struct {
	MaxHeaderBytes int `json:",omitzero"`
	// OmitClientCert drops X-Forwarded-Client-Cert instead of setting it to the caller's identity.
	OmitClientCert bool `json:",omitzero"`
	// Normalization applies to a request's path before it is judged or routed.
	Normalization intention.Normalization `json:",omitzero"`
	// Underscores says what to do about a header whose name has one: "REJECT_REQUEST" with
	// status 400, or "DROP_HEADER". Anything else lets it pass.
	Underscores string `json:",omitzero"`
}
