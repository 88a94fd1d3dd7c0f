package model

// CompoundName is a service's name in the shape that has room for a namespace.
type CompoundName struct {
	Name string
}

// GatewayService says that a gateway serves a service, and how.
type GatewayService struct {
	Gateway     CompoundName
	Service     CompoundName
	GatewayKind string

	// Of the listener of an ingress or API gateway.
	Port     int      `json:",omitempty"`
	Protocol string   `json:",omitempty"`
	Hosts    []string `json:",omitempty"`

	// Of the connection from a terminating gateway.
	CAFile   string `json:",omitempty"`
	CertFile string `json:",omitempty"`
	KeyFile  string `json:",omitempty"`
	SNI      string `json:",omitempty"`

	FromWildcard bool `json:",omitempty"` // the gateway's entry has * and not this name
}
