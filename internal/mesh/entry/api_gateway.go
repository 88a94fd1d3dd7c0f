package entry

import (
	"cmp"
	"fmt"
	"strings"

	"muster/internal/acl"
)

// APIGateway has the listeners to which http-route and tcp-route entries attach.
type APIGateway struct {
	Header
	TLS       GatewayTLSConfig `json:",omitzero"`
	Listeners []APIGatewayListener
	Defaults  *UpstreamLimits `json:",omitempty"`
	ExtAuthz  *ExtAuthz       `json:",omitempty"`
}

// ExtAuthz has Envoy ask an outside service about each request. It is refused if enabled.
type ExtAuthz struct{ Enabled bool }

// APIGatewayListener is one port, or one host name on it.
type APIGatewayListener struct {
	Name                string
	Hostname            string
	Port                int
	Protocol            string // in lower case, and never empty
	TLS                 APIGatewayTLSConfiguration
	Override            *APIGatewayPolicy `json:",omitempty"`
	Default             *APIGatewayPolicy `json:",omitempty"`
	MaxRequestHeadersKB *uint32           `json:",omitempty"`
}

// APIGatewayTLSConfiguration turns TLS on if it has certificates.
type APIGatewayTLSConfiguration struct {
	Certificates []ResourceReference
	SDS          *GatewayTLSSDSConfig `json:",omitempty"`
	MinVersion   string               `json:",omitempty"`
	MaxVersion   string               `json:",omitempty"`
	CipherSuites []string             `json:",omitempty"`

	// Other names for MinVersion and MaxVersion, which are stored in their place.
	TLSMinVersion string `json:",omitempty"`
	TLSMaxVersion string `json:",omitempty"`
}

// A ResourceReference names another entry, and for a gateway perhaps one of its listeners.
type ResourceReference struct {
	Kind        Kind // never empty
	Name        string
	SectionName string
	Scope
}

// Key names the entry that is referred to.
func (r ResourceReference) Key() Key { return Key{r.Kind, r.Name} }

// APIGatewayPolicy applies to a listener's routes.
type APIGatewayPolicy struct {
	JWT *APIGatewayJWTRequirement `json:",omitempty"`
}

// APIGatewayJWTRequirement asks for a token from any of its providers.
type APIGatewayJWTRequirement struct {
	Providers []*APIGatewayJWTProvider `json:",omitempty"`
}

// APIGatewayJWTProvider names a jwt-provider entry, and the claims that its token must have.
type APIGatewayJWTProvider struct {
	Name         string                            `json:",omitempty"`
	VerifyClaims []*APIGatewayJWTClaimVerification `json:",omitempty"`
}

// APIGatewayJWTClaimVerification requires the value of one claim.
type APIGatewayJWTClaimVerification struct {
	Path  []string `json:",omitempty"`
	Value string   `json:",omitempty"`
}

var _ = register[APIGateway](spec{kind: KindAPIGateway, read: byName(acl.Service), write: byMesh})

func (e *APIGateway) normalize() {
	for i := range e.Listeners {
		l := &e.Listeners[i]
		l.Protocol = cmp.Or(strings.ToLower(l.Protocol), TCP)
		if l.TLS.MinVersion == "" {
			l.TLS.MinVersion, l.TLS.TLSMinVersion = l.TLS.TLSMinVersion, ""
		}
		if l.TLS.MaxVersion == "" {
			l.TLS.MaxVersion, l.TLS.TLSMaxVersion = l.TLS.TLSMaxVersion, ""
		}
		setDefaultKind(l.TLS.Certificates, KindInlineCertificate)
	}
}

func setDefaultKind(references []ResourceReference, kind Kind) {
	for i, reference := range references {
		references[i].Kind = cmp.Or(reference.Kind, kind)
	}
}

// ListenerTLS returns the settings for a listener: its own over the gateway's. Enabled is
// set if the listener must speak TLS for any reason. With no certificate of its own it then
// serves the mesh's.
func (e *APIGateway) ListenerTLS(l APIGatewayListener) GatewayTLSConfig {
	gateway := IngressGateway{TLS: e.TLS}
	return gateway.ListenerTLS(IngressListener{TLS: &GatewayTLSConfig{
		Enabled: len(l.TLS.Certificates) > 0, SDS: l.TLS.SDS,
		TLSMinVersion: l.TLS.MinVersion, TLSMaxVersion: l.TLS.MaxVersion, CipherSuites: l.TLS.CipherSuites,
	}})
}

