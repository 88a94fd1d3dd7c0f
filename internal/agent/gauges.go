package agent

import (
	"strconv"
	"strings"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/version"
	"muster/internal/model"
)

// startGauges registers the gauges that are sampled on a timer, under Consul's names.
func (a *Agent) startGauges() error {
	a.metrics.Sample(func() {
		metrics.SetGaugeWithLabels([]string{"version"}, 1,
			[]metrics.Label{{Name: "version", Value: version.ConsulAPI}, {Name: "muster", Value: version.Muster}})
	})
	if a.cfg.Server {
		a.metrics.Sample(a.sampleRaft)
		a.metrics.Sample(a.sampleDatacenter)
	}
	return nil
}

func (a *Agent) sampleRaft() {
	var leading float32
	if a.consensus.Leading() {
		leading = 1
	}
	a.metrics.SetLeading(leading == 1)
	metrics.SetGauge([]string{"server", "isLeader"}, leading)
	metrics.SetGauge([]string{"rpc", "queries_blocking"}, float32(a.server.BlockedQueries()))
	// Raft sets this only on a leader and at a change, so it would go stale or expire.
	metrics.SetGauge([]string{"raft", "peers"}, float32(len(a.consensus.Peers())))
	stats := a.consensus.Stats()
	for gauge, stat := range map[string]string{"last_index": "last_log_index", "applied_index": "applied_index"} {
		index, _ := strconv.ParseUint(stats[stat], 10, 64) // a server with no cluster is at 0
		metrics.SetGauge([]string{"raft", gauge}, float32(index))
	}
}

func (a *Agent) sampleDatacenter() {
	s := a.store.Snapshot()
	attached, here := a.hub.Census(), a.hub.Clients()
	counts := map[string]int{
		"members.clients": attached.Alive, "members.servers": 0, "members.failed": attached.Failed,
		"members.attached": here, "members.missing": attached.Missing,
	}
	for _, m := range a.lan.Members() {
		switch owner := s.Owner(m.NodeID); {
		case owner != nil && owner.Attached: // it has stopped gossiping
		case m.Status == model.MemberFailed:
			counts["members.failed"]++
		case m.Status != model.MemberAlive:
		case m.Server != nil:
			counts["members.servers"]++
		default:
			counts["members.clients"]++
		}
	}
	counts["state.nodes"], counts["state.service_instances"], counts["state.kv_entries"] = s.Sizes()
	counts["state.services"] = len(s.ServiceNames())
	labels := []metrics.Label{{Name: "datacenter", Value: a.cfg.Datacenter}}
	byKind, billable := s.MeshUsage()
	counts["state.billable_service_instances"] = billable
	for kind, n := range byKind {
		metrics.SetGaugeWithLabels([]string{"state", "connect_instances"}, float32(n), []metrics.Label{labels[0], {Name: "kind", Value: kind}})
	}
	for name, n := range counts {
		metrics.SetGaugeWithLabels(strings.Split(name, "."), float32(n), labels)
	}
	timed := 0
	if a.consensus.Leading() { // only the leader times sessions, and dashboards add the servers up
		timed = s.CountTimedSessions()
	}
	metrics.SetGauge([]string{"session_ttl", "active"}, float32(timed))
	sampleAuthority(s)
}
