package consensus

import (
	"cmp"
	"time"
)

const (
	// baseTimeout is what raft_multiplier scales. It is the whole timeout of a server of
	// version 0.1, so the lease can rest on no more.
	baseTimeout = 300 * time.Millisecond
	// idleSilence is added to it, as an idle leader leaves about that long between two calls.
	idleSilence = 100 * time.Millisecond

	defaultSnapshotThreshold = 16384
	defaultSnapshotInterval  = 30 * time.Second
	defaultTrailingLogs      = 10240
	minSnapshotInterval      = 5 * time.Millisecond
)

// Tuning adjusts Raft. A zero field keeps its default.
type Tuning struct {
	Multiplier        int // scales the timeouts
	SnapshotThreshold uint64
	SnapshotInterval  time.Duration
	TrailingLogs      uint64
}

// timeout is how long a follower waits for its leader, and a leader for a quorum.
func (t Tuning) timeout() time.Duration {
	return baseTimeout*time.Duration(max(1, t.Multiplier)) + idleSilence
}

func (t Tuning) withDefaults() Tuning {
	t.SnapshotThreshold = cmp.Or(t.SnapshotThreshold, defaultSnapshotThreshold)
	t.SnapshotInterval = max(cmp.Or(t.SnapshotInterval, defaultSnapshotInterval), minSnapshotInterval)
	t.TrailingLogs = cmp.Or(t.TrailingLogs, defaultTrailingLogs)
	return t
}

// Retune changes when snapshots are taken and how much of the log is kept. The
// multiplier stays as it was at the start.
func (n *Node) Retune(t Tuning) { n.tuning.Store(new(t.withDefaults())) }
