package server

import (
	"context"
	"slices"
	"strings"

	"muster/internal/gossip"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/server/attached"
)

// ServeMembers lets agents that gossip and clients that do not see each other, and force
// each other out. wan may be nil.
func (s *Server) ServeMembers(lan, wan *gossip.Pool, hub *attached.Hub) {
	Handle(s, op.ListMembers, func(_ context.Context, _ *Call, q op.MembersRequest) ([]model.Member, error) {
		members := hub.Listed()
		if !q.AttachedOnly {
			members = slices.Clone(model.MergeMembers(lan.Members(), members))
		}
		for i := range members {
			members[i].BootID = ""
		}
		return members, nil
	})
	Handle(s, op.DropMember, func(ctx context.Context, _ *Call, q op.DropRequest) (string, error) {
		removal, err := dropAttached(lan, hub, q)
		if err != nil || q.AttachedOnly {
			return string(removal), err
		}
		gossiped, err := gossip.ForceLeaveBoth(ctx, lan, wan, q.Node, q.Prune)
		if removal == gossip.UnknownMember {
			removal = gossiped
		}
		return string(removal), err
	})
}

// dropAttached has only pruning to do: a dead client whose node is gone is listed as left.
func dropAttached(lan *gossip.Pool, hub *attached.Hub, q op.DropRequest) (gossip.Removal, error) {
	removal := gossip.UnknownMember
	for _, m := range hub.Members() {
		if !strings.EqualFold(m.Name, q.Node) && !strings.EqualFold(m.NodeID, q.Node) {
			continue
		}
		if m.Status == model.MemberAlive {
			return gossip.StillAlive, nil
		}
		removal = gossip.Removed
		if !q.Prune {
			continue
		}
		hub.OnPrune(m.Boot)
		if err := lan.Forget(m.Boot); err != nil { // gossip tells the other servers
			return "", err
		}
	}
	return removal, nil
}
