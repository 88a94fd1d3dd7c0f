package entry

import (
	"cmp"
	"strings"

	"muster/internal/model"
)

// ProxyDefaults has the settings that every proxy starts from.
type ProxyDefaults struct {
	Header
	Config               map[string]any                `json:",omitempty"`
	Mode                 string                        `json:",omitempty"`
	TransparentProxy     *model.TransparentProxyConfig `json:",omitempty"`
	MutualTLSMode        string                        `json:",omitempty"`
	MeshGateway          model.MeshGatewayConfig
	Expose               model.ExposeConfig
	AccessLogs           *model.AccessLogsConfig              `json:",omitempty"`
	EnvoyExtensions      []model.EnvoyExtension               `json:",omitempty"`
	FailoverPolicy       *ServiceResolverFailoverPolicy       `json:",omitempty"`
	PrioritizeByLocality *ServiceResolverPrioritizeByLocality `json:",omitempty"`
}

var _ = register[ProxyDefaults](spec{kind: KindProxyDefaults, read: byAnyone, write: byMesh, onlyName: Global})

// DefaultProtocol returns what a service speaks unless its own entry says. The receiver may be nil.
func (e *ProxyDefaults) DefaultProtocol() string {
	if e == nil {
		return TCP
	}
	protocol, _ := e.protocol().(string)
	return cmp.Or(strings.ToLower(protocol), TCP)
}

func (e *ProxyDefaults) protocol() any {
	if value, found := e.Config["protocol"]; found {
		return value
	}
	return e.Config["Protocol"]
}

func (e *ProxyDefaults) validate() error {
	protocol, isText := e.protocol().(string)
	if !isText && e.protocol() != nil {
		return invalid("Config.protocol", "must be a string")
	}
	return cmp.Or(
		checkProtocol("Config.protocol", protocol),
		CheckProxyConfig(e.Config),
		checkProxySettings(e.Mode, e.MutualTLSMode, e.TransparentProxy, e.MeshGateway, e.Expose),
		cmp.Or(e.AccessLogs, &model.AccessLogsConfig{}).Validate("AccessLogs"),
		CheckExtensions(e.EnvoyExtensions),
		within("FailoverPolicy", e.FailoverPolicy.validate()),
		within("PrioritizeByLocality", e.PrioritizeByLocality.validate()),
	)
}

// Warnings implements Entry.
func (e *ProxyDefaults) Warnings() []string {
	w := ignored(ProxyConfigWarnings(e.Config))
	w.add(len(e.EnvoyExtensions) > 0, "EnvoyExtensions")
	w.add(e.FailoverPolicy.usesLocality(), "FailoverPolicy")
	w.add(e.PrioritizeByLocality.isOn(), "PrioritizeByLocality")
	return w
}
