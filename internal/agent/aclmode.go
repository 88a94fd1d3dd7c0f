package agent

import (
	"context"
	"fmt"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/security/aclmode"
	"muster/internal/state"
)

// floorPoll is how often a server checks its ACL floor (see package aclmode). Gossip does not
// announce all that the floor depends on: the Raft configuration, the state and the time.
const floorPoll = time.Second

func (a *Agent) ownACLMode() aclmode.Mode {
	return aclmode.Configured(a.cfg.ACL.Enabled, a.cfg.ACL.DefaultPolicy)
}

// openACLFloor reads the saved ACL floor. It must run before gossip starts, which advertises the
// floor, and before Raft does.
func (a *Agent) openACLFloor() (err error) {
	a.floor, err = aclmode.Open(aclmode.Options{
		Own: a.ownACLMode(), Server: a.cfg.Server, AllowDowngrade: a.cfg.ACL.AllowDowngrade, File: a.dataPath("acl-mode"),
	})
	if err != nil {
		return fmt.Errorf("cannot read which ACL settings this agent has had: %w", err)
	}
	if a.cfg.ACL.AllowDowngrade {
		a.logger.Warn("acl.allow_downgrade is set, so nothing stops a forgotten ACL setting from opening this agent: remove it once every server has the new settings")
	}
	a.enforceACLFloor()
	a.saveACLFloor()
	return nil
}

func (a *Agent) saveACLFloor() {
	if err := a.floor.Save(); err != nil {
		a.logger.Warn("cannot save which ACL settings the datacenter has", "error", err)
	}
}

// enforceACLFloor handles ACL settings that are laxer than the floor. A server then stops serving
// and leading until they agree again. A client only warns, as it checks tokens by the floor.
func (a *Agent) enforceACLFloor() {
	switch objection := a.floor.Objection(); {
	case objection == nil && a.cfg.Server:
		a.consensus.StandAside(nil)
	case objection == nil:
	case a.cfg.Server:
		a.consensus.StandAside(model.ErrNoLeader.Errorf("server %s serves nothing and does not lead: %w", a.cfg.Node.Name, objection))
		a.logger.Error("this server serves nothing and does not lead", "reason", objection)
	default:
		a.logger.Warn("checking tokens by the servers' ACL settings", "reason", objection)
	}
}

// followACLFloor keeps the floor in step with the servers until ctx ends.
func (a *Agent) followACLFloor(ctx context.Context) {
	for ctx.Err() == nil {
		changed := a.lan.Changed() // before the members are read, so that no change is missed
		mode, advertised := a.floor.Mode(), a.floor.Advertised()
		var poll <-chan time.Time
		if members := a.lan.All(); a.cfg.Server {
			peers := a.consensus.Peers()
			a.floor.Follow(members, peers, time.Now())
			a.floor.FollowState(a.store.Snapshot().HasACLRecords(), members, peers)
			poll = time.After(pace.UntilTick(floorPoll))
		} else {
			a.floor.Follow(members, nil, time.Now())
		}
		if a.floor.Mode() != mode {
			a.enforceACLFloor()
		}
		if a.floor.Advertised() != advertised {
			a.readvertise()
		}
		a.saveACLFloor()
		select {
		case <-changed:
		case <-poll:
		case <-ctx.Done():
		}
	}
}

// exposes reports whether serving a state would show its ACL records to anyone, because ACLs are
// off and no operator has said that this is meant.
func (a *Agent) exposes(s *state.Snapshot) bool { return a.floor.OffUnasked() && s.HasACLRecords() }

// raiseToFloor replaces this agent's default_policy of "allow" with "deny" in rights, if that is
// what the floor requires.
func (a *Agent) raiseToFloor(rights *acl.Rights, err error) (*acl.Rights, error) {
	if err != nil || a.floor.Mode() != aclmode.Deny || !rights.Defaults().Allow {
		return rights, err
	}
	defaults := rights.Defaults()
	defaults.Allow = false
	return rights.Grant().In(a.cfg.Datacenter, defaults), nil
}
