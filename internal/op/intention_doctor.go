package op

import (
	"muster/internal/acl"
	"muster/internal/doctor/diagnose"
)

// DeniedUpstreams lists the upstreams of the datacenter's proxies that no intention allows,
// among those that the caller may read.
var DeniedUpstreams = action(Action[None, []diagnose.DeniedUpstream]{
	Name: "Intention.DeniedUpstreams",
	Filter: func(rights *acl.Rights, all []diagnose.DeniedUpstream) ([]diagnose.DeniedUpstream, bool) {
		return visible(all, func(d diagnose.DeniedUpstream) bool { return rights.Allows(acl.Intentions, d.Destination, acl.Read) })
	},
	ReadOnly:  true,
	AnyServer: true,
})
