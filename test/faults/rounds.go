//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/pace"
)

// A fault does its harm and returns what ends it, or nil. Agents that it leaves
// stopped are started at the end of the round.
type fault struct {
	name  string
	begin func(*trial) (end func())
	// A round has at most one fault that must come first. Such a fault needs a healthy
	// cluster to judge, or costs a server its disk or its vote, and two of those could
	// destroy a quorum for good.
	first bool
}

var faults = []fault{
	{"kill", (*trial).killSome, false},
	{"kill-all", (*trial).killAll, false},
	{"freeze", (*trial).freeze, false},
	{"rolling-restart", (*trial).rollingRestart, false},
	{"partition", (*trial).partition, false},
	{"one-way", (*trial).partitionOneWay, false},
	{"partial", (*trial).partitionPartly, false},
	{"packet-loss", (*trial).losePackets, false},
	{"full-disk", (*trial).fillDisks, false},
	{"failed-fsync", (*trial).failSyncs, false},
	{"slow-disk", (*trial).slowDisks, false},
	{"no-disks", (*trial).failEveryDisk, false},
	{"power-loss", (*trial).losePower, false},
	{"torn-tail", (*trial).tearTails, false},
	{"snapshot", (*trial).forceSnapshotInstall, false},
	{"rename", (*trial).rename, false},
	{"move", (*trial).move, false},
	{clockFault, (*trial).jumpClocks, false},
	{"hung-leader", (*trial).hangLeader, true},
	{"stuck-follower", (*trial).stickFollowers, true},
	{"restore", (*trial).restoreSnapshot, true},
	{"rebuild", (*trial).rebuild, true},
	{"take-over", (*trial).takeOver, true},
	{"second-cluster", (*trial).startSecondCluster, true},
	{"cut-files", (*trial).cutFiles, true},
	{"damaged-log", (*trial).damageLog, true},
	{"replace", (*trial).replace, true},
	{"demote", (*trial).demoteAndPromote, true},
	{"remove", (*trial).remove, true},
	{"recover", (*trial).recoverQuorum, true},
}

func faultNames() (names []string) {
	for _, f := range faults {
		names = append(names, f.name)
	}
	return names
}

func chooseFaults(only string) (chosen []fault, _ error) {
	if only == "" {
		return faults, nil
	}
	for name := range strings.SplitSeq(only, ",") {
		i := slices.Index(faultNames(), strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("there is no fault %q; choose from %s", name, strings.Join(faultNames(), ", "))
		}
		chosen = append(chosen, faults[i])
	}
	return chosen, nil
}

// runRounds deals the faults like cards, so that all come up before any repeats.
func (t *trial) runRounds(end time.Time) {
	chosen, err := chooseFaults(t.only)
	t.must(err)
	dealer := rand.New(rand.NewPCG(t.seed, 0))
	deck := firstDeck(t.seed, chosen)
	for round := uint64(1); t.ctx.Err() == nil && (round == 1 || time.Now().Before(end)); round++ {
		if len(deck) == 0 {
			deck = shuffled(dealer, chosen)
		}
		var hand []fault
		hand, deck = deal(deck, 1+dealer.IntN(4))
		t.say("round %d", round)
		t.random = rand.New(rand.NewPCG(t.seed, round))
		t.play(hand)
		t.heal()
		pace.Sleep(t.ctx, time.Second)
	}
}

// seedsPerDeck is how many short runs it takes to get through every fault.
const seedsPerDeck = 4

// firstDeck gives neighbouring seeds one shuffle, each cut at another place, so that
// a range of short runs reaches all faults about equally often.
func firstDeck(seed uint64, chosen []fault) []fault {
	deck := shuffled(rand.New(rand.NewPCG(seed/seedsPerDeck, 0)), chosen)
	cut := int(seed%seedsPerDeck) * len(deck) / seedsPerDeck
	return slices.Concat(deck[cut:], deck[:cut])
}

// deal takes up to size faults off the deck, stopping short of a second that must come first.
func deal(deck []fault, size int) (hand, rest []fault) {
	for ; len(hand) < size && len(deck) > 0; deck = deck[1:] {
		switch {
		case !deck[0].first:
			hand = append(hand, deck[0])
		case len(hand) > 0 && hand[0].first:
			return hand, deck
		default:
			hand = slices.Insert(hand, 0, deck[0])
		}
	}
	return hand, deck
}

// play overlaps the faults, and ends them in any order.
func (t *trial) play(hand []fault) {
	// A long round outlasts gossip's and autopilot's patience.
	hold := pick(t.random, []time.Duration{0, time.Second, 2 * time.Second, 4 * time.Second, 7 * time.Second, 16 * time.Second})
	// The root changes once in a round. A proxy that missed two changes could not be expected to follow.
	rootFirst := t.mesh && (t.tally["root changes"] == 0 || t.toss())
	if rootFirst {
		t.changeRoot()
	}
	var ends []func()
	for i, f := range hand {
		if t.ctx.Err() != nil {
			return
		}
		t.tally[f.name]++
		t.alone = i == 0
		if end := f.begin(t); end != nil {
			ends = append(ends, func() {
				t.say("  end of %s", f.name)
				end()
			})
		}
		t.linger(time.Second)
	}
	if len(ends) == 0 { // there is nothing to keep up
		hold = min(hold, 2*time.Second)
	}
	held := time.Now().Add(hold)
	_ = t.moveService(t.anyNode()) // some agents may miss it, and must catch up
	if t.mesh && !rootFirst {
		t.changeRoot()
	}
	pace.Sleep(t.ctx, time.Until(held))
	for _, end := range shuffled(t.random, ends) {
		t.linger(time.Second)
		if t.ctx.Err() == nil {
			end()
		}
	}
}

func (t *trial) linger(most time.Duration) {
	pace.Sleep(t.ctx, time.Duration(t.random.Int64N(int64(most))))
}

func (t *trial) toss() bool { return t.random.IntN(2) == 0 }

// victims returns from 1 to most of the nodes. Half the time the first is the leader.
func (t *trial) victims(among []*node, most int) []*node {
	order := shuffled(t.random, among)
	if t.toss() {
		i := slices.Index(order, t.leader())
		order[0], order[i] = order[i], order[0]
	}
	return order[:1+t.random.IntN(most)]
}

func (t *trial) victim(among []*node) *node { return t.victims(among, 1)[0] }

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func without(nodes []*node, excluded ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return slices.Contains(excluded, n) })
}
