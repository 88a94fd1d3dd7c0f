package entry

import (
	"cmp"
	"time"

	"muster/internal/model"
)

// The values of MutualTLSMode.
const (
	MutualTLSStrict     = "strict"
	MutualTLSPermissive = "permissive"
)

// UpstreamLimits bound what a proxy sends to one upstream.
type UpstreamLimits struct {
	MaxConnections        *int                `json:",omitempty"`
	MaxPendingRequests    *int                `json:",omitempty"`
	MaxConcurrentRequests *int                `json:",omitempty"`
	PassiveHealthCheck    *PassiveHealthCheck `json:",omitempty"`
}

func (l *UpstreamLimits) validate() error {
	return within("PassiveHealthCheck", l.healthCheck().validate())
}

// PassiveHealthCheck takes an instance out of use for a while after it fails requests.
type PassiveHealthCheck struct {
	Interval                           time.Duration  `json:",omitempty"`
	MaxFailures                        uint32         `json:",omitempty"`
	EnforcingConsecutive5xx            *uint32        `json:",omitempty"`
	EnforcingConsecutiveGatewayFailure *uint32        `json:",omitempty"`
	Consecutive5xx                     *uint32        `json:",omitempty"`
	ConsecutiveGatewayFailure          *uint32        `json:",omitempty"`
	MaxEjectionPercent                 *uint32        `json:",omitempty"`
	BaseEjectionTime                   *time.Duration `json:",omitempty"`
}

func (c *PassiveHealthCheck) validate() error {
	if c == nil {
		return nil
	}
	return cmp.Or(
		checkPercent("EnforcingConsecutive5xx", c.EnforcingConsecutive5xx),
		checkPercent("EnforcingConsecutiveGatewayFailure", c.EnforcingConsecutiveGatewayFailure),
		checkPercent("MaxEjectionPercent", c.MaxEjectionPercent),
	)
}

// addHealthChecks takes checks that may be nil.
func (w *ignored) addHealthChecks(checks ...*PassiveHealthCheck) {
	for _, c := range checks {
		w.add(c != nil && c.EnforcingConsecutiveGatewayFailure != nil, "PassiveHealthCheck.EnforcingConsecutiveGatewayFailure")
	}
}

func (l *UpstreamLimits) healthCheck() *PassiveHealthCheck {
	if l == nil {
		return nil
	}
	return l.PassiveHealthCheck
}

func checkPercent(field string, percent *uint32) error {
	if percent != nil && *percent > 100 {
		return invalid(field, "must be from 0 to 100, not %d", *percent)
	}
	return nil
}

// checkProxySettings validates what proxy-defaults and service-defaults share.
func checkProxySettings(mode, mutualTLS string, transparent *model.TransparentProxyConfig, gateway model.MeshGatewayConfig, expose model.ExposeConfig) error {
	return cmp.Or(
		model.ValidateProxyMode("Mode", mode),
		oneOf("MutualTLSMode", mutualTLS, "", MutualTLSStrict, MutualTLSPermissive),
		cmp.Or(transparent, &model.TransparentProxyConfig{}).Validate("TransparentProxy"),
		gateway.Validate("MeshGateway"),
		expose.Validate("Expose"),
	)
}
