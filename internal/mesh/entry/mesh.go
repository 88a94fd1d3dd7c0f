package entry

import "cmp"

// Mesh has the settings that no proxy can override.
type Mesh struct {
	Header
	TransparentProxy                 TransparentProxyMeshConfig
	AllowEnablingPermissiveMutualTLS bool               `json:",omitempty"`
	ValidateClusters                 bool               `json:",omitempty"`
	TLS                              *MeshTLSConfig     `json:",omitempty"`
	HTTP                             *MeshHTTPConfig    `json:",omitempty"`
	Peering                          *PeeringMeshConfig `json:",omitempty"`
}

// TransparentProxyMeshConfig may keep transparent proxies from calling outside the mesh.
type TransparentProxyMeshConfig struct{ MeshDestinationsOnly bool }

// MeshTLSConfig is for the TLS between proxies.
type MeshTLSConfig struct {
	Incoming *MeshDirectionalTLSConfig `json:",omitempty"`
	Outgoing *MeshDirectionalTLSConfig `json:",omitempty"`
}

// MeshDirectionalTLSConfig is for one side of a connection.
type MeshDirectionalTLSConfig struct {
	TLSMinVersion string   `json:",omitempty"`
	TLSMaxVersion string   `json:",omitempty"`
	CipherSuites  []string `json:",omitempty"`
}

// MeshHTTPConfig is for the requests that proxies receive.
type MeshHTTPConfig struct {
	SanitizeXForwardedClientCert bool
	Incoming                     *MeshDirectionalHTTPConfig `json:",omitempty"`
}

// MeshDirectionalHTTPConfig is for requests from other proxies.
type MeshDirectionalHTTPConfig struct {
	RequestNormalization *RequestNormalizationMeshConfig `json:",omitempty"`
}

// RequestNormalizationMeshConfig says what is done to a request before intentions judge it.
type RequestNormalizationMeshConfig struct {
	InsecureDisablePathNormalization bool   `json:",omitempty"`
	MergeSlashes                     bool   `json:",omitempty"`
	PathWithEscapedSlashesAction     string `json:",omitempty"`
	HeadersWithUnderscoresAction     string `json:",omitempty"`
}

// PeeringMeshConfig is for the traffic between peered clusters' servers.
type PeeringMeshConfig struct {
	PeerThroughMeshGateways bool `json:",omitempty"`
}

var _ = register[Mesh](spec{kind: KindMesh, read: byAnyone, write: byMesh, onlyName: MeshName})

// Normalization returns the settings for incoming requests. The receiver may be nil.
func (e *Mesh) Normalization() RequestNormalizationMeshConfig {
	if e == nil || e.HTTP == nil || e.HTTP.Incoming == nil || e.HTTP.Incoming.RequestNormalization == nil {
		return RequestNormalizationMeshConfig{}
	}
	return *e.HTTP.Incoming.RequestNormalization
}

// TLSSides returns the TLS settings for each direction. The receiver may be nil.
func (e *Mesh) TLSSides() (incoming, outgoing MeshDirectionalTLSConfig) {
	if e == nil || e.TLS == nil {
		return incoming, outgoing
	}
	return *cmp.Or(e.TLS.Incoming, &incoming), *cmp.Or(e.TLS.Outgoing, &outgoing)
}

func (e *Mesh) validate() error {
	incoming, outgoing := e.TLSSides()
	return cmp.Or(
		within("TLS.Incoming", checkTLS("TLS", incoming.TLSMinVersion, incoming.TLSMaxVersion, incoming.CipherSuites)),
		within("TLS.Outgoing", checkTLS("TLS", outgoing.TLSMinVersion, outgoing.TLSMaxVersion, outgoing.CipherSuites)),
		within("HTTP.Incoming.RequestNormalization", e.Normalization().validate()),
	)
}

func (n RequestNormalizationMeshConfig) validate() error {
	return cmp.Or(
		oneOf("PathWithEscapedSlashesAction", n.PathWithEscapedSlashesAction,
			"", "IMPLEMENTATION_SPECIFIC_DEFAULT", "KEEP_UNCHANGED", "REJECT_REQUEST", "UNESCAPE_AND_REDIRECT", "UNESCAPE_AND_FORWARD"),
		oneOf("HeadersWithUnderscoresAction", n.HeadersWithUnderscoresAction, "", "ALLOW", "REJECT_REQUEST", "DROP_HEADER"),
	)
}

// Warnings implements Entry.
func (e *Mesh) Warnings() []string {
	var w ignored
	incoming, outgoing := e.TLSSides()
	w.addOldTLS(incoming.TLSMinVersion)
	w.addOldTLS(outgoing.TLSMinVersion)
	w.add(e.ValidateClusters, "ValidateClusters")
	return w
}

// PeersThroughGateways reports whether mesh gateways carry peering streams. The entry may be nil.
func (e *Mesh) PeersThroughGateways() bool {
	return e != nil && e.Peering != nil && e.Peering.PeerThroughMeshGateways
}

// CheckPermissive refuses an entry that turns permissive mutual TLS on while the mesh entry
// does not allow that. Entries that have it already may keep it. old may be nil.
func CheckPermissive(src Source, e, old Entry) error {
	if !isPermissive(e) || isPermissive(old) {
		return nil
	}
	if mesh := Get[*Mesh](src, MeshName); mesh != nil && mesh.AllowEnablingPermissiveMutualTLS {
		return nil
	}
	return invalid("MutualTLSMode", "can become permissive only while the mesh entry has AllowEnablingPermissiveMutualTLS")
}

func isPermissive(e Entry) bool {
	switch e := e.(type) {
	case *ServiceDefaults:
		return e.MutualTLSMode == MutualTLSPermissive
	case *ProxyDefaults:
		return e.MutualTLSMode == MutualTLSPermissive
	}
	return false
}
