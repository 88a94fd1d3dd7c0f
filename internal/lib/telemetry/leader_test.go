package telemetry

import (
	"strings"
	"testing"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

func TestAFormerLeaderShowsNoLeadersGauges(t *testing.T) {
	telemetry := start(t, Options{PrometheusRetention: time.Hour})
	for _, name := range []string{"raft.leader.oldestLogAge", "raft.leader.dispatchNumLogs", "raft.commitNumLogs", "raft.peers"} {
		metrics.SetGauge(strings.Split(name, "."), 77)
	}
	for leading, want := range map[bool]int{true: 4, false: 1} {
		telemetry.SetLeading(leading)
		got := 0
		for line := range strings.Lines(scrape(telemetry)) {
			if strings.Contains(line, "_raft_") && strings.HasSuffix(line, " 77\n") {
				got++
			}
		}
		if got != want {
			t.Errorf("leading is %v: %d gauges, want %d", leading, got, want)
		}
	}
}
