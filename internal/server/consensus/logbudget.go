package consensus

import "math"

const (
	snapshotAfterBytes = 128 << 20
	trailingBytes      = 64 << 20
	// A snapshot is due after minReplayWork, which takes about a second to replay, or after a
	// unit of work for each snapshotBytesPerWork of the last, if that is more. Replaying then
	// takes about as long as saving or loading the snapshot does.
	minReplayWork        = 500_000
	snapshotBytesPerWork = 160
	// minBudgetBytes is one segment of the log. Trimming less frees nothing.
	minBudgetBytes = 2 << 20
)

// A logBudget is how many bytes the log may take. Counts of entries bound nothing,
// since an entry may hold a few bytes or a megabyte.
type logBudget struct {
	snapshotAfter int64 // take a snapshot once this much was applied since the last
	replayWork    int64 // or once the state has done this much work; see state.Store.Work
	trailing      int64 // keep this much afterwards, for followers that are a little behind
	transferLimit int64 // past this size, stop keeping entries for followers that are being sent a snapshot
}

// planBudget divides room, the bytes that the log may use once the next snapshot has its
// space. New entries and trailing entries get at most a quarter each.
func planBudget(room, snapshotBytes int64, tuning Tuning) logBudget {
	// The log may grow with the state, so that snapshots cost no more than the writes do.
	b := logBudget{snapshotAfter: max(snapshotAfterBytes, snapshotBytes), trailing: max(trailingBytes, snapshotBytes)}
	b.replayWork = max(minReplayWork, snapshotBytes/snapshotBytesPerWork)
	// An operator who asks for more entries than usual gets as many as the disk has room for.
	if tuning.SnapshotThreshold > defaultSnapshotThreshold {
		b.snapshotAfter, b.replayWork = room, math.MaxInt64
	}
	if tuning.TrailingLogs > defaultTrailingLogs {
		b.trailing = room
	}
	quarter := max(room/4, minBudgetBytes)
	b.snapshotAfter, b.trailing, b.transferLimit = min(b.snapshotAfter, quarter), min(b.trailing, quarter), 2*quarter
	return b
}
