//go:build linux

package main

import (
	"fmt"
	"time"

	"muster/internal/lib/pace"
	"muster/test/faults/history"
)

// rebuild fills new servers from a snapshot that has been restored once before.
func (t *trial) rebuild() func() {
	t.say("  save a snapshot and restore it")
	archive := t.saveAndRestore()
	t.emptyServers()
	t.say("  restore the snapshot into the empty servers")
	t.restore(pick(t.random, t.serverNodes()), archive, t.recoveryToken())
	t.awaitFencingToken()
	return nil
}

// takeOver hands the clients to a new cluster that has none of the old one's data.
func (t *trial) takeOver() func() {
	t.awaitFencingToken()
	t.emptyServers()
	t.say("  start afresh, and take over the clients")
	via, call := pick(t.random, t.serverNodes()), t.now()
	t.await("take over", func() error { return t.command(via, "operator", "raft", "take-over", "-token="+t.recoveryToken()) })
	t.recordSnapshot(history.Clear, via, call)
	t.registerService(call)
	t.awaitFencingToken()
	return nil
}

// emptyServers replaces every server at once, under running clients. The new
// servers must wait for an operator.
func (t *trial) emptyServers() {
	t.say("  empty the disk of every server")
	t.kill(t.serverNodes()...)
	for _, n := range t.serverNodes() {
		t.wipe(n)
	}
	t.start(t.serverNodes()...)
	wait := pick(t.random, []time.Duration{5 * time.Second, 15 * time.Second})
	for end := time.Now().Add(wait); time.Now().Before(end) && pace.Sleep(t.ctx, 500*time.Millisecond); {
		t.must(onEach(t.serverNodes(), t.leaderless))
	}
}

func (t *trial) leaderless(n *node) error {
	var leader string
	_ = t.get(n, "/v1/status/leader", &leader) // it may still be starting
	if leader != "" {
		return fmt.Errorf("%s has started an empty cluster under clients that remember the old one", n)
	}
	return nil
}
