package consensus

import (
	"sync/atomic"
	"time"

	"muster/internal/model"
)

// Fleet is what a server knows of the agents that may have been there before it.
type Fleet interface {
	// Remembered lists the agents that know this datacenter as a cluster whose
	// place this server's has not taken.
	Remembered() []model.Memory
	// CallTime is how long such agents get to call a server that has no cluster.
	CallTime() time.Duration
	// Entered is called when this server has got a cluster, before it serves it.
	Entered()
}

// succession is a server's part in taking the place of an earlier cluster.
type succession struct {
	fleet  Fleet // nil if there are no other agents
	permit atomic.Pointer[permit]
}

// A permit is an operator's leave to start a cluster although others are remembered.
type permit struct {
	clusters []string
	until    time.Time
}
