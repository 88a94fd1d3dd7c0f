package local

import (
	"sync"
	"time"
)

// A lockedTimer is set, cancelled and fired under one lock. Unlike a bare time.Timer,
// it never fires once cancelled, even if its function was already waiting for the lock.
type lockedTimer struct {
	timer *time.Timer
}

func (t *lockedTimer) set(lock sync.Locker, after time.Duration, fire func()) {
	t.cancel()
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		lock.Lock()
		defer lock.Unlock()
		if t.timer == timer {
			t.timer = nil
			fire()
		}
	})
	t.timer = timer
}

func (t *lockedTimer) cancel() {
	if t.armed() {
		t.timer.Stop()
		t.timer = nil
	}
}

func (t *lockedTimer) armed() bool { return t.timer != nil }
