package telemetry

import (
	"strings"
	"testing"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheRoundTripsOfRaftsCallsAreReported(t *testing.T) {
	for name, measure := range map[string]func(string, time.Time){
		"raft.replication.heartbeat":         MeasureHeartbeat,
		"raft.replication.appendEntries.rpc": MeasureAppend,
	} {
		t.Run(name, func(t *testing.T) {
			telemetry := start(t, Options{PrometheusRetention: time.Hour})
			scraped := "\nconsul_" + strings.ReplaceAll(name, ".", "_")
			// These are Raft's two samples.
			metrics.MeasureSinceWithLabels(strings.Split(name, "."), time.Now(), []metrics.Label{{Name: "peer_id", Value: "b"}})
			metrics.MeasureSince(strings.Split(name+".b", "."), time.Now())
			require.NotContains(t, scrape(telemetry), scraped)

			measure("b", time.Now())
			metrics.AddSample([]string{"raft", "rpc", "appendEntries"}, 1)
			telemetry.SetFilter(nil, []string{"consul." + name})
			measure("b", time.Now())
			body := scrape(telemetry)
			require.Contains(t, body, scraped+"_count{peer_id=\"b\"} 1\n")
			require.Contains(t, body, scraped+"_b_count 1\n")
			require.Contains(t, body, "\nconsul_raft_rpc_appendEntries_count 1\n")
		})
	}
}
