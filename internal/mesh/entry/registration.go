package entry

import (
	"cmp"
	"fmt"

	"muster/internal/model"
)

// CheckRegistration returns model.ErrInvalid if a proxy or gateway has a setting that could
// restrict traffic and needs Envoy.
func CheckRegistration(service *model.Service) error {
	if service.Kind == "" {
		return nil
	}
	p := service.ProxyConfig()
	err := within("Proxy", cmp.Or(
		CheckProxyConfig(p.Config),
		CheckExtensions(p.EnvoyExtensions),
		each("Upstreams", p.Upstreams, func(u model.Upstream) error { return CheckProxyConfig(u.Config) }),
	))
	if err != nil {
		return model.ErrInvalid.Errorf("Invalid service %q: %w", service.ID, err)
	}
	return nil
}

// CheckDefinition is CheckRegistration for a definition and its sidecar.
func CheckDefinition(def model.ServiceDefinition) error {
	if def.Proxy == nil && def.Connect == nil {
		return nil
	}
	sidecar, _ := def.Sidecar()
	return cmp.Or(CheckRegistration(new(def.Normalized().Service)), CheckRegistration(new(sidecar.Normalized().Service)))
}

// RegistrationWarnings names the settings of a proxy or gateway that have no effect.
func RegistrationWarnings(service *model.Service) []string {
	p := service.ProxyConfig()
	var w ignored
	w.add(len(p.EnvoyExtensions) > 0, "EnvoyExtensions")
	w = append(w, ProxyConfigWarnings(p.Config)...)
	for i, u := range p.Upstreams {
		for _, warning := range ProxyConfigWarnings(u.Config) {
			w = append(w, fmt.Sprintf("Upstreams[%d].%s", i, warning))
		}
	}
	w = w[:min(len(w), maxWarnings)]
	for i, warning := range w {
		w[i] = fmt.Sprintf("service %q: Proxy.%s", service.ID, warning)
	}
	return w
}
