package telemetry

import (
	"slices"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

var (
	heartbeatKey = []string{"raft", "replication", "heartbeat"}
	// roundTrip tells MeasureHeartbeat's samples from Raft's. No sink sees it.
	roundTrip = metrics.Label{Name: "round_trip"}
)

// MeasureHeartbeat records the round trip of a heartbeat to a follower, under both of the
// names that Raft uses for it.
func MeasureHeartbeat(peerID string, sent time.Time) {
	metrics.MeasureSinceWithLabels(heartbeatKey, sent, []metrics.Label{roundTrip, {Name: "peer_id", Value: peerID}})
	metrics.MeasureSinceWithLabels(slices.Concat(heartbeatKey, []string{peerID}), sent, []metrics.Label{roundTrip})
}

// A heartbeatSink drops Raft's own samples of heartbeats, which include the time for which
// one was held back, and passes on those of MeasureHeartbeat.
type heartbeatSink struct{ metrics.FanoutSink }

func (s heartbeatSink) AddSampleWithLabels(key []string, value float32, labels []metrics.Label) {
	if len(labels) > 0 && labels[0] == roundTrip {
		labels = labels[1:]
	} else if isHeartbeatKey(key) {
		return
	}
	s.FanoutSink.AddSampleWithLabels(key, value, labels)
}

// isHeartbeatKey allows for a prefix before the name, and a peer's ID after it.
func isHeartbeatKey(key []string) bool {
	for i := range len(key) - len(heartbeatKey) + 1 {
		if slices.Equal(key[i:i+len(heartbeatKey)], heartbeatKey) {
			return true
		}
	}
	return false
}
