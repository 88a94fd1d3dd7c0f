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
	"muster/internal/state"
)

const (
	compactPoll = time.Second
	// maxRetryPause keeps snapshots that do not fit from filling the disk again and again.
	maxRetryPause = 30 * time.Second
)

// A compactor decides when one engine takes snapshots and trims its log. Raft's own timer
// is not used: it counts entries but not bytes, and would notice a new interval only after
// the old one had passed.
//
// Trimming is safe because it stops short of the last entry of a snapshot that is complete
// on disk and that Raft has adopted. Every entry is thus in the snapshot or in the log, and
// a follower that needs a trimmed one is sent the snapshot. The FSM refuses a snapshot
// during a restore or a change of voters, so their marks stay in the log until they are
// settled.
type compactor struct {
	engine  *engine
	storage *storage
	store   *state.Store
	logs    raft.LogStore // the store that Raft uses, so that its cache sees each removal
	tuning  *atomic.Pointer[Tuning]
	log     *slog.Logger

	// jitter, between 0.75 and 1, is the share of its budget after which this server
	// takes a snapshot. It is random, so that servers do not all take theirs at once.
	jitter    float64
	counted   time.Time // when entries were last counted
	snapshot  raft.SnapshotMeta
	workSaved int64 // what the state's Work was at the last snapshot taken here

	retryAt time.Time
	backoff pace.Backoff
}

func (c *compactor) run() {
	c.jitter = 1 - rand.Float64()/4
	c.counted = time.Now()
	c.backoff = pace.Backoff{First: compactPoll, Max: maxRetryPause}
	for {
		err := c.compactOnce()
		if err != nil && c.engine.ctx.Err() == nil {
			pause := c.backoff.Next()
			c.retryAt = time.Now().Add(pause)
			c.log.Error("cannot compact the Raft log", "error", err, "retry_in", pause)
		}
		if !pace.Doze(c.engine.ctx, pace.UntilTick(min(compactPoll, c.tuning.Load().SnapshotInterval)), c.engine.logs.grown) {
			return
		}
	}
}

func (c *compactor) compactOnce() error {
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
	c.storage.takeReserve(free, c.store.Snapshot().RetainedSize())

	budget := planBudget(free+size-c.snapshot.Size, c.snapshot.Size, tuning)
	if size > budget.transferLimit {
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

// due reports whether enough was applied for another snapshot, in bytes, work or entries.
func (c *compactor) due(budget logBudget, tuning Tuning) bool {
	applied := c.engine.AppliedIndex()
	if applied <= c.snapshot.Index {
		return false
	}
	bytes := c.storage.sizeFrom(c.snapshot.Index+1) - c.storage.sizeFrom(applied+1)
	if float64(bytes) >= c.jitter*float64(budget.snapshotAfter) {
		return true
	}
	if float64(c.store.Work()-c.workSaved) >= c.jitter*float64(budget.replayWork) {
		return true
	}
	// Entries are counted once in each SnapshotInterval, stretched by the jitter.
	if time.Since(c.counted).Seconds()*c.jitter < tuning.SnapshotInterval.Seconds() {
		return false
	}
	c.counted = time.Now()
	return applied-c.snapshot.Index >= tuning.SnapshotThreshold
}

// makeRoom frees as much of the log as it can when the disk is full. Removing entries takes
// a write, and a snapshot takes space, so it first deletes the reserve file.
func (c *compactor) makeRoom(size int64) error {
	if size < 2*minBudgetBytes {
		return nil // something else has filled it
	}
	// Refuse new entries meanwhile, or they would take the space that the reserve frees.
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
	// Raft trims by count after each snapshot, so give it the current setting.
	config := c.engine.ReloadableConfig()
	config.TrailingLogs = c.tuning.Load().TrailingLogs
	if err := c.engine.ReloadConfig(config); err != nil {
		return err
	}
	work := c.store.Work()
	done := make(chan error, 1)
	go func() { done <- c.engine.Snapshot().Error() }()
	select {
	case err := <-done:
		if err == nil {
			c.workSaved = work
		} else if !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			return err
		}
	case <-c.engine.ctx.Done(): // a Raft that is shutting down may never complete the future
		return c.engine.ctx.Err()
	}
	c.backoff.Reset()
	return c.findSnapshot()
}

// findSnapshot records the snapshot that Raft has adopted. A newer one on disk may not be
// installed yet, and the log must not be trimmed up to that.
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

// trim removes the oldest entries until keep bytes are left. It never removes the
// snapshot's last entry, which shows alignWithSnapshot that the log matches the snapshot.
func (c *compactor) trim(keep int64) error {
	first, err := c.logs.FirstIndex()
	if err != nil || first == 0 || first >= c.snapshot.Index {
		return err
	}
	removable := sort.Search(int(c.snapshot.Index-first), func(i int) bool { return c.storage.sizeFrom(first+uint64(i)) <= keep })
	if removable == 0 {
		return nil
	}
	return c.logs.DeleteRange(first, first+uint64(removable)-1)
}
