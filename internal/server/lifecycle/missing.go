package lifecycle

import (
	"slices"
	"time"

	"muster/internal/model"
)

const (
	// returnGrace is how long a client that a live server has lost has to reach another.
	returnGrace = 4500 * time.Millisecond
	// orphanGrace is that for a client whose server is gone. Those come all at once, and
	// may have to find the servers again.
	orphanGrace = 20 * time.Second
	// crowdGrace is how long the rest of a crowd have after one of it has come back. It is
	// longer than a client of a large fleet pauses between two searches.
	crowdGrace = 12 * time.Second
	// manyHold is how long silent clients are spared while a tenth of all are silent.
	manyHold = time.Minute
	// mostHold is how long they and the orphans are spared while most clients are one or
	// the other. It is then likelier that the servers are cut off than that the clients
	// died. It ends, since they may have died all the same.
	mostHold = 5 * time.Minute
	// minCrowd is the fewest missing clients that suggest a common cause.
	minCrowd = 3

	// TickInterval is how often Tick should be called while clients are missing.
	TickInterval = 250 * time.Millisecond
	// maxTick is the most that one Tick counts. A server that was frozen or starved has
	// not been listening, so that time is not held against the clients.
	maxTick = 2 * TickInterval
)

// absences is the part of the Roll that decides when a missing client has failed. Its
// times are read on clock, which runs only while this server does.
type absences struct {
	missing  map[*rollEntry]*absence
	count    [Departed]int // of the missing, by Loss
	clock    time.Duration
	lastTick time.Time

	// When an orphan last came back, and when one of a crowd that a live server lost did.
	// Servers admit a crowd at their own pace, so the rest may be waiting their turn.
	orphanReturned, crowdReturned time.Duration
	crowdReturns                  int
}

type absence struct {
	since         time.Duration
	returnsBefore int           // crowdReturns when it began
	inCrowd       bool          // many were missing at once while it was
	sparedUntil   time.Duration // set once only a hold keeps it from failing
}

func (r *Roll) noteMissing(e *rollEntry, loss Loss) {
	r.endAbsence(e)
	e.Restarted = slices.ContainsFunc(r.nodes[e.NodeID], func(other *rollEntry) bool { return other.succeeds(e.Sighting) })
	if e.Restarted {
		loss = Closed // its loss is explained, so it must not count towards a hold
	}
	e.Loss = loss
	r.missing[e] = &absence{since: r.clock, returnsBefore: r.crowdReturns}
	r.count[loss]++
	r.touch(e.NodeID)
}

// noteRestart marks the missing boots that a heard one has succeeded.
func (r *Roll) noteRestart(heard *rollEntry) {
	for _, e := range r.nodes[heard.NodeID] {
		if r.missing[e] != nil && !e.Restarted && heard.succeeds(e.Sighting) {
			r.noteMissing(e, Closed)
		}
	}
}

func (r *Roll) noteReturn(e *rollEntry) {
	switch a := r.missing[e]; {
	case a == nil:
	case e.Loss == Orphaned:
		r.orphanReturned = r.clock
	case a.inCrowd:
		r.crowdReturned = r.clock
		r.crowdReturns++
	}
	r.endAbsence(e)
}

func (r *Roll) endAbsence(e *rollEntry) {
	if r.missing[e] != nil {
		delete(r.missing, e)
		r.count[e.Loss]--
	}
}

// Doubt is for an operator's word that a boot is dead. If it is missing, it gets only
// the time that a single client does, however many others are missing.
func (r *Roll) Doubt(boot model.Boot) {
	if e := r.find(boot); r.missing[e] != nil && e.Loss != Closed {
		r.noteMissing(e, Closed)
	}
}

// Tick fails the clients that have been missing for too long, and forgets those that
// have been dead for long enough. It returns when to call it again if no news comes
// first, or the zero time for never.
func (r *Roll) Tick(now time.Time) (next time.Time) {
	if !r.lastTick.IsZero() {
		r.clock += min(now.Sub(r.lastTick), maxTick)
	}
	r.lastTick = now
	crowded := r.count[Closed]+r.count[Silent] >= max(minCrowd, r.live/100)
	hold := r.holds()
	for e, a := range r.missing {
		a.inCrowd = a.inCrowd || crowded
		if r.clock < r.deadline(e.Loss, a) {
			continue
		}
		// A hold lifts as soon as enough clients are back, and the rest need time to follow.
		a.sparedUntil = max(a.sparedUntil, min(r.clock+orphanGrace, a.since+hold[e.Loss]))
		if r.clock >= a.sparedUntil {
			r.bury(e, model.MemberFailed, now)
		}
	}
	for _, nodeID := range r.reaping.takeDue(now) {
		r.reap(nodeID)
	}
	if len(r.missing) > 0 {
		return now.Add(TickInterval)
	}
	r.lastTick = time.Time{} // the clock stands still until another is missing
	next, _ = r.reaping.next()
	return next
}

// deadline returns when a missing client has had its time to come back.
func (r *Roll) deadline(loss Loss, a *absence) time.Duration {
	switch {
	case loss == Orphaned:
		return min(max(a.since, r.orphanReturned)+orphanGrace, a.since+mostHold)
	case a.inCrowd && r.crowdReturns > a.returnsBefore:
		return min(r.crowdReturned+crowdGrace, a.since+mostHold)
	}
	return a.since + returnGrace
}

// holds returns, by Loss, how long clients are spared because so many are missing. A
// closed connection is not spared: the close came over a network that works.
func (r *Roll) holds() (hold [Departed]time.Duration) {
	unheard := r.count[Silent] + r.count[Orphaned]
	switch {
	case unheard >= minCrowd && 2*unheard > r.live:
		hold[Silent], hold[Orphaned] = mostHold, mostHold
	case r.count[Silent] >= max(minCrowd, r.live/10):
		hold[Silent] = manyHold
	}
	return hold
}

// Spared returns how many clients are given longer because so many are missing.
func (r *Roll) Spared() (spared int) {
	for loss, hold := range r.holds() {
		if hold > 0 {
			spared += r.count[loss]
		}
	}
	return spared
}
