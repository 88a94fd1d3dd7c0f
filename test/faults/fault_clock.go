//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/consul/api"
)

const (
	clockFault = "clock-jump"
	// longestLockDelay is the most that a session may ask for.
	longestLockDelay = time.Minute
)

// jumpClocks sets wrong the wall clocks of the leader, which stamps the log, and of any
// other agents. It puts a key in a short lock delay meanwhile.
func (t *trial) jumpClocks() func() {
	leader := t.leader()
	victims := shuffled(t.random, without(t.nodes, leader))[:t.random.IntN(len(t.nodes))]
	victims = append(victims, leader)
	for _, n := range victims {
		offset := pick(t.random, []time.Duration{-24 * time.Hour, -time.Hour, -5 * time.Second, 5 * time.Second, time.Hour, 24 * time.Hour})
		t.say("  move the clock of %s by %v", n, offset)
		n.SetClock(offset)
	}
	key := fmt.Sprint("delayed/", t.tally[clockFault])
	if t.lockAndForfeit(key) == nil { // other faults may prevent it
		t.delayed = append(t.delayed, key)
	}
	return func() {
		for _, n := range victims {
			n.SetClock(0)
		}
	}
}

// lockAndForfeit takes a key and ends its session, which starts a lock delay of a second.
func (t *trial) lockAndForfeit(key string) error {
	return t.anyNode().ask(func(ctx context.Context, client *api.Client) error {
		session, _, err := client.Session().CreateNoChecks(&api.SessionEntry{TTL: "10s", LockDelay: time.Second}, writing(ctx))
		if err != nil {
			return err
		}
		held, _, err := client.KV().Acquire(&api.KVPair{Key: key, Session: session}, writing(ctx))
		if err == nil && !held {
			err = fmt.Errorf("%s cannot be locked", key)
		}
		_, errDestroy := client.Session().Destroy(session, writing(ctx))
		return cmp.Or(err, errDestroy)
	})
}

// awaitLockDelays checks that no wrong clock has left a key locked out for good.
func (t *trial) awaitLockDelays() {
	for _, key := range t.delayed {
		t.awaitWithin(longestLockDelay+t.react, "end a lock delay", func() error { return t.lockAndForfeit(key) })
	}
}
