package compile

import (
	"cmp"
	"time"

	"muster/internal/lib/loose"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// proxyConfig has the keys of a proxy's free-form Config that a plan honours.
type proxyConfig struct {
	Protocol              string
	BindAddress           string
	BindPort              int
	LocalServiceAddress   string
	LocalConnectTimeoutMs int
	LocalRequestTimeoutMs int
	LocalIdleTimeoutMs    int
	HandshakeTimeoutMs    int
	MaxInboundConnections int
	MaxRequestHeadersKB   int
	ConnectTimeoutMs      int // of a gateway

	EnvoyPrometheusBindAddr         string
	EnvoyGatewayNoDefaultBind       bool
	EnvoyGatewayBindTaggedAddresses bool
	EnvoyGatewayBindAddresses       map[string]struct {
		Address string
		Port    int
	}
}

// upstreamConfig has those of an upstream's.
type upstreamConfig struct {
	Protocol           string
	ConnectTimeoutMs   int
	Limits             *entry.UpstreamLimits
	PassiveHealthCheck *entry.PassiveHealthCheck
}

// decodeConfig passes over other keys, since a Config may also hold settings for other programs.
func (b *builder) decodeConfig(field string, config map[string]any, out any) {
	if len(config) == 0 {
		return
	}
	if _, err := loose.Decode(config, out); err != nil {
		b.warn("part of %s is ignored: %v", field, err)
	}
	for _, warning := range entry.ProxyConfigWarnings(config) {
		b.warn("%s", warning)
	}
}

func milliseconds(n int) time.Duration { return time.Duration(max(n, 0)) * time.Millisecond }

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

func limitsOf(limits *entry.UpstreamLimits) plan.Limits {
	if limits == nil {
		return plan.Limits{}
	}
	return plan.Limits{
		MaxConnections:        valueOr(limits.MaxConnections, 0),
		MaxPendingRequests:    valueOr(limits.MaxPendingRequests, 0),
		MaxConcurrentRequests: valueOr(limits.MaxConcurrentRequests, 0),
	}
}

// passiveCheckOf fills in the defaults that Consul documents.
func passiveCheckOf(check *entry.PassiveHealthCheck) plan.PassiveHealthCheck {
	if check == nil {
		return plan.PassiveHealthCheck{}
	}
	return plan.PassiveHealthCheck{
		MaxFailures:        int(cmp.Or(check.MaxFailures, valueOr(check.Consecutive5xx, 0), valueOr(check.ConsecutiveGatewayFailure, 0), 5)),
		EnforcingPercent:   int(valueOr(check.EnforcingConsecutive5xx, 100)),
		MaxEjectionPercent: int(valueOr(check.MaxEjectionPercent, 10)),
		Interval:           cmp.Or(check.Interval, 10*time.Second),
		BaseEjectionTime:   valueOr(check.BaseEjectionTime, 30*time.Second),
	}
}

func tlsOptions(lowest, highest string, suites []string) plan.TLSOptions {
	options := plan.TLSOptions{MinVersion: entry.TLSVersion(lowest), MaxVersion: entry.TLSVersion(highest)}
	if options.MinVersion < entry.TLSVersion("TLSv1_2") {
		options.MinVersion = 0 // which is 1.2, and Muster never goes below that
	}
	for _, suite := range suites {
		options.CipherSuites = append(options.CipherSuites, entry.CipherSuite(suite))
	}
	return options
}
