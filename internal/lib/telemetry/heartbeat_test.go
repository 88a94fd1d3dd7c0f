package telemetry

import (
	"testing"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheRoundTripOfAHeartbeatIsReported(t *testing.T) {
	telemetry := start(t, Options{PrometheusRetention: time.Hour})
	// These are Raft's two calls.
	metrics.MeasureSinceWithLabels([]string{"raft", "replication", "heartbeat"}, time.Now(), []metrics.Label{{Name: "peer_id", Value: "b"}})
	metrics.MeasureSince([]string{"raft", "replication", "heartbeat", "b"}, time.Now())
	require.NotContains(t, scrape(telemetry), "consul_raft_replication_heartbeat")

	MeasureHeartbeat("b", time.Now())
	metrics.AddSample([]string{"raft", "replication", "appendEntries", "rpc"}, 1)
	telemetry.SetFilter(nil, []string{"consul.raft.replication.heartbeat"})
	MeasureHeartbeat("b", time.Now())
	body := scrape(telemetry)
	require.Contains(t, body, "\nconsul_raft_replication_heartbeat_count{peer_id=\"b\"} 1\n")
	require.Contains(t, body, "\nconsul_raft_replication_heartbeat_b_count 1\n")
	require.Contains(t, body, "\nconsul_raft_replication_appendEntries_rpc_count 1\n")
}
