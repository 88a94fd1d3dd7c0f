package telemetry

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// leaderGauges are set by Raft only while it leads. Zero would be wrong on a follower
// too: the usual alert on oldestLogAge fires when it is low.
var leaderGauges = []string{"raft_leader_oldestLogAge", "raft_leader_dispatchNumLogs", "raft_commitNumLogs"}

// SetLeading says whether this server leads. If not, scrapes leave out the leader's gauges.
func (t *Telemetry) SetLeading(leading bool) { t.following.Store(!leading) }

// withoutStaleGauges is needed because only the Prometheus sink keeps a gauge's last value.
func (t *Telemetry) withoutStaleGauges(all prometheus.Gatherer) prometheus.GathererFunc {
	return func() ([]*dto.MetricFamily, error) {
		families, err := all.Gather()
		if t.following.Load() {
			families = slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
				return slices.ContainsFunc(leaderGauges, func(name string) bool { return strings.HasSuffix(family.GetName(), name) })
			})
		}
		return families, err
	}
}
