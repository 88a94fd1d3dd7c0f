package rpc

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/codec"
)

// When a server is lost, every agent learns of it at the same moment. If all retried at
// once and as fast as a single one may, the other servers would be too busy to hold an
// election. So retries go in rounds whose length grows with the fleet, and each agent has
// its own random slot in a round. All of an agent's retries use that slot, and share writes.
const (
	slotLength = time.Millisecond
	// smallFleet is the number of nodes up to which retries need no rounds.
	smallFleet = 128
)

// A fleetNote is the head of a pong. Servers also send one unasked, which every release ignores.
type fleetNote struct {
	Nodes int `cbor:"1,keyasint"`
}

// announceFleet tells the agent the size of the fleet, if that has changed by a quarter.
// Only the goroutine that receives may call it.
func (s *serverConn) announceFleet() {
	if s.fleetSize == nil {
		return
	}
	nodes := max(s.fleetSize(), smallFleet)
	// A server that has only just started counts too few, just when the pace matters. So an
	// agent hears of a small fleet only on a connection on which it heard of a large one.
	told := max(s.announced, smallFleet)
	if 4*nodes <= 5*told && 4*told <= 5*nodes {
		return
	}
	if note, err := newFrame(framePong, fleetNote{nodes}, nil, maxHelloSize); err == nil {
		s.announced = nodes
		s.link.send(note)
	}
}

// fleetSize is the number of nodes that a server last announced. It outlasts connections.
type fleetSize struct{ nodes atomic.Int64 }

// learn reads a pong. It does nothing to a nil fleetSize.
func (f *fleetSize) learn(pong frame) error {
	if f == nil || len(pong.head) == 0 {
		return nil
	}
	var note fleetNote
	if err := codec.Unmarshal(pong.head, &note); err != nil {
		return fmt.Errorf("malformed pong: %w", err)
	}
	f.nodes.Store(int64(note.Nodes))
	return nil
}

// probeAfter is the silence before a Contact may have a server pinged. It keeps a whole fleet's
// probes to about a thousand a second, until they are no more frequent than idle pings.
func (f *fleetSize) probeAfter() time.Duration {
	if f == nil {
		return 0
	}
	return max(0, time.Duration(f.nodes.Load())*time.Millisecond-2*keepAliveTick)
}

// RetryRound returns the time over which the fleet's agents should spread what they all do
// after an outage. It is zero for a small fleet, and leaves a request two more attempts
// within the hold timeout.
func (r *Router) RetryRound() time.Duration {
	nodes := r.pool.fleet.nodes.Load()
	if nodes <= smallFleet {
		return 0
	}
	return min(time.Duration(nodes)*slotLength, r.holdTimeout/2)
}

// untilSlot returns the time until this agent's next slot in rounds of a length.
func (r *Router) untilSlot(round time.Duration) time.Duration {
	if round <= 0 {
		return 0
	}
	sinceSlot := (time.Since(started) + time.Duration(r.slot*float64(round))) % round
	return (round - sinceSlot) % round
}

// If the servers cannot bear a fleet's retries, they time out and are made again, and at a fixed
// pace that never ends. So the round for resuming queries doubles while failures go on.
const (
	// freeSetbacks are the loss of a server, and one attempt during the election.
	freeSetbacks   = 2
	maxDoublings   = 3
	maxResumeRound = 20 * time.Second
	// setbackMemory is longer than any round, since requests also succeed in an overload.
	setbackMemory = 2 * maxResumeRound
	// turnLength is how long an agent's turn goes on after one of its queries has resumed.
	turnLength = time.Second
)

// setbacks counts the recent rounds in which a request failed.
type setbacks struct {
	mu      sync.Mutex
	count   int
	last    time.Time
	resumed time.Time // when a query last resumed, if no request has failed since
}

func (s *setbacks) note(round time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resumed = time.Time{}
	switch since := time.Since(s.last); {
	case since > setbackMemory:
		s.count, s.last = 1, time.Now()
	case since >= round/2: // a round's attempts come together, in the agent's slot
		s.count, s.last = s.count+1, time.Now()
	}
}

func (s *setbacks) noteResumed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resumed = time.Now()
}

func (s *setbacks) inTurn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.resumed) < turnLength
}

func (s *setbacks) doublings() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last) > setbackMemory {
		return 0
	}
	return min(max(0, s.count-freeSetbacks), maxDoublings)
}

// resumeRound is the round for requests that have Resumes.
func (r *Router) resumeRound() time.Duration {
	return min(r.RetryRound()<<r.setbacks.doublings(), maxResumeRound)
}

// untilResuming returns the wait before the first attempt of a request that has Resumes. An agent
// resumes a few queries at a time, so once one has been answered the rest need no further round.
func (r *Router) untilResuming() time.Duration {
	if r.setbacks.inTurn() {
		return 0
	}
	return r.untilSlot(r.resumeRound())
}
