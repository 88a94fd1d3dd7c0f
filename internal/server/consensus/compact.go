package consensus

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"sort"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
)

const (
	compactPoll = time.Second
	// longestRetryPause keeps snapshots that do not fit from filling the disk again and again.
	longestRetryPause = 30 * time.Second
)

// A compactor decides when one engine takes snapshots and trims its log. Raft's own
// timer goes by counts alone, and would notice a new interval only after the old one.
type compactor struct {
	engine  *engine
	storage *storage
	logs    raft.LogStore // as Raft has it
	tuning  *atomic.Pointer[Tuning]
	log     *slog.Logger

	// early is the share of its budget after which this server takes a snapshot. It is
	// random, so that the servers do not all take theirs at once.
	early    float64
	counted  time.Time // when entries were last counted
	snapshot raft.SnapshotMeta

	retryAt    time.Time
	retryPause time.Duration
}

func (c *compactor) run() {
	c.early, c.counted = 1-rand.Float64()/4, time.Now()
	for {
		if err := c.round(); err != nil && c.engine.ctx.Err() == nil {
			c.retryPause = min(max(2*c.retryPause, compactPoll), longestRetryPause)
			c.retryAt = time.Now().Add(c.retryPause)
			c.log.Error("cannot compact the Raft log", "error", err, "retry_in", c.retryPause)
		}
		if !pace.Doze(c.engine.ctx, min(compactPoll, c.tuning.Load().SnapshotInterval), c.engine.logs.grown) {
			return
		}
	}
}

func (c *compactor) round() error {
	if time.Now().Before(c.retryAt) {
		return nil
	}
	if err := c.findSnapshot(); err != nil {
		return err
	}
	e, tuning := c.engine, *c.tuning.Load()
	free, size := c.storage.freeBytes(), c.storage.sizeFrom(0)
	if e.logs.fault.Load() != nil && free < reserveBytes {
		return c.makeRoom(size)
	}
	c.storage.takeReserve(free)

	budget := planBudget(free+size-c.snapshot.Size, c.snapshot.Size, tuning)
	if size > budget.held {
		e.transfers.Clear()
	}
	if c.due(budget, tuning) {
		// If the snapshot did not fit, trimming up to the one before makes room for the next try.
		return errors.Join(c.takeSnapshot(), c.trim(budget.trailing))
	}
	if size > budget.trailing+budget.snapshotAfter {
		return c.trim(budget.trailing)
	}
	return nil
}

// due reports whether enough was applied for another snapshot, in bytes or in entries.
func (c *compactor) due(budget logBudget, tuning Tuning) bool {
	applied := c.engine.AppliedIndex()
	if applied <= c.snapshot.Index {
		return false
	}
	bytes := c.storage.sizeFrom(c.snapshot.Index+1) - c.storage.sizeFrom(applied+1)
	if float64(bytes) >= c.early*float64(budget.snapshotAfter) {
		return true
	}
	// Counting is put off by as much as the snapshot by bytes is brought forward.
	if time.Since(c.counted).Seconds()*c.early < tuning.SnapshotInterval.Seconds() {
		return false
	}
	c.counted = time.Now()
	return applied-c.snapshot.Index >= tuning.SnapshotThreshold
}

// makeRoom frees all that the log can spare on a disk that is full.
func (c *compactor) makeRoom(size int64) error {
	if size < 2*leastBytes {
		return nil // something else has filled it
	}
	// New entries would use the reserve up.
	c.engine.makingRoom.Store(true)
	defer c.engine.makingRoom.Store(false)
	c.engine.transfers.Clear()
	if err := errors.Join(c.storage.releaseReserve(), c.trim(0)); err != nil {
		return err
	}
	if c.engine.AppliedIndex() <= c.snapshot.Index {
		return nil
	}
	if err := c.takeSnapshot(); err != nil {
		return err
	}
	return c.trim(0)
}

// takeSnapshot does nothing while a restore or a change of voters is under way.
func (c *compactor) takeSnapshot() error {
	// Raft trims by count after each snapshot.
	config := c.engine.ReloadableConfig()
	config.TrailingLogs = c.tuning.Load().TrailingLogs
	if err := c.engine.ReloadConfig(config); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- c.engine.Snapshot().Error() }()
	select {
	case err := <-done:
		if err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			return err
		}
	case <-c.engine.ctx.Done(): // Raft does not always answer then
		return c.engine.ctx.Err()
	}
	c.retryPause = 0
	return c.findSnapshot()
}

// findSnapshot notes the snapshot that Raft goes by. One on disk may not be installed yet.
func (c *compactor) findSnapshot() error {
	index := statsPosition(c.engine.Stats(), "snapshot").Index
	if index == c.snapshot.Index {
		return nil
	}
	newest, err := c.storage.newestSnapshot()
	if err == nil {
		c.snapshot = raft.SnapshotMeta{Index: index, Size: newest.Size}
	}
	return err
}

// trim removes the oldest entries until keep bytes are left, or until it comes to the
// snapshot's last entry, which shows that the log leads on from the snapshot.
func (c *compactor) trim(keep int64) error {
	first, err := c.logs.FirstIndex()
	if err != nil || first == 0 || first >= c.snapshot.Index {
		return err
	}
	spare := sort.Search(int(c.snapshot.Index-first), func(i int) bool { return c.storage.sizeFrom(first+uint64(i)) <= keep })
	if spare == 0 {
		return nil
	}
	return c.logs.DeleteRange(first, first+uint64(spare)-1)
}
