package httpapi

import (
	"errors"
	"slices"

	"muster/internal/acl"
	"muster/internal/gossip"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(
	route{"PUT /v1/agent/join/", needs(acl.Agent, acl.Write), join},
	route{"PUT /v1/agent/force-leave/", rescuers, forceLeave},
)

var errNoWAN = model.ErrInvalid.Errorf("this agent is not in the WAN pool: only servers with a serf_wan port are")

// join succeeds on reaching this agent itself, as Consul's clients expect, and
// says so in a body that they ignore.
func join(r *request) (any, error) {
	address, err := r.subject("address")
	if err != nil {
		return nil, err
	}
	pool, _ := r.pool()
	if pool == nil {
		return nil, errNoWAN
	}
	outcomes := pool.Join(r.Context(), []string{address})
	joined, self := gossip.Count(outcomes, gossip.Joined), gossip.Count(outcomes, gossip.ReachedSelf) > 0
	if joined == 0 && !self {
		return nil, model.ErrFailed.Errorf("Failed to join %s", gossip.Explain(outcomes))
	}
	return struct {
		Joined int
		Self   bool
	}{joined, self}, nil
}

// forceLeave succeeds for a node that is alive or unknown too, and like join
// says what it found in the body.
func forceLeave(r *request) (any, error) {
	type reply struct{ Outcome gossip.Removal }
	node, err := r.subject("node name")
	if err != nil {
		return nil, err
	}
	pool, wan := r.pool()
	if pool == nil {
		return nil, errNoWAN
	}
	inCatalog := gossip.UnknownMember
	if !wan {
		// The catalog goes first, so that a refusal for want of a quorum changes nothing.
		if inCatalog, err = forgetNode(r, node); err != nil || inCatalog == gossip.StillAlive {
			return reply{inCatalog}, err
		}
	}
	members := pool.Find(node)
	inGossip, err := pool.ForceLeave(r.Context(), node, r.flag("prune"))
	if inGossip == gossip.UnknownMember {
		return reply{inCatalog}, err
	}
	for _, m := range members { // a server is in both pools
		if err == nil && !wan && m.Server != nil && r.api.WAN != nil {
			_, err = r.api.WAN.ForceLeave(r.Context(), m.NodeID, r.flag("prune"))
		}
	}
	return reply{inGossip}, err
}

func forgetNode(r *request, node string) (gossip.Removal, error) {
	members := r.api.LAN.Find(node)
	if slices.ContainsFunc(members, func(m model.Member) bool { return r.api.LAN.Answers(r.Context(), m) }) {
		return gossip.StillAlive, nil
	}
	_, _, err := rpc.Call(r.Context(), r.api.Router, op.ForgetNode, rpc.Options{Token: r.token()}, op.ForgetRequest{Node: node})
	switch {
	case err == nil:
		return gossip.Removed, nil
	case errors.Is(err, model.ErrNotFound):
		return gossip.UnknownMember, nil
	case errors.Is(err, model.ErrConflict):
		return gossip.StillAlive, nil
	case !errors.Is(err, model.ErrNoLeader) && !errors.Is(err, model.ErrUnreachable) && !errors.Is(err, model.ErrUncertain):
		return "", err
	}
	return "", model.ErrNoLeader.Errorf("%w: without a quorum, %q cannot be removed. If the missing servers are gone for good, run: muster operator raft recover", err, node)
}
