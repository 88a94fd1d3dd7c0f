package telemetry

import (
	"slices"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

// Raft times its calls to a follower from when it asks for them. But a heartbeat may be held
// back, and an append sent beforehand. So Raft's samples are replaced with the real round trips.
var (
	heartbeatKey = []string{"raft", "replication", "heartbeat"}
	appendKey    = []string{"raft", "replication", "appendEntries", "rpc"}
	// roundTrip marks the samples that are kept. It is removed before they are reported.
	roundTrip = metrics.Label{Name: "round_trip"}
)

// MeasureHeartbeat records the round trip of a heartbeat to a follower.
func MeasureHeartbeat(peerID string, sent time.Time) { measureRoundTrip(heartbeatKey, peerID, sent) }

// MeasureAppend records the round trip of an append to a follower.
func MeasureAppend(peerID string, sent time.Time) { measureRoundTrip(appendKey, peerID, sent) }

// measureRoundTrip gives the peer once as a label and once in the name, as Raft does.
func measureRoundTrip(key []string, peerID string, sent time.Time) {
	metrics.MeasureSinceWithLabels(key, sent, []metrics.Label{roundTrip, {Name: "peer_id", Value: peerID}})
	metrics.MeasureSinceWithLabels(slices.Concat(key, []string{peerID}), sent, []metrics.Label{roundTrip})
}

// A roundTripSink drops Raft's own samples of those two timers.
type roundTripSink struct{ metrics.FanoutSink }

func (s roundTripSink) AddSampleWithLabels(key []string, value float32, labels []metrics.Label) {
	if len(labels) > 0 && labels[0] == roundTrip {
		labels = labels[1:]
	} else if hasName(key, heartbeatKey) || hasName(key, appendKey) {
		return
	}
	s.FanoutSink.AddSampleWithLabels(key, value, labels)
}

// hasName allows for a prefix before the name, and a peer's ID after it.
func hasName(key, name []string) bool {
	for i := range len(key) - len(name) + 1 {
		if slices.Equal(key[i:i+len(name)], name) {
			return true
		}
	}
	return false
}
