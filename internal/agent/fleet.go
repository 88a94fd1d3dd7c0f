package agent

import (
	"time"

	"muster/internal/gossip"
	"muster/internal/model"
	"muster/internal/rpc"
)

// fleet implements consensus.Fleet.
type fleet struct {
	*Agent
	joiner *gossip.Joiner
}

func (f fleet) Remembered() (memories []model.Memory) {
	for _, pool := range f.pools() {
		memories = append(memories, pool.Remembered()...)
	}
	return memories
}

func (f fleet) CallTime() time.Duration { return f.joiner.CallTime() }

// Entered is called when this server gets a cluster. It closes the connections from agents of
// other clusters, which were accepted until now. Streams stay open, since one may carry the
// restore that started this cluster.
func (f fleet) Entered() { f.mux.Readmit(rpc.StreamProtocol) }
