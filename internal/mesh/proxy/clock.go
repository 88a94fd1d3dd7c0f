package proxy

import (
	"sync/atomic"
	"time"
)

// An instant is a time on the monotonic clock, which is cheap to read and fits in an atomic word.
type instant = time.Duration

var epoch = time.Now()

func now() instant { return time.Since(epoch) }

// activity remembers when something last moved.
type activity struct{ last atomic.Int64 }

func (a *activity) touch()               { a.touchAt(now()) }
func (a *activity) touchAt(t instant)    { a.last.Store(int64(t)) }
func (a *activity) quiet() time.Duration { return now() - instant(a.last.Load()) }
