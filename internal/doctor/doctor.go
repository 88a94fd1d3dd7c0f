// Package doctor gathers the facts that package diagnose judges. It asks each
// server directly, so it needs no leader.
package doctor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"muster/internal/doctor/diagnose"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

const (
	// Timeout is long enough for Examine to gather the facts twice, with a pause between.
	Timeout = 5 * time.Second

	askTimeout  = 1800 * time.Millisecond
	settlePause = time.Second
)

// probeAfter is how long a server may take to answer before its gossip port is probed. A healthy
// server answers sooner, and one that hangs leaves time for the probe.
const probeAfter = 300 * time.Millisecond

// Membership is an agent's LAN pool, or what stands in for it on a client without gossip.
type Membership interface {
	Self() model.Member
	All() []model.Member
	// Answers reports whether a member is running.
	Answers(context.Context, model.Member) bool
}

// Doctor examines a datacenter from one agent.
type Doctor struct {
	LAN    Membership
	Router *rpc.Router
	// Self returns what this agent knows about itself.
	Self func(context.Context) diagnose.Agent
}

// Examine reports on the datacenter, as far as the token may see.
func (d *Doctor) Examine(ctx context.Context, token string) diagnose.Report {
	report := diagnose.Diagnose(d.gather(ctx, token))
	// Gather again only if there is time to finish: servers that had no time to answer would seem
	// dead.
	deadline, limited := ctx.Deadline()
	if !report.Unsettled() || limited && time.Until(deadline) < settlePause+askTimeout {
		return report
	}
	if !pace.Sleep(ctx, settlePause) {
		return report
	}
	return diagnose.Diagnose(d.gather(ctx, token))
}

func (d *Doctor) gather(ctx context.Context, token string) diagnose.Facts {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	self := d.LAN.Self()
	facts := diagnose.Facts{Now: time.Now(), Datacenter: self.Datacenter, Members: d.LAN.All()}

	// Failed servers are asked too: gossip may be wrong, or late.
	var servers []model.Member
	for _, m := range facts.Members {
		if m.Server != nil && m.NodeID != self.NodeID && m.Status != model.MemberLeft {
			servers = append(servers, m)
		}
	}
	agents, silences := make([]diagnose.Agent, len(servers)), make([]*diagnose.Silence, len(servers))
	var asking sync.WaitGroup
	for i, m := range servers {
		asking.Go(func() { agents[i], silences[i] = d.ask(ctx, m, token) })
	}
	asking.Go(func() { facts.FailingPeerings = d.failingPeerings(ctx, token) })
	asking.Go(func() { facts.DeniedUpstreams = d.deniedUpstreams(ctx, token) })
	asking.Go(func() { facts.Migration = d.migration(ctx, token) })
	asking.Go(func() { facts.Views = d.viewFleet(ctx, token, facts.Members) })
	facts.Agents = []diagnose.Agent{d.Self(ctx)}
	asking.Wait()
	for i, silence := range silences {
		if silence != nil {
			facts.Silent = append(facts.Silent, *silence)
		} else {
			facts.Agents = append(facts.Agents, agents[i])
		}
	}
	facts.Members = withUnseenClients(self, facts.Members, facts.Views)
	facts.AuthMethods = d.probeAuthMethods(ctx, token, facts.Agents)
	return facts
}

// withUnseenClients adds to an agent's own list the clients that only a server can tell it of.
func withUnseenClients(self model.Member, own []model.Member, views []diagnose.ServerView) []model.Member {
	at := slices.IndexFunc(views, func(view diagnose.ServerView) bool { return len(view.Members) > 0 })
	if at < 0 {
		return own
	}
	return model.MergeMembers(own, slices.DeleteFunc(slices.Clone(views[at].Members), func(m model.Member) bool {
		return m.Server != nil || m.NodeID == self.NodeID || !m.Attached && !self.Attached
	}))
}

// ask probes the gossip port of a server that is silent, which tells a stopped server from a closed port.
func (d *Doctor) ask(ctx context.Context, m model.Member, token string) (diagnose.Agent, *diagnose.Silence) {
	running := sync.OnceValue(func() bool { return d.LAN.Answers(ctx, m) })
	defer time.AfterFunc(probeAfter, func() { running() }).Stop()

	var agent diagnose.Agent
	reply, err := d.Router.Forward(ctx, m.RPCAddr().String(), rpc.Request{Op: op.ExamineServer.Name, Token: token, Body: m.Name})
	if err == nil {
		agent, err = op.Decode[diagnose.Agent](reply.Body)
	}
	if err == nil && agent.NodeID != m.NodeID {
		err = model.ErrUnreachable.Errorf("another node, %s, answers there", agent.NodeID)
	}
	if err == nil {
		return agent, nil
	}
	return agent, &diagnose.Silence{Member: m, Reason: err.Error(), Running: running(), Denied: errors.Is(err, model.ErrDenied)}
}

// viewFleet asks every live server, since each client reports to only one.
func (d *Doctor) viewFleet(ctx context.Context, token string, members []model.Member) (views []diagnose.ServerView) {
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, m := range members {
		if m.Server == nil || m.Status != model.MemberAlive {
			continue
		}
		asking.Go(func() {
			request := rpc.Request{Op: op.ViewFleet.Name, Token: token}
			send := func() (rpc.Reply, error) { return d.Router.Forward(ctx, m.RPCAddr().String(), request) }
			if m.Boot == d.LAN.Self().Boot {
				send = func() (rpc.Reply, error) { return d.Router.Do(ctx, op.ViewFleet.Info(), request) }
			}
			reply, err := send()
			if err != nil {
				return // the report says whom and what that leaves unseen
			}
			if view, err := op.Decode[diagnose.ServerView](reply.Body); err == nil {
				mu.Lock()
				defer mu.Unlock()
				views = append(views, view)
			}
		})
	}
	asking.Wait()
	return views
}
