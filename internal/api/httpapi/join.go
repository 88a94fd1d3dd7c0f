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
	pool := r.api.LAN
	if r.flag("wan") {
		if r.api.WAN == nil {
			return nil, errNoWAN
		}
		pool = r.api.WAN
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
	if r.flag("wan") {
		if r.api.WAN == nil {
			return nil, errNoWAN
		}
		outcome, err := r.api.WAN.ForceLeave(r.Context(), node, r.flag("prune"))
		return reply{outcome}, err
	}
	// The catalog goes first, so that a refusal for want of a quorum changes nothing.
	inCatalog, err := forgetNode(r, node)
	if err != nil || inCatalog == gossip.StillAlive {
		return reply{inCatalog}, err
	}
	inList, err := dropMember(r, node)
	if inList == gossip.UnknownMember {
		return reply{inCatalog}, err
	}
	return reply{inList}, err
}

// dropMember does force-leave's work on the member lists. A server does it for the members
// that this agent cannot see.
func dropMember(r *request, node string) (outcome gossip.Removal, err error) {
	pool, gossips := r.api.LAN.(*gossip.Pool)
	if gossips {
		outcome, err = gossip.ForceLeaveBoth(r.Context(), pool, r.api.WAN, node, r.flag("prune"))
		if err != nil || !model.ListsAttached(pool.All()) {
			return outcome, err
		}
	}
	request := op.DropRequest{Node: node, Prune: r.flag("prune"), AttachedOnly: gossips}
	theirs, _, err := rpc.Call(r.Context(), r.api.Router, op.DropMember, rpc.Options{Token: r.token()}, request)
	if gossips && gossip.Removal(theirs) == gossip.UnknownMember {
		return outcome, err
	}
	return gossip.Removal(theirs), err
}

func forgetNode(r *request, node string) (gossip.Removal, error) {
	if pool, gossips := r.api.LAN.(*gossip.Pool); gossips {
		if slices.ContainsFunc(pool.Find(node), func(m model.Member) bool { return pool.Answers(r.Context(), m) }) {
			return gossip.StillAlive, nil
		}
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
