package consensus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// Bootstrap turns servers with empty disks into one cluster. Of the candidates that answer,
// the one with the lowest ID is the proposer. It draws a cluster ID and a secret, and
// offers them to the first voters, the founders, in two phases:
//
//  1. Reserve. A founder agrees if it has no cluster, holds no other reservation, and can
//     reach all the founders itself. The reservation is in memory and expires.
//  2. Enlist. Once all have agreed, each founder saves the offer in its record and starts
//     Raft, with the list of founders as its first entry.
//
// Safety rests on the second phase alone: a disk enters one cluster, once, and Raft
// connections are accepted only within a cluster. No server can therefore vote in two. The
// reservations keep two proposers from each enlisting a part of the same servers, which
// could leave both without a quorum. The proposer may die at any point: before anyone has
// entered, the reservations expire, and afterwards those that have entered enlist the rest.
//
// Two groups of bootstrap_expect servers that know nothing of each other do form two
// clusters. These have different IDs, and refuse each other.

const (
	bootstrapRetry = 250 * time.Millisecond
	// bootstrapTimeout bounds both phases together. A reservation lasts longer, so that it
	// cannot expire while its proposer is still enlisting.
	bootstrapTimeout = 2 * time.Second
	reservationTTL   = bootstrapTimeout + time.Second
)

// bootstrap runs until this server has a cluster and has heard from its leader.
func (n *Node) bootstrap(asked <-chan struct{}) {
	n.tasks.Go(n.spreadPredecessors)
	select {
	case <-asked:
	case <-n.ctx.Done():
		return
	}
	began := time.Now()
	for {
		changed := n.gossip.Changed()
		if _, hasLeader := n.Leader(); hasLeader {
			return
		}
		if n.ClusterID() != "" {
			n.enlistFounders()
		} else {
			err := n.proposeCluster(began)
			if err != nil && n.ClusterID() == "" { // another proposer may have enlisted it meanwhile
				n.noteWaiting(err.Error())
			}
		}
		if !pace.Doze(n.ctx, bootstrapRetry, changed) {
			return
		}
	}
}

func (n *Node) noteWaiting(reason string) {
	before := n.waiting.Swap(&reason)
	if *before != reason {
		n.log.Warn("this server has no cluster yet", "because", reason)
	}
}

// proposeCluster makes one attempt to start a cluster. Its error says what this server is
// waiting for.
func (n *Node) proposeCluster(waitingSince time.Time) error {
	candidates, err := candidates(n.gossip.Self(), n.gossip.All(), n.opts.Expect)
	if err != nil {
		return err
	}
	replaces := n.permitted()
	if err := n.checkMayBootstrap(replaces, time.Since(waitingSince)); err != nil {
		return err
	}
	founders, err := n.reachableFounders(candidates)
	if err != nil {
		return err
	}
	if founders[0].ID != n.id() {
		return fmt.Errorf("server %s is about to start one", n.label(founders[0]))
	}
	key := secret(rand.Text())
	offer := membership{Lineage: key.seal(uuid.NewString(), nil), Secret: key, Founders: founders, Replaces: replaces}
	ctx, cancel := context.WithTimeout(n.ctx, bootstrapTimeout)
	defer cancel()
	// The others go first: one that refuses must not leave this server reserved.
	if err := n.firstError(n.askAll(ctx, founders[1:], request{Verb: verbReserve, Offer: &offer})); err != nil {
		return err
	}
	if err := n.reserve(offer); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("the other servers were too slow to agree")
	}
	// The others also enter first, so that this server never ends up alone in a cluster
	// that nobody else has heard of. One that has entered is enough: it enlists the rest.
	responses := n.askAll(ctx, founders[1:], request{Verb: verbEnlist, Offer: &offer})
	if len(responses) > 0 && !slices.ContainsFunc(responses, func(r response) bool { return r.err == nil }) {
		return n.firstError(responses)
	}
	return n.enterCluster(offer)
}

