package local

import (
	"sync"
	"time"
)

// An alarm is a timer that belongs to a lock: it is set and cancelled under the
// lock, rings under it, and never rings once cancelled.
type alarm struct {
	timer *time.Timer
}

func (a *alarm) set(lock sync.Locker, after time.Duration, ring func()) {
	a.cancel()
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		lock.Lock()
		defer lock.Unlock()
		if a.timer == timer {
			a.timer = nil
			ring()
		}
	})
	a.timer = timer
}

func (a *alarm) cancel() {
	if a.armed() {
		a.timer.Stop()
		a.timer = nil
	}
}

func (a *alarm) armed() bool { return a.timer != nil }
