//go:build linux

package main

import (
	"bytes"
	"fmt"
	"syscall"
	"time"

	"muster/internal/lib/pace"
)

func (t *trial) killSome() func() {
	victims := t.victims(t.nodes, 3)
	t.say("  kill -9 %v", victims)
	t.kill(victims...)
	return func() { t.start(victims...) }
}

func (t *trial) killAll() func() {
	t.say("  kill -9 every agent")
	t.kill(t.nodes...)
	for _, n := range shuffled(t.random, t.nodes) {
		t.linger(500 * time.Millisecond)
		t.start(n)
	}
	return nil
}

func (t *trial) freeze() func() {
	victims := t.victims(t.nodes, 2)
	t.say("  SIGSTOP %v", victims)
	signal := func(s syscall.Signal) {
		for _, n := range victims {
			n.Signal(s)
		}
	}
	signal(syscall.SIGSTOP)
	return func() { signal(syscall.SIGCONT) }
}

func (t *trial) rollingRestart() func() {
	order := shuffled(t.random, t.nodes)
	t.say("  restart %v in turn", order)
	for _, n := range order {
		t.terminate(n)
		t.start(n)
		t.linger(2 * time.Second)
	}
	return nil
}

// forceSnapshotInstall keeps a server down until the log has moved on without it,
// and may kill it or the leader as the snapshot is sent.
func (t *trial) forceSnapshotInstall() func() {
	n := t.victim(t.serverNodes())
	t.say("  keep %s down while the state grows", n)
	t.kill(n)
	t.writeBulk(time.Second)
	pace.Sleep(t.ctx, 4*time.Second)
	installing := t.logged(n, "creating new snapshot")
	t.start(n)
	if t.toss() {
		victim := pick(t.random, []*node{n, t.leader()})
		_ = t.poll(2*time.Second, installing) // other faults may prevent it
		t.say("  kill -9 %s", victim)
		t.kill(victim)
		t.start(victim)
	}
	return nil
}

// writeBulk overwrites about a megabyte of the state, again and again.
func (t *trial) writeBulk(d time.Duration) {
	for i, end := 0, time.Now().Add(d); time.Now().Before(end) && pace.Sleep(t.ctx, 20*time.Millisecond); i++ {
		_ = t.put(t.anyNode(), fmt.Sprint("bulk/", i%8), bytes.Repeat([]byte{byte(i)}, 128<<10)) // only load
	}
}
