package agent

import (
	"context"
	"slices"
	"time"

	"muster/internal/api/httpapi"
	"muster/internal/gossip"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// membership is a gossip.Pool or an attach.Client.
type membership interface {
	httpapi.Membership
	Changed() <-chan struct{}
	Update(func(*model.Member)) error
	Answers(context.Context, model.Member) bool
	Keys() [][]byte
	Refusals() []gossip.Refusal
	Stats() map[string]string
	Leave() error
}

// joiner is a gossip.Joiner or an attach.Client.
type joiner interface {
	Run(context.Context) error
	Asked() <-chan struct{}
	Outcomes() []gossip.Outcome
}

// membersTimeout bounds the wait for a server's part of the member list. It leaves time to
// give up on one server that hangs.
const membersTimeout = 5 * time.Second

// Members returns the datacenter's members of both kinds. A client asks a server for those
// that it cannot see, as far as the token may, and keeps no copy. After an error it
// returns those that it can see.
func (a *Agent) Members(ctx context.Context, token string) (members []model.Member, filtered bool, _ error) {
	if a.cfg.Server {
		return a.listedMembers(), false, nil
	}
	own, attached := a.lan.Members(), a.lanPool == nil
	if !attached && !model.ListsAttached(own) {
		return own, false, nil
	}
	if !slices.ContainsFunc(own, func(m model.Member) bool { return m.Server != nil && m.Status == model.MemberAlive }) {
		return own, false, rpc.ErrNoServers
	}
	ctx, cancel := context.WithTimeout(ctx, membersTimeout)
	defer cancel()
	theirs, meta, err := rpc.Call(ctx, a.router, op.ListMembers, rpc.Options{Token: token, Mode: rpc.Stale}, op.MembersRequest{AttachedOnly: !attached})
	switch {
	case err != nil:
		return own, false, err
	case attached: // an agent lists itself even while it waits for its name
		self := a.lan.Self()
		others := slices.DeleteFunc(theirs, func(m model.Member) bool { return m.NodeID == self.NodeID })
		return model.MergeMembers([]model.Member{self}, others), meta.Filtered, nil
	}
	return model.MergeMembers(own, theirs), meta.Filtered, nil
}

// listedMembers is Members on a server.
func (a *Agent) listedMembers() []model.Member {
	return model.MergeMembers(a.lan.Members(), a.hub.Listed())
}

// everyMember is listedMembers with those that gossip.Pool.All adds.
func (a *Agent) everyMember() []model.Member { return model.MergeMembers(a.lan.All(), a.hub.Members()) }

// CoordinatesDisabled reports whether disable_coordinates is set.
func (a *Agent) CoordinatesDisabled() bool { return a.cfg.Gossip.DisableCoordinates }
