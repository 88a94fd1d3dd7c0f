//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/doctor/diagnose"
	"muster/test/faults/history"
)

func (t *trial) hangDisks(victims []*node) func() {
	t.say("  hang the disks of %v", victims)
	return t.delaySyncs(victims, time.Hour)
}

func (t *trial) delaySyncs(victims []*node, delay time.Duration) func() {
	return t.trace(victims, func(n *node) (func(), error) {
		stop, err := n.DelaySyncs(delay)
		if err == nil {
			n.unhang = stop
		}
		return stop, err
	})
}

// hangLeader checks that the cluster goes on without a leader whose disk hangs, and says why.
func (t *trial) hangLeader() func() {
	leader := t.leader()
	var session string
	t.await("open a session", func() error {
		return t.anyNode().ask(func(ctx context.Context, client *api.Client) (err error) {
			session, _, err = client.Session().CreateNoChecks(&api.SessionEntry{TTL: "30s"}, writing(ctx))
			return err
		})
	})
	mend := t.hangDisks([]*node{leader})
	t.reacts("take writes again", func() error {
		return onEach(t.nodes, func(n *node) error {
			if err := t.put(n, "probe", []byte(t.now().String())); err != nil {
				return err
			}
			return n.renew(session)
		})
	})
	t.await("blame the disk of "+leader.Label, func() error { return t.doctorFinds(diagnose.DiskFault, leader) })
	return mend
}

func (n *node) renew(session string) error {
	return n.ask(func(ctx context.Context, client *api.Client) error {
		entry, _, err := client.Session().Renew(session, writing(ctx))
		if err == nil && entry == nil {
			return fmt.Errorf("session %s has ended", session)
		}
		return err
	})
}

func (t *trial) doctorFinds(code diagnose.Code, about *node) error {
	// The doctor waits for servers that are slow, and so for longer than other requests may.
	ctx, cancel := context.WithTimeout(t.ctx, 10*time.Second)
	defer cancel()
	var report diagnose.Report
	if _, err := t.anyNode().client.Raw().Query("/v1/operator/doctor", &report, reading(ctx)); err != nil {
		return err
	}
	if !slices.ContainsFunc(report.Findings, func(f diagnose.Finding) bool { return f.Code == code && slices.Contains(f.Nodes, about.name) }) {
		return fmt.Errorf("the doctor finds %+v", report.Findings)
	}
	return nil
}

// stickFollowers keeps a minority from writing their logs, by disks that hang or are full.
func (t *trial) stickFollowers() (mend func()) {
	victims := shuffled(t.random, without(t.serverNodes(), t.leader()))[:t.servers/2]
	stick := pick(t.random, []func([]*node) func(){t.hangDisks, t.fillUntilStuck})
	t.checkNothingStale(func() { mend = stick(victims) })
	return mend
}

// fillUntilStuck goes on writing until the room that a log keeps for itself is gone too.
func (t *trial) fillUntilStuck(victims []*node) func() {
	free := t.fill(victims)
	_ = t.poll(t.react, func() error { // a server may get by on what compaction frees
		t.writeBulk(500 * time.Millisecond)
		return t.blamesDisk(syscall.ENOSPC)
	})
	return free
}

// checkNothingStale does some harm, then moves the service and deletes a token. Every
// agent must soon know of both.
func (t *trial) checkNothingStale(harm func()) {
	var token history.Token
	if t.secured {
		t.await("make a token", func() (err error) {
			token, err = t.createToken()
			return err
		})
		t.await("accept a new token", func() error { return t.acceptedEverywhere(token) })
	}
	harm()
	t.reacts("move the service", func() error { return t.moveService(t.anyNode()) })
	if t.secured {
		t.await("delete a token", func() error { return t.deleteToken(&token) })
	}
	t.reacts("bring the changes to every agent", func() error {
		if t.secured {
			if err := t.refusedEverywhere(token); err != nil {
				return err
			}
		}
		return t.copiesCurrent()
	})
}

// slowDisks makes one server's disk too slow to be of use, or those of any number merely slow.
func (t *trial) slowDisks() (mend func()) {
	victims, delay := t.victims(t.serverNodes(), t.servers), pick(t.random, []time.Duration{20 * time.Millisecond, 200 * time.Millisecond})
	if t.toss() {
		victims, delay = victims[:1], 8*time.Second
	}
	slow := func() {
		t.say("  delay each sync of %v by %v", victims, delay)
		mend = t.delaySyncs(victims, delay)
	}
	if t.alone {
		t.checkNothingStale(slow)
	} else {
		slow()
	}
	return mend
}

// reacts fails the trial unless the condition holds in the time that the cluster has to work round a disk.
func (t *trial) reacts(what string, condition func() error) {
	began := time.Now()
	t.awaitWithin(t.react, what, condition)
	if t.ctx.Err() == nil {
		t.say("  it took %.1f s to %s", time.Since(began).Seconds(), what)
	}
}
