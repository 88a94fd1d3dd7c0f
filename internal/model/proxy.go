package model

import "cmp"

// The kinds of service. A plain service has none.
const (
	KindConnectProxy       = "connect-proxy"
	KindMeshGateway        = "mesh-gateway"
	KindTerminatingGateway = "terminating-gateway"
	KindIngressGateway     = "ingress-gateway"
	KindAPIGateway         = "api-gateway"
)

// Values of a proxy's settings.
const (
	ProxyModeDirect      = "direct"
	ProxyModeTransparent = "transparent"

	UpstreamService       = "service"
	UpstreamPreparedQuery = "prepared_query"

	MeshGatewayNone   = "none"
	MeshGatewayLocal  = "local"
	MeshGatewayRemote = "remote"

	// DefaultOutboundListenerPort is where a transparent proxy takes redirected connections.
	DefaultOutboundListenerPort = 15001
)

// ProxyConfig is the Proxy block of a proxy or gateway. Its JSON is both what the API
// shows and what is stored. Send it between agents as JSON too: CBOR would change the
// types inside Config.
type ProxyConfig struct {
	DestinationServiceName string                 `json:",omitempty"`
	DestinationServiceID   string                 `json:",omitempty"`
	LocalServiceAddress    string                 `json:",omitempty"`
	LocalServicePort       int                    `json:",omitempty"`
	LocalServiceSocketPath string                 `json:",omitempty"`
	Mode                   string                 `json:",omitempty"`
	Config                 map[string]any         `json:",omitempty"`
	Upstreams              []Upstream             `json:",omitempty"`
	MeshGateway            MeshGatewayConfig      `json:",omitzero"`
	Expose                 ExposeConfig           `json:",omitzero"`
	TransparentProxy       TransparentProxyConfig `json:",omitzero"`
	AccessLogs             AccessLogsConfig       `json:",omitzero"`
	EnvoyExtensions        []EnvoyExtension       `json:",omitempty"`
}

// Upstream is a service that a proxy reaches for its application.
type Upstream struct {
	DestinationType      string `json:",omitempty"` // empty means UpstreamService
	DestinationPartition string `json:",omitempty"`
	DestinationNamespace string `json:",omitempty"`
	DestinationPeer      string `json:",omitempty"`
	DestinationName      string
	Datacenter           string            `json:",omitempty"`
	LocalBindAddress     string            `json:",omitempty"`
	LocalBindPort        int               `json:",omitempty"`
	LocalBindSocketPath  string            `json:",omitempty"`
	LocalBindSocketMode  string            `json:",omitempty"`
	Config               map[string]any    `json:",omitempty"`
	MeshGateway          MeshGatewayConfig `json:",omitzero"`
	// CentrallyConfigured marks one that only an entry names. It has no listener.
	CentrallyConfigured bool `json:",omitempty"`
}

// BindAddress returns the IP address that the upstream listens on, if it has a port.
func (u Upstream) BindAddress() string { return cmp.Or(u.LocalBindAddress, "127.0.0.1") }

// MeshGatewayConfig says whether traffic to other datacenters goes through gateways.
type MeshGatewayConfig struct {
	Mode string `json:",omitempty"`
}

// ExposeConfig opens HTTP paths of an application to callers outside the mesh.
type ExposeConfig struct {
	Checks bool         `json:",omitempty"` // the paths of its HTTP and gRPC checks
	Paths  []ExposePath `json:",omitempty"`
}

// ExposePath is one path, served in the clear on a port of its own.
type ExposePath struct {
	ListenerPort    int    `json:",omitempty"`
	Path            string `json:",omitempty"`
	LocalPathPort   int    `json:",omitempty"`
	Protocol        string `json:",omitempty"` // "http", the default, or "http2"
	ParsedFromCheck bool   `json:",omitempty"`
}

// TransparentProxyConfig applies in ProxyModeTransparent.
type TransparentProxyConfig struct {
	OutboundListenerPort int  `json:",omitempty"`
	DialedDirectly       bool `json:",omitempty"`
}

// AccessLogsConfig says where and how a proxy logs its traffic.
type AccessLogsConfig struct {
	Enabled             bool   `json:",omitempty"`
	DisableListenerLogs bool   `json:",omitempty"`
	Type                string `json:",omitempty"` // "stdout", the default, "stderr" or "file"
	Path                string `json:",omitempty"`
	JSONFormat          string `json:",omitempty"`
	TextFormat          string `json:",omitempty"`
}

// EnvoyExtension is a setting that only Envoy can honour.
type EnvoyExtension struct {
	Name          string
	Required      bool
	Arguments     map[string]any
	ConsulVersion string
	EnvoyVersion  string
}

// ConnectConfig is the Connect block of a registered service.
type ConnectConfig struct {
	Native bool `json:",omitempty"` // it speaks the mesh's TLS itself
}
