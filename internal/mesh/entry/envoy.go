package entry

import (
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

// Settings that only Envoy can honour are stored with a warning, unless they could have
// restricted traffic. Those are refused, since a proxy without them would let more through.

func needsEnvoy(field string) error {
	return invalid(field, "could restrict traffic and needs Envoy, which Muster's proxy does not use: remove it")
}

// WarningHeader carries one warning in the reply to a write.
const WarningHeader = "X-Muster-Warning"

// ignored collects warnings.
type ignored []string

// add notes that a field has no effect, if it is set.
func (w *ignored) add(isSet bool, field string) {
	warning := field + " has no effect in Muster's proxy"
	if isSet && len(*w) < maxWarnings && !slices.Contains(*w, warning) {
		*w = append(*w, warning)
	}
}

// maxWarnings bounds those of one entry, which travel in headers.
const maxWarnings = 20

// harmlessExtensions observe or redirect traffic. Any other may refuse a request.
var harmlessExtensions = []string{"builtin/otel-access-logging", "builtin/aws/lambda"}

// CheckExtensions refuses Envoy extensions that are required or could restrict traffic.
func CheckExtensions(extensions []model.EnvoyExtension) error {
	return each("EnvoyExtensions", extensions, func(extension model.EnvoyExtension) error {
		switch {
		case !slices.Contains(harmlessExtensions, extension.Name):
			return needsEnvoy("")
		case extension.Required:
			return invalid("Required", "cannot be met, since Muster's proxy runs no Envoy extensions")
		}
		return nil
	})
}

// restrictingConfig are the keys of a proxy's Config that replace a listener, and so its filters.
var restrictingConfig = []string{"envoy_public_listener_json", "envoy_listener_json"}

// CheckProxyConfig refuses the keys of a proxy's or upstream's Config that could restrict
// traffic and need Envoy.
func CheckProxyConfig(config map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if slices.Contains(restrictingConfig, strings.ToLower(key)) && config[key] != "" {
			return needsEnvoy("Config." + key)
		}
	}
	return nil
}

// ProxyConfigWarnings names the keys of a proxy's or upstream's Config that only Envoy reads.
func ProxyConfigWarnings(config map[string]any) []string {
	var w ignored
	for _, key := range slices.Sorted(maps.Keys(config)) {
		envoyOnly := strings.HasPrefix(key, "envoy_") && !slices.Contains(honouredConfig, key)
		w.add(envoyOnly && checkHeaderName("", key) == nil && len(key) < 100, "Config."+key)
	}
	return w
}

// honouredConfig are the keys with Envoy's name that Muster's proxy reads too.
var honouredConfig = []string{
	"envoy_prometheus_bind_addr", "envoy_gateway_bind_addresses", "envoy_gateway_bind_tagged_addresses", "envoy_gateway_no_default_bind",
}
