//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/pace"
)

// rename gives a node a new name, or has two swap theirs.
func (t *trial) rename() func() {
	victims := t.victims(t.nodes, 2)
	t.kill(victims...)
	if a := victims[0]; len(victims) == 1 {
		a.name = fmt.Sprint(a.Label, "-", t.tally["rename"])
	} else {
		a.name, victims[1].name = victims[1].name, a.name
	}
	for _, n := range victims {
		t.say("  rename %s to %s", n, n.name)
	}
	t.start(victims...)
	return nil
}

// move gives nodes new addresses, which may be ones that others have just given up.
func (t *trial) move() func() {
	victims := pick(t.random, [][]*node{t.victims(t.nodes, 2), t.serverNodes()})
	t.kill(victims...)
	free := t.random.Perm(2 * len(t.nodes))
	free = slices.DeleteFunc(free, func(i int) bool {
		return slices.ContainsFunc(without(t.nodes, victims...), func(n *node) bool { return int(n.Addr().As4()[3]) == i+1 })
	})
	pace.Sleep(t.ctx, 50*time.Millisecond) // lets the resets of its connections out
	for i, n := range victims {
		t.must(n.Move(free[i] + 1))
		t.say("  move %s to %s", n, n.Addr())
	}
	t.start(victims...)
	return nil
}

// replace puts a new node in the place of one, under its name.
func (t *trial) replace() func() {
	n := t.victim(t.nodes)
	t.say("  replace %s", n)
	t.kill(n)
	t.wipe(n)
	if t.toss() {
		return func() { t.start(n) }
	}
	t.start(n)
	return nil
}

func (t *trial) demoteAndPromote() func() {
	n := t.victim(t.serverNodes())
	t.say("  demote %s", n)
	t.setReplica(n, true)
	return func() { t.setReplica(n, false) }
}

func (t *trial) setReplica(n *node, replica bool) {
	n.replica = replica
	t.configure(n)
	if t.command(n, "reload") != nil {
		t.kill(n)
		t.start(n)
	}
}

// remove takes a server out, by its own will or the operator's, and brings it back.
func (t *trial) remove() func() {
	n := t.victim(t.serverNodes())
	operator := pick(t.random, without(t.nodes, n))
	how := pick(t.random, [][]string{
		{"leave"}, {"force-leave", n.name}, {"operator", "raft", "remove-peer", "-address", n.Addr().String() + ":8300"},
	})
	t.expectExit(n)
	if how[0] == "leave" {
		operator = n
	} else {
		t.kill(n)
	}
	t.say("  remove %s with %q", n, strings.Join(how, " "))
	done := make(chan error, 1)
	go func() { done <- t.command(operator, how...) }() // the next faults land inside it
	return func() {
		if <-done == nil {
			t.tally["removals"]++
		}
		t.kill(n)
		t.start(n)
	}
}

// recoverQuorum leaves an even number of voters and kills half. The rest have
// every acknowledged write, and no quorum. The dead return afterwards, and must yield.
func (t *trial) recoverQuorum() func() {
	order := shuffled(t.random, t.serverNodes())
	replica, lost := order[0], order[1:1+t.servers/2]
	t.say("  demote %s, kill %v and recover", replica, lost)
	t.setReplica(replica, true)
	t.await("demote "+replica.Label, t.converged)
	t.kill(lost...)
	operator, done := pick(t.random, without(t.nodes, lost...)), make(chan error, 1)
	go func() { // the next faults land inside it
		done <- t.poll(5*time.Second, func() error { return t.command(operator, "operator", "raft", "recover", "-yes") })
	}()
	if t.toss() {
		done <- <-done
	}
	return func() {
		if <-done == nil {
			t.tally["recoveries"]++
		}
		t.setReplica(replica, false)
		t.start(lost...)
	}
}
