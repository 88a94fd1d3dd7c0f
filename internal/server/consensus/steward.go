package consensus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"muster/internal/lib/logging"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	stewardInterval = 500 * time.Millisecond
	// reportAfter keeps a restart from being reported as a wrong address.
	reportAfter = 2 * time.Second
	// banishment is how long a running server that was removed stays out.
	banishment = time.Minute
)

// A steward keeps the Raft configuration in line with gossip for one leadership.
// It admits and removes servers; who votes is left to autopilot.
type steward struct {
	node   *Node
	engine *engine
	pilot  *autopilot.Autopilot
	ctx    context.Context
	roll   roll

	banished sync.Map // from model.Boot to when it may return
	warned   sync.Map // from a subject to its last warning
}

func newSteward(ctx context.Context, n *Node, e *engine) *steward {
	s := &steward{node: n, engine: e, ctx: ctx, roll: roll{seen: map[raft.ServerID]sighting{}}}
	s.pilot = autopilot.New(pilotRaft{e.Raft, s}, pilotDelegate{s},
		autopilot.WithPromoter(promoter{s}), autopilot.WithLogger(logging.HCLog(n.log)),
		autopilot.WithUpdateInterval(stewardInterval), autopilot.WithReconcileInterval(stewardInterval/2))
	return s
}

func (s *steward) run() {
	s.pilot.Start(s.ctx)
	defer func() { <-s.pilot.Stop() }()
	for {
		changed := s.node.gossip.Changed()
		s.round()
		// The short pause keeps a storm of client gossip from becoming one of questions.
		if !pace.Sleep(s.ctx, stewardInterval/10) || !pace.Doze(s.ctx, stewardInterval, changed) {
			return
		}
	}
}

func (s *steward) round() {
	n, members := s.node, s.node.peers.servers()
	// These are new, or have moved.
	pending := slices.DeleteFunc(n.peers.alive(), func(claimed raft.Server) bool {
		recorded, _ := s.engine.server(claimed.ID)
		return recorded.Address == claimed.Address
	})
	s.callRoll(s.ctx, pending)
	for _, server := range pending {
		if seen := s.roll.get(server.ID); seen.answers() && !seen.status.Leaving && !s.isBanished(members[server.ID].Boot) {
			s.warn(server.ID, "cannot admit a server", s.admit(server, seen.status))
		}
	}
	for _, server := range s.engine.servers() {
		if members[server.ID].Status == model.MemberLeft && s.roll.get(server.ID).err != nil {
			s.warn(server.ID, "cannot remove a server", n.remove(s.ctx, server.ID, "gossip says that it left"))
		}
	}
	if n.levelIsDue(s.engine) {
		s.warn("level", "cannot raise the format level", n.exclusively(s.ctx, n.raiseLevel))
	}
	// A handover that failed may have kept the last change from being settled.
	s.warn("settle", "cannot close a change of voters or a restore", n.settleAbandoned(s.engine))
	s.reportUnreached(members)

	s.roll.retain(func(id raft.ServerID) bool {
		_, isPeer := s.engine.server(id)
		return isPeer || members[id].Status == model.MemberAlive
	})
	n.calls.retain(func(host string) bool {
		return slices.ContainsFunc(n.peers.alive(), func(s raft.Server) bool { return hostOf(s.Address) == host })
	})
}

// admit adds a server as a non-voter, or records its new address.
func (s *steward) admit(server raft.Server, status model.ServerStatus) error {
	if err := s.node.checkAdmissible(server, status); err != nil {
		return err
	}
	if status.ClusterID == "" {
		ctx, cancel := context.WithTimeout(s.ctx, foundingTimeout)
		defer cancel()
		offer := s.node.record.Load().membership
		if _, err := s.node.ask(ctx, server, request{Verb: verbEnlist, Offer: &offer}); err != nil {
			return err
		}
	}
	// A voter keeps its vote, so this needs no announcement.
	return s.node.exclusively(s.ctx, func(e *engine) error {
		if err := s.node.checkAdmissible(server, status); err != nil { // the level may have risen meanwhile
			return err
		}
		return e.await(e.AddNonvoter(server.ID, server.Address, 0, 0))
	})
}

func (s *steward) isBanished(boot model.Boot) bool {
	until, found := s.banished.Load(boot)
	return found && time.Now().Before(until.(time.Time))
}

func (s *steward) reportUnreached(members map[raft.ServerID]model.Member) {
	reasons := s.unreached()
	for m := range maps.Values(members) {
		var err error
		if reason, found := reasons[m.Name]; found {
			err = fmt.Errorf("%s: %s", m.Name, reason)
		}
		s.warn("unreached "+m.Name, "a server is alive in gossip but does not answer at its advertised address; check its advertise_addr and ports.server", err)
	}
}

// warn logs a problem once, and again only if it changes or has been away.
func (s *steward) warn(subject any, message string, err error) {
	if err == nil || s.ctx.Err() != nil || errors.Is(err, model.ErrNoLeader) {
		s.warned.Delete(subject)
	} else if last, _ := s.warned.Swap(subject, message); last != message {
		s.node.log.Warn(message, "error", err)
	}
}