func (e *APIGateway) validate() error {
	switch {
	case len(e.Listeners) == 0:
		return invalid("Listeners", "is required")
	case e.ExtAuthz != nil && e.ExtAuthz.Enabled:
		return needsEnvoy("ExtAuthz")
	}
	names, hosts, firstOnPort := seen{}, seen{}, map[int]APIGatewayListener{}
	return cmp.Or(
		within("TLS", e.TLS.validate()),
		within("Defaults", e.Defaults.validate()),
		each("Listeners", e.Listeners, func(l APIGatewayListener) error {
			first, shared := firstOnPort[l.Port]
			if !shared {
				firstOnPort[l.Port] = l
			} else if l.Protocol == TCP || l.Protocol != first.Protocol || e.ListenerTLS(l).Enabled != e.ListenerTLS(first).Enabled {
				return invalid("Port", "%d can be shared only by HTTP listeners with one protocol, which all use TLS or all do not", l.Port)
			}
			return cmp.Or(l.validate(), names.add("Name", l.Name), hosts.add("", fmt.Sprintf("%s:%d", l.Hostname, l.Port)))
		}),
	)
}

func (l APIGatewayListener) validate() error {
	if l.Protocol == TCP && (l.Hostname != "" || len(l.providers()) > 0) {
		return invalid("", "needs an HTTP protocol for a Hostname or a JWT policy")
	}
	if l.Hostname != "" && l.Hostname != Wildcard {
		if err := checkHostname("Hostname", l.Hostname); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkOptionalName("Name", l.Name),
		checkPort("Port", l.Port),
		checkProtocol("Protocol", l.Protocol),
		within("TLS", l.TLS.validate()),
		within("Override.JWT", l.Override.Requirement().validate()),
		within("Default.JWT", l.Default.Requirement().validate()),
	)
}

func (c APIGatewayTLSConfiguration) validate() error {
	if c.TLSMinVersion != "" || c.TLSMaxVersion != "" {
		return invalid("", "has a version under both of its names")
	}
	return cmp.Or(
		checkTLS("", c.MinVersion, c.MaxVersion, c.CipherSuites),
		each("Certificates", c.Certificates, func(r ResourceReference) error {
			return cmp.Or(oneOf("Kind", r.Kind, KindInlineCertificate, KindFileSystemCertificate), checkServiceName("Name", r.Name))
		}),
	)
}

// Requirement returns the policy's JWT, or nil. The receiver may be nil.
func (p *APIGatewayPolicy) Requirement() *APIGatewayJWTRequirement {
	if p == nil {
		return nil
	}
	return p.JWT
}

func (r *APIGatewayJWTRequirement) validate() error {
	if r == nil {
		return nil
	}
	return each("Providers", r.Providers, func(p *APIGatewayJWTProvider) error {
		return cmp.Or(checkServiceName("Name", p.Name), each("VerifyClaims", p.VerifyClaims, func(c *APIGatewayJWTClaimVerification) error {
			if len(c.Path) == 0 {
				return invalid("Path", "is required")
			}
			return nil
		}))
	})
}

func (r *APIGatewayJWTRequirement) providers() (keys []Key) {
	if r == nil {
		return nil
	}
	for _, provider := range r.Providers {
		keys = append(keys, Key{KindJWTProvider, provider.Name})
	}
	return keys
}

func (l APIGatewayListener) providers() []Key {
	return append(l.Override.Requirement().providers(), l.Default.Requirement().providers()...)
}

// References implements Entry.
func (e *APIGateway) References() (keys []Key) {
	for _, listener := range e.Listeners {
		keys = append(keys, listener.providers()...)
		for _, certificate := range listener.TLS.Certificates {
			keys = append(keys, certificate.Key())
		}
	}
	return keys
}

// Check implements Entry.
func (e *APIGateway) Check(src Source) error {
	references := e.References()
	if err := checkProviders(src, references); err != nil {
		return err
	}
	for _, key := range references {
		if src.Entry(key) == nil {
			return unresolved("a listener needs %s, which does not exist", key)
		}
	}
	return nil
}

// Warnings implements Entry.
func (e *APIGateway) Warnings() []string {
	var w ignored
	w.addHealthChecks(e.Defaults.healthCheck())
	for _, listener := range e.Listeners {
		tls := e.ListenerTLS(listener)
		w.add(tls.SDS != nil, sdsField)
		w.addOldTLS(tls.TLSMinVersion)
	}
	return w
}
