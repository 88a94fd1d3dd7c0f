package agent

import (
	"context"
	"sync"
	"time"

	"muster/internal/gossip"
)

// firstJoinWait bounds the wait of an agent that is told to leave as it starts.
const firstJoinWait = 2 * time.Second

// Leave tells the cluster that this agent is going on purpose, and closes Done.
// What fails is only logged: to its peers the agent has then failed, not left.
func (a *Agent) Leave() {
	a.leaving.Do(func() {
		a.logger.Info("leaving the cluster")
		a.awaitFirstJoin()
		a.local.FetchTags(context.Background()) // the catalog is about to forget them
		a.leaveRaft()
		var pools sync.WaitGroup
		for _, pool := range []*gossip.Pool{a.lan, a.wan} {
			if pool != nil {
				pools.Go(func() { a.leavePool(pool) })
			}
		}
		pools.Wait()
		if a.cfg.Server {
			time.Sleep(a.cfg.RPC.LeaveDrainTime) // it still forwards the requests of those who have not heard
		}
		a.end(nil)
	})
}

// awaitFirstJoin lets the agent find whom to tell. Its last run may be in the catalog.
func (a *Agent) awaitFirstJoin() {
	select {
	case <-a.lanJoiner.Asked():
	case <-time.After(firstJoinWait):
	}
}

func (a *Agent) leavePool(pool *gossip.Pool) {
	if err := pool.Leave(); err != nil {
		a.logger.Warn("some members may not have heard that this agent left", "error", err)
	}
}
