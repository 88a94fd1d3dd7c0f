package pace

import (
	"cmp"
	"math/rand/v2"
	"time"
)

// A Backoff gives pauses that start at First and double up to Max. It is for one goroutine.
//
// The usual libraries cannot do what Shorten does, and their jitter also cuts a pause
// below the least that the caller asked for.
type Backoff struct {
	First, Max time.Duration
	// Jitter lengthens each pause at random, by up to this multiple of it, so that
	// agents which failed together do not retry together. Max applies before Jitter.
	Jitter float64

	next time.Duration // zero stands for First
}

// Next returns the pause to take now, and doubles the one after it.
func (b *Backoff) Next() time.Duration {
	pause := min(cmp.Or(b.next, b.First), b.Max)
	b.next = pause + min(pause, b.Max-pause) // cannot overflow, as 2*pause could
	return pause + time.Duration(rand.Float64()*b.Jitter*float64(pause))
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.next = 0 }

// Shorten cuts the next pause to limit, if it is longer. Doubling goes on from there.
func (b *Backoff) Shorten(limit time.Duration) { b.next = min(cmp.Or(b.next, b.First), limit) }
