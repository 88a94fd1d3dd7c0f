package agent

import (
	"fmt"
	"maps"
	"runtime"

	"muster/internal/api/httpapi"
	"muster/internal/lib/version"
)

// Self describes the agent for /v1/agent/self.
func (a *Agent) Self() httpapi.Self {
	settings := a.Config().Debug()
	settings["NodeID"] = a.identity.NodeID
	maps.Copy(settings, a.GRPC().Debug())
	return httpapi.Self{
		PrimaryDatacenter: a.cfg.PrimaryDatacenter,
		Meta:              a.claimer.Node().Meta,
		Settings:          settings,
		Stats:             a.stats(),
	}
}

// stats returns what `muster info` prints, in Consul's sections.
func (a *Agent) stats() map[string]map[string]string {
	stats := map[string]map[string]string{
		"agent": a.localStats(),
		"build": {"version": version.ConsulAPI, "muster_version": version.Muster, "revision": version.Revision(), "prerelease": ""},
		"runtime": {
			"os": runtime.GOOS, "arch": runtime.GOARCH, "version": runtime.Version(),
			"max_procs": fmt.Sprint(runtime.GOMAXPROCS(0)), "cpu_count": fmt.Sprint(runtime.NumCPU()),
			"goroutines": fmt.Sprint(runtime.NumGoroutine()),
		},
		"consul":   a.roleStats(),
		"serf_lan": a.lan.Stats(),
	}
	if a.consensus != nil {
		stats["raft"] = a.consensus.Stats()
	}
	if a.wan != nil {
		stats["serf_wan"] = a.wan.Stats()
	}
	return stats
}

func (a *Agent) localStats() map[string]string {
	checks, byType := a.local.Checks(), map[string]int{}
	for _, check := range checks {
		byType[check.Type]++
	}
	return map[string]string{
		"services": fmt.Sprint(len(a.local.Services())), "checks": fmt.Sprint(len(checks)),
		"check_monitors": fmt.Sprint(byType["script"]), "check_ttls": fmt.Sprint(byType["ttl"]),
	}
}

func (a *Agent) roleStats() map[string]string {
	stats := map[string]string{"server": fmt.Sprint(a.cfg.Server), "acl": "disabled", "cluster_id": a.clusterID()}
	if a.cfg.ACL.Enabled {
		stats["acl"] = "enabled"
	}
	if a.consensus == nil {
		servers := 0
		for _, m := range a.lan.Members() {
			if m.Server != nil {
				servers++
			}
		}
		stats["known_servers"] = fmt.Sprint(servers)
		return stats
	}
	datacenters := 1
	if a.wan != nil {
		datacenters = len(a.wan.Datacenters())
	}
	stats["known_datacenters"] = fmt.Sprint(datacenters)
	stats["bootstrap"] = fmt.Sprint(a.cfg.Raft.BootstrapExpect == 1)
	stats["leader"] = fmt.Sprint(a.consensus.Leading())
	stats["leader_addr"], _ = a.consensus.Leader()
	stats["attached_clients"] = fmt.Sprint(a.hub.Clients())
	return stats
}
