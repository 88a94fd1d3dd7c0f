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

const (
	bootstrapRetry = 250 * time.Millisecond
	// foundingTimeout is how long a proposer may take. A reservation outlasts it.
	foundingTimeout = 2 * time.Second
	reservationLife = foundingTimeout + time.Second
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
		if _, led := n.Leader(); led {
			return
		}
		if n.ClusterID() != "" {
			n.enlistFounders()
		} else if err := n.found(began); err != nil && n.ClusterID() == "" {
			n.noteWaiting(err.Error())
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

// found starts a new cluster, or says why not.
func (n *Node) found(waitingSince time.Time) error {
	candidates, err := candidates(n.gossip.Self(), n.gossip.All(), n.opts.Expect)
	if err != nil {
		return err
	}
	replaces := n.permitted()
	if err := n.fleetObjection(replaces, time.Since(waitingSince)); err != nil {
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
	ctx, cancel := context.WithTimeout(n.ctx, foundingTimeout)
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
	// They also enter first, so that this one never holds an ID that nobody else
	// does. Whoever has entered brings in the rest, should this server die now.
	responses := n.askAll(ctx, founders[1:], request{Verb: verbEnlist, Offer: &offer})
	if len(responses) > 0 && !slices.ContainsFunc(responses, func(r response) bool { return r.err == nil }) {
		return n.firstError(responses)
	}
	return n.enter(offer)
}

// candidates returns the servers that could start a cluster, going by gossip alone.
func candidates(self model.Member, members []model.Member, expect int) ([]raft.Server, error) {
	var servers []raft.Server
	var dissent error
	for _, m := range members {
		live := m.Server != nil && m.Status == model.MemberAlive
		switch {
		case live && m.ClusterID != "":
			return nil, fmt.Errorf("it waits for the leader of cluster %s, which server %s belongs to, to admit it", m.ClusterID, m.Name)
		case !live || m.Server.ReadReplica:
		case m.NodeID == self.NodeID || m.Server.Expect == expect && expect > 1:
			servers = append(servers, serverOf(m))
		case m.Server.Bootstrap && self.Server.Bootstrap || m.Server.Expect == 1 && expect == 1:
			// Each would start a cluster alone, so the lower ID does.
			if m.NodeID < self.NodeID {
				dissent = fmt.Errorf("server %s is about to start one", m.Name)
			}
		case m.Server.Expect > 1 && expect > 1:
			dissent = fmt.Errorf("server %s has bootstrap_expect = %d and this one %d: give all the same", m.Name, m.Server.Expect, expect)
		case m.Server.Expect == 1 || m.Server.Bootstrap:
			dissent = fmt.Errorf("server %s is about to start one", m.Name)
		}
	}
	switch {
	case expect == 0 || self.Server.ReadReplica:
		return nil, errors.New("it has met no server that has one, and never starts one itself, being a read replica or without bootstrap_expect")
	case len(servers) < expect:
		return nil, cmp.Or(dissent, fmt.Errorf("it has found %d of the %d servers that bootstrap_expect asks for", len(servers), expect))
	}
	slices.SortFunc(servers, func(a, b raft.Server) int { return cmp.Compare(a.ID, b.ID) })
	return servers, dissent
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

// enlistFounders brings in the first voters that the proposer did not get to.
func (n *Node) enlistFounders() {
	offer := n.record.Load().membership
	members := n.peers.servers()
	missing := slices.DeleteFunc(slices.Clone(offer.Founders), func(s raft.Server) bool {
		return members[s.ID].Status != model.MemberAlive || members[s.ID].ClusterID != ""
	})
	ctx, cancel := context.WithTimeout(n.ctx, askTimeout)
	defer cancel()
	n.askAll(ctx, missing, request{Verb: verbEnlist, Offer: &offer}) // the next round tries again
}

// seedFounders writes the first entry, which is the same on every founder.
func (n *Node) seedFounders(end uint64) error {
	founders := n.record.Load().Founders
	if end > 0 || len(founders) == 0 {
		return nil
	}
	return n.storage.seed(1, 1, configurationEntry(founders...))
}
