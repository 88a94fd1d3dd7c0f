package gossip

import (
	"context"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// Leave tells the pool that this agent is going on purpose. It takes under
// three seconds, whoever is in reach.
func (p *Pool) Leave() error {
	p.stopMu.Lock()
	defer p.stopMu.Unlock()
	p.edit(func(r *roster) { r.self.Status = model.MemberLeft })
	p.saveClusters()
	if len(p.view.Load().peers()) == 0 {
		return nil
	}
	return p.serf.Leave()
}

// Removal is what ForceLeave found.
type Removal string

// The results of ForceLeave.
const (
	Removed       Removal = "removed"
	StillAlive    Removal = "alive"
	UnknownMember Removal = "unknown"
)

// Find returns the members with a given node ID or name. On the WAN, a name
// ends in ".DATACENTER".
func (p *Pool) Find(nameOrID string) []model.Member {
	return slices.DeleteFunc(slices.Clone(p.All()), func(m model.Member) bool {
		return !strings.EqualFold(p.displayName(m), nameOrID) && !strings.EqualFold(m.NodeID, nameOrID)
	})
}

func (p *Pool) displayName(m model.Member) string {
	if p.opts.WAN {
		return m.WANName()
	}
	return m.Name
}

// Answers reports whether a member is running, by asking it.
func (p *Pool) Answers(ctx context.Context, m model.Member) bool {
	if m.Boot == p.Self().Boot {
		return true
	}
	answered, _ := p.Probe(ctx, m.Addr)
	return answered.NodeID == m.NodeID
}

// ForceLeave has every agent count a dead member as having left, or with prune, forget
// it. A member that answers a probe is left alone. One that is running but out of this
// agent's reach is not harmed either: when it hears that it has left, Serf refutes
// that.
func (p *Pool) ForceLeave(ctx context.Context, nameOrID string, prune bool) (Removal, error) {
	removal := UnknownMember
	for _, m := range p.Find(nameOrID) {
		if p.Answers(ctx, m) {
			removal = StillAlive
			continue
		}
		if prune {
			if err := p.Forget(m.Boot); err != nil {
				return "", err
			}
		}
		// Its only error is a timeout while waiting for the broadcast, which goes on
		// regardless.
		_ = p.serf.RemoveFailedNode(serfName(m.Boot))
		if removal == UnknownMember {
			removal = Removed
		}
	}
	return removal, nil
}

// ForceLeaveBoth is ForceLeave on the LAN and, for a server, on the WAN too. wan may be nil.
func ForceLeaveBoth(ctx context.Context, lan, wan *Pool, nameOrID string, prune bool) (Removal, error) {
	members := lan.Find(nameOrID)
	removal, err := lan.ForceLeave(ctx, nameOrID, prune)
	for _, m := range members {
		if err == nil && m.Server != nil && wan != nil {
			_, err = wan.ForceLeave(ctx, m.NodeID, prune)
		}
	}
	return removal, err
}

// Forget has every agent reap a boot as soon as that agent sees it dead. Serf's own
// pruning is not used: it would erase a live member too, and it stalls an agent that
// lists the member as alive.
func (p *Pool) Forget(id model.Boot) error {
	p.edit(func(r *roster) { r.prune(id, time.Now()) })
	return p.serf.UserEvent(pruneEventName, []byte(serfName(id)), false)
}
