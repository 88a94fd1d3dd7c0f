package agent

import (
	"time"

	"muster/internal/model"
	"muster/internal/rpc"
)

// fleet implements consensus.Fleet.
type fleet struct{ *Agent }

func (f fleet) Remembered() (memories []model.Memory) {
	for _, pool := range f.pools() {
		memories = append(memories, pool.Remembered()...)
	}
	return memories
}

func (f fleet) CallTime() time.Duration { return f.lanJoiner.CallTime() }

// Entered hangs up on the agents of other clusters, which were let in while there was none.
// A stream carries one request, which may be the restore that started this cluster.
func (f fleet) Entered() { f.mux.Readmit(rpc.StreamProtocol) }
