package rpc

import (
	"fmt"
	"sync/atomic"
	"time"

	"muster/internal/lib/codec"
)

// When a server is lost, every agent learns of it at the same moment. If all retried at
// once and as fast as a single one may, the other servers would be too busy to hold an
// election. So retries go in rounds whose length grows with the fleet, and each agent has
// its own random slot in a round. All of an agent's retries use that slot, and share writes.
const (
	slotLength = 400 * time.Microsecond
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

// untilSlot returns the time until this agent's next slot.
func (r *Router) untilSlot() time.Duration {
	round := r.RetryRound()
	if round <= 0 {
		return 0
	}
	sinceSlot := (time.Since(started) + time.Duration(r.slot*float64(round))) % round
	return (round - sinceSlot) % round
}