// candidates returns the servers that could start a cluster, going by gossip alone.
func candidates(self model.Member, members []model.Member, expect int) ([]raft.Server, error) {
	var servers []raft.Server
	var conflict error // from a server whose settings keep this one from proposing
	for _, m := range members {
		live := m.Server != nil && m.Status == model.MemberAlive
		switch {
		case live && m.ClusterID != "":
			return nil, fmt.Errorf("it waits for the leader of cluster %s, which server %s belongs to, to admit it", m.ClusterID, m.Name)
		case !live || m.Server.ReadReplica:
			// Not a candidate.
		case m.NodeID == self.NodeID || m.Server.Expect == expect && expect > 1:
			servers = append(servers, serverOf(m))
		case m.Server.Bootstrap && self.Server.Bootstrap || m.Server.Expect == 1 && expect == 1:
			// Each would start a cluster alone, so the lower ID does.
			if m.NodeID < self.NodeID {
				conflict = fmt.Errorf("server %s is about to start one", m.Name)
			}
		case m.Server.Expect > 1 && expect > 1:
			conflict = fmt.Errorf("server %s has bootstrap_expect = %d and this one %d: give all the same", m.Name, m.Server.Expect, expect)
		case m.Server.Expect == 1 || m.Server.Bootstrap:
			conflict = fmt.Errorf("server %s is about to start one", m.Name)
		}
	}
	switch {
	case expect == 0 || self.Server.ReadReplica:
		return nil, errors.New("it has met no server that has one, and never starts one itself, being a read replica or without bootstrap_expect")
	case len(servers) < expect:
		return nil, cmp.Or(conflict, fmt.Errorf("it has found %d of the %d servers that bootstrap_expect asks for", len(servers), expect))
	}
	slices.SortFunc(servers, func(a, b raft.Server) int { return cmp.Compare(a.ID, b.ID) })
	return servers, conflict
}

// reachableFounders keeps the candidates that answer where they say they are.
func (n *Node) reachableFounders(candidates []raft.Server) ([]raft.Server, error) {
	if len(candidates) == 1 {
		return candidates, nil
	}
	var founders []raft.Server
	var problems []string
	for _, r := range n.poll(n.ctx, candidates) {
		switch {
		case r.err != nil:
			problems = append(problems, fmt.Sprintf("%s is not at its advertised address: %v", n.label(r.server), r.err))
		case r.Lineage.ClusterID != "":
			return nil, fmt.Errorf("it waits for the leader of cluster %s to admit it", r.Lineage.ClusterID)
		default:
			founders = append(founders, r.server)
		}
	}
	if len(founders) < n.opts.Expect {
		return nil, fmt.Errorf("it reaches %d of the %d servers that bootstrap_expect asks for; %s",
			len(founders), n.opts.Expect, strings.Join(problems, "; "))
	}
	return founders, nil
}

// enlistFounders enlists the live founders that have no cluster yet, in case the proposer
// died before it reached them.
func (n *Node) enlistFounders() {
	offer := n.record.Load().membership
	members := n.members.servers()
	missing := slices.DeleteFunc(slices.Clone(offer.Founders), func(s raft.Server) bool {
		return members[s.ID].Status != model.MemberAlive || members[s.ID].ClusterID != ""
	})
	ctx, cancel := context.WithTimeout(n.ctx, askTimeout)
	defer cancel()
	n.askAll(ctx, missing, request{Verb: verbEnlist, Offer: &offer}) // the next round tries again
}

// seedFounders writes the initial configuration into an empty log. Every founder writes the
// same entry at index 1 and term 1, so their logs match as if a leader had sent it.
func (n *Node) seedFounders(end uint64) error {
	founders := n.record.Load().Founders
	if end > 0 || len(founders) == 0 {
		return nil
	}
	return n.storage.seed(1, 1, configurationEntry(founders...))
}
