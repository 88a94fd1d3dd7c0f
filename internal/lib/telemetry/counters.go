package telemetry

import (
	"slices"
	"strings"

	metrics "github.com/hashicorp/go-metrics/compat"
	promsink "github.com/hashicorp/go-metrics/compat/prometheus"
)

// rareCounters are shown to Prometheus at zero from the start, and never expire.
// It sees no increase in a series that first appears at 1, so an alert would
// miss the very event that it is for.
var rareCounters = []string{
	"raft.apply", "raft.state.candidate", "raft.state.leader",
	"rpc.request_error", "rpc.turned_away", "memory.limit_exceeded", "rpc.rate_limit.exceeded", "client.rpc.failed", "client.rpc.exceeded",
	"acl.blocked.node.registration", "acl.blocked.service.registration", "acl.blocked.check.registration",
	"session_ttl.expired", "snapshot.schedule.saved", "snapshot.schedule.failed",
	"mesh.ca.limited", "mesh.ca.failed", "mesh.leaf.failed",
	"lifecycle.joined", "lifecycle.failed", "lifecycle.returned", "lifecycle.renamed", "lifecycle.moved",
	"lifecycle.left", "lifecycle.replaced", "lifecycle.reaped", "lifecycle.removed", "lifecycle.promoted",
	"lifecycle.demoted", "lifecycle.dismissed", "lifecycle.recovered", "lifecycle.claim_refused", "lifecycle.join_refused",
}

func counterDefinitions(prefix string) []promsink.CounterDefinition {
	definitions := make([]promsink.CounterDefinition, len(rareCounters))
	for i, name := range rareCounters {
		if prefix != "" {
			name = prefix + "." + name
		}
		definitions[i] = promsink.CounterDefinition{Name: strings.Split(name, "."), Help: name}
	}
	return definitions
}

// gaugeDefinitions keeps a gauge from expiring that Raft sets once, usually at the start.
func gaugeDefinitions(conf *metrics.Config) []promsink.GaugeDefinition {
	name := []string{"raft", "fsm", "lastRestoreDuration"}
	if conf.EnableHostname && conf.HostName != "" {
		name = slices.Insert(name, 0, conf.HostName)
	}
	if conf.ServiceName != "" {
		name = slices.Insert(name, 0, conf.ServiceName)
	}
	return []promsink.GaugeDefinition{{Name: name, Help: "How long the latest snapshot took to load, in milliseconds"}}
}
