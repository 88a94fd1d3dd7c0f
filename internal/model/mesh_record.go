package model

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

// MeshRecord holds the Proxy and Connect blocks of a service as JSON, as every release
// has stored them. A plain service has none. Read it through the methods of Service.
type MeshRecord struct {
	Proxy   string
	Connect string

	decoded atomic.Pointer[meshSettings]
}

type meshSettings struct {
	proxy   ProxyConfig
	connect ConnectConfig
}

var noMeshSettings meshSettings

func (m *MeshRecord) settings() *meshSettings {
	if m == nil {
		return &noMeshSettings
	}
	settings := m.decoded.Load()
	if settings == nil {
		settings = &meshSettings{}
		decodeMeshBlock(m.Proxy, &settings.proxy)
		decodeMeshBlock(m.Connect, &settings.connect)
		m.decoded.Store(settings)
	}
	return settings
}

func (m *MeshRecord) equal(o *MeshRecord) bool {
	return m == o || m != nil && o != nil && m.Proxy == o.Proxy && m.Connect == o.Connect
}

func (m *MeshRecord) size() int {
	if m == nil {
		return 0
	}
	return len(m.Proxy) + len(m.Connect)
}

// decodeMeshBlock skips what does not fit, since release 0.1 stored any object as it
// was written, with keys in either spelling.
func decodeMeshBlock(text string, block any) {
	if text == "" {
		return
	}
	data := []byte(text)
	if strings.Contains(text, "_") {
		var tree any
		_ = json.Unmarshal(data, &tree)
		data, _ = json.Marshal(withoutUnderscores(tree))
	}
	_ = json.Unmarshal(data, block)
}

func withoutUnderscores(tree any) any {
	switch tree := tree.(type) {
	case []any:
		for i, item := range tree {
			tree[i] = withoutUnderscores(item)
		}
	case map[string]any:
		respelt := make(map[string]any, len(tree))
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			value := tree[key]
			if freeForm := strings.EqualFold(key, "Config") || strings.EqualFold(key, "Arguments"); !freeForm {
				value = withoutUnderscores(value)
			}
			respelt[strings.ReplaceAll(key, "_", "")] = value
		}
		return respelt
	}
	return tree
}

// SetMesh stores the service's Proxy and Connect blocks. Either may be nil.
func (s *Service) SetMesh(proxy *ProxyConfig, connect *ConnectConfig) {
	s.Mesh = nil
	if proxyText, connectText := encodeMeshBlock(proxy), encodeMeshBlock(connect); proxyText != "" || connectText != "" {
		s.Mesh = &MeshRecord{Proxy: proxyText, Connect: connectText}
	}
}

func encodeMeshBlock[T any](block *T) string {
	if block == nil {
		return ""
	}
	data, _ := json.Marshal(block) // it was decoded from JSON or HCL
	if string(data) == "{}" {
		return ""
	}
	return string(data)
}

// ProxyConfig returns the service's Proxy block, never nil. It is shared: do not change it.
func (s *Service) ProxyConfig() *ProxyConfig { return &s.Mesh.settings().proxy }

// ConnectConfig returns the service's Connect block, never nil. It is shared too.
func (s *Service) ConnectConfig() *ConnectConfig { return &s.Mesh.settings().connect }

// IsGateway reports whether the service is a gateway of any kind.
func (s *Service) IsGateway() bool {
	switch s.Kind {
	case KindMeshGateway, KindTerminatingGateway, KindIngressGateway, KindAPIGateway:
		return true
	}
	return false
}

// MeshName returns the service whose mesh traffic this instance accepts: a proxy's
// destination, or a native service's own name. It is empty for any other.
func (s *Service) MeshName() string {
	switch {
	case s.Mesh == nil:
		return ""
	case s.Kind == "" && s.ConnectConfig().Native:
		return s.Name
	case s.Kind != KindConnectProxy:
		return ""
	}
	name := s.ProxyConfig().DestinationServiceName
	if validateName("", name, MaxNameBytes) != nil { // release 0.1 stored anything
		return ""
	}
	return name
}

// MeshIdentity returns the name in the certificate that the instance uses.
func (s *Service) MeshIdentity() string {
	if s.Kind == KindConnectProxy {
		return s.MeshName()
	}
	return s.Name
}

// VirtualAddressTag is the tagged address under which the catalog gives a proxy or
// native service the virtual IP of its MeshName.
const VirtualAddressTag = "consul-virtual"
