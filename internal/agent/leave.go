package agent

import (
	"context"
	"sync"
	"time"
)

// firstJoinWait is the longest that Leave waits for the first attempt to join.
const firstJoinWait = 2 * time.Second

// Leave tells the cluster that this agent is going on purpose, and closes Done. Errors are only
// logged. If the message is lost, peers see this agent as failed instead of left.
func (a *Agent) Leave() {
	a.leaving.Do(func() {
		a.logger.Info("leaving the cluster")
		a.awaitFirstJoin()
		a.local.FetchTags(context.Background()) // the catalog is about to forget them
		a.leaveRaft()
		var pools sync.WaitGroup
		pools.Go(func() { a.leavePool(a.lan) })
		if a.wan != nil {
			pools.Go(func() { a.leavePool(a.wan) })
		}
		pools.Wait()
		if a.cfg.Server {
			time.Sleep(a.cfg.RPC.LeaveDrainTime) // to forward requests from agents that have not heard yet
		}
		a.end(nil)
	})
}

// awaitFirstJoin waits until an agent that has just started has tried to join. It must tell its
// peers even then, since the catalog may still list it from its last run.
func (a *Agent) awaitFirstJoin() {
	select {
	case <-a.lanJoiner.Asked():
	case <-time.After(firstJoinWait):
	}
}

func (a *Agent) leavePool(pool membership) {
	if err := pool.Leave(); err != nil {
		a.logger.Warn("some members may not have heard that this agent left", "error", err)
	}
}
