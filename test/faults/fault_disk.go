//go:build linux

package main

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

func (t *trial) fillDisks() func() {
	return t.fill(t.victims(t.nodes, len(t.nodes)))
}

func (t *trial) fill(victims []*node) func() {
	t.say("  fill the disks of %v", victims)
	t.expectExit(victims...)
	var frees []func() error
	for _, n := range victims {
		free, err := n.Fill()
		t.must(err)
		frees = append(frees, free)
	}
	t.writeBulk(2 * time.Second) // the log has room of its own at first
	return func() {
		for _, free := range frees {
			t.must(free())
		}
	}
}

// breakSyncs returns what mends them.
func (t *trial) breakSyncs(victims []*node, how string) func() {
	t.expectExit(victims...)
	return t.trace(victims, func(n *node) (func(), error) { return n.FailSyncs(how) })
}

// trace starts to tamper with each node's system calls, and returns what stops it.
func (t *trial) trace(victims []*node, start func(*node) (stop func(), _ error)) func() {
	var stops []func()
	for _, n := range victims {
		if stop, err := start(n); err != nil {
			t.fail(err)
		} else {
			stops = append(stops, stop)
		}
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (t *trial) failSyncs() func() {
	victims, how := t.victims(t.serverNodes(), t.servers), pick(t.random, []string{"when=1+", "when=2+2", "when=2+5", "when=4+20"})
	t.say("  fail fsync on %v, %s", victims, how)
	return t.breakSyncs(victims, how)
}

// failEveryDisk checks that no write is acknowledged while no server can sync.
func (t *trial) failEveryDisk() func() {
	t.say("  fail every fsync on every server")
	defer t.breakSyncs(t.serverNodes(), "when=1+")()
	if t.put(t.leader(), "probe", []byte(t.now().String())) == nil {
		t.fail(errors.New("a write was acknowledged while no server could sync its disk"))
	}
	if t.alone { // otherwise no server may have had anything to write
		t.await("say why it cannot write", func() error { return t.blamesDisk(syscall.EIO) })
	}
	return nil
}

func (t *trial) blamesDisk(cause syscall.Errno) error {
	var reports []model.ServerReport
	err := t.get(t.nodes[0], "/v1/operator/raft/servers", &reports)
	for _, r := range reports {
		if r.Status != nil && strings.Contains(r.Status.DiskFault, cause.Error()) {
			return nil
		}
	}
	return cmp.Or(err, errors.New("no server reports a disk fault"))
}

func (t *trial) losePower() func() {
	victims := t.nodes
	if t.toss() {
		victims = t.victims(t.nodes, 3)
	}
	t.say("  cut the power of %v", victims)
	t.kill(victims...)
	for _, n := range victims {
		t.must(n.PowerCycle())
	}
	if t.toss() {
		return func() { t.start(victims...) }
	}
	t.start(victims...)
	return nil
}

// tearTails stops servers between a write and its sync, and lets half of it land.
func (t *trial) tearTails() func() {
	victims := t.victims(t.serverNodes(), t.servers)
	t.say("  tear the last write of %v", victims)
	mend := t.breakSyncs(victims, "signal=KILL:when="+pick(t.random, []string{"1", "2"}))
	pace.Sleep(t.ctx, time.Second)
	t.kill(victims...)
	mend()
	for _, n := range victims {
		sectors, err := n.Tear(n.path(logSegments), rand.New(rand.NewPCG(t.random.Uint64(), 0)))
		t.must(err)
		t.tally["torn sectors"] += sectors
	}
	t.start(victims...)
	return nil
}
