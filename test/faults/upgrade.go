//go:build linux

package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"muster/internal/lib/pace"
)

// rollUpgrade takes one agent at a time from the release to the build under test:
// the clients before the servers, or after them.
func (t *trial) rollUpgrade() {
	t.random = rand.New(rand.NewPCG(t.seed, 0))
	servers := t.serverNodes()
	order := slices.Concat(t.nodes[t.servers:], servers)
	if t.toss() {
		order = t.nodes
	}
	for _, n := range order {
		if n == servers[len(servers)-1] {
			t.restartLastOldServer(n)
		}
		t.say("upgrade %s", n)
		t.terminate(n)
		n.binary = t.binary
		t.heal()
	}
	t.tally["upgrades"]++
}

// restartLastOldServer stops it for a while, under an upgraded leader. If that leader
// wrote anything new meanwhile, the old server would stop at it and never heal.
func (t *trial) restartLastOldServer(old *node) {
	upgraded := t.nodes[0]
	t.await("give "+upgraded.Label+" the lead", func() error {
		if t.leader() == upgraded {
			return nil
		}
		id, err := os.ReadFile(upgraded.path("node-id"))
		return errors.Join(err, t.command(upgraded, "operator", "raft", "transfer-leader", "-id", string(id)))
	})
	t.say("restart %s, the last server of the release", old)
	t.terminate(old)
	pace.Sleep(t.ctx, 3*time.Second)
	t.heal()
	t.await("reach one state", t.sameState)
}
