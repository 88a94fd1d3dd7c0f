package consensus

import (
	"testing"
	"time"
)

// awaitCleanup waits until autopilot has had every chance to remove a server.
func awaitCleanup(t *testing.T, servers ...*server) {
	await(t, "autopilot has had its chance", func() bool {
		if pm := leaderOf(t, servers...).leadership.Load().peerManager; pm != nil {
			for _, s := range pm.engine.servers() {
				if pm.statuses.get(s.ID).silentFor() > unreachableAfter+time.Second {
					return true
				}
			}
		}
		return false
	})
}

func TestAVoterThatWasAwayStillMakesAQuorum(t *testing.T) {
	servers := newCluster(t).form(3, cleaningUp)
	servers[0].kill()
	awaitCleanup(t, servers...)
	servers[1].kill()
	servers[0].start()
	write(t, "one", servers...)
}

func TestADeadVoterGoesOnlyOnceAsManyAsExpectedWouldRemain(t *testing.T) {
	c := newCluster(t)
	servers := c.form(4, cleaningUp)
	servers[3].kill()
	awaitCleanup(t, servers...)
	awaitPeers(t, "a b c d", servers...)
	awaitPeers(t, "a b c e", append(servers, c.add("e", 0))...)
}

func TestAClusterThatGrewFromOneServerKeepsThreeVoters(t *testing.T) {
	c := newCluster(t)
	servers := append(c.form(1, cleaningUp), c.add("b", 0), c.add("c", 0))
	awaitPeers(t, "a b c", servers...)
	servers[2].kill()
	awaitCleanup(t, servers...)
	awaitPeers(t, "a b c", servers...)
}

func TestMinQuorumLetsAClusterShrink(t *testing.T) {
	servers := newCluster(t).form(3, cleaningUp, func(s *server) { s.opts.Autopilot.MinQuorum = 2 })
	servers[2].kill()
	awaitPeers(t, "a b", servers...)
}

func TestAVoterThatMovesOutOfReachLosesItsVoteOnceItCanBeSpared(t *testing.T) {
	c := newCluster(t)
	servers := c.form(3)
	servers[0].kill()
	wrongPort(servers[0])
	servers[0].start()
	awaitCleanup(t, servers...)
	awaitPeers(t, "a b c", servers...)
	awaitPeers(t, "a:nonvoter b c d", append(servers, c.add("d", 0))...)
}
