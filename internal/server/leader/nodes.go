package leader

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/acl"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
	"muster/internal/state"
)

// Gossip is the LAN pool.
type Gossip interface {
	All() []model.Member
	Changed() <-chan struct{}
	Probe(context.Context, netip.AddrPort) (model.Boot, error)
	AskWhoLeft(ctx context.Context, nodeIDs []string) (left []string, answered bool)
}

// Attached is the clients that do not gossip. Package attached documents its methods.
type Attached interface {
	Lead(*state.Snapshot) <-chan struct{}
	Follow()
	TakeChanges() map[string][]lifecycle.Sighting
	Probe(context.Context, model.Boot) bool
	Alive(model.Boot) bool
	Doubt(model.Boot)
}

// NodesOptions configure Nodes.
type NodesOptions struct {
	Store     *state.Store
	Proposer  state.Proposer
	Gossip    Gossip
	Attached  Attached
	ReapAfter time.Duration // reconnect_timeout
	Logger    *slog.Logger
}

// Nodes keeps agents' nodes in the catalog in line with their claims and with
// the member list. Package lifecycle decides; this carries the decisions out.
type Nodes struct {
	NodesOptions
	// Peers returns the Raft configuration. It may be nil, and is set before Run.
	Peers  func() []model.Peer
	claims chan claimCall
}

type claimCall struct {
	claim  model.Claim
	rights *acl.Rights
	answer chan<- lifecycle.Answer
}

const (
	// startTimeout is how long a claim waits for the duty of a new leader to start.
	startTimeout = time.Second
	// failureTimeout is longer than gossip takes to declare a member failed, even in a
	// pool of thousands.
	failureTimeout = 30 * time.Second
)

// NewNodes returns the duty, which does nothing until Run.
func NewNodes(opts NodesOptions) *Nodes {
	return &Nodes{NodesOptions: opts, claims: make(chan claimCall)}
}

// Run is a Duty.
func (n *Nodes) Run(ctx context.Context) { Run(ctx, newReconciler(n).run, n.removeMissedDepartures) }

// Claim decides a claim by a caller who may write to the claimed name. One that
// cannot be granted is held for about a second first.
func (n *Nodes) Claim(ctx context.Context, claim model.Claim, rights *acl.Rights) (model.Verdict, error) {
	if err := claim.Validate(); err != nil {
		return model.Verdict{}, err
	}
	if claim.Attached && n.Store.Snapshot().Level() < 2 {
		return model.Verdict{}, model.ErrUnsupported.Errorf("a client without gossip must wait until every server runs Muster 0.2 or later")
	}
	answers := make(chan lifecycle.Answer, 1)
	select {
	case n.claims <- claimCall{claim, rights, answers}:
	case <-time.After(startTimeout):
		return model.Verdict{}, model.ErrNoLeader
	case <-ctx.Done():
		return model.Verdict{}, ctx.Err()
	}
	select {
	case answer := <-answers:
		if answer.Err == nil && answer.Verdict.Outcome != model.ClaimGranted {
			metrics.IncrCounter([]string{"lifecycle", "claim_refused"}, 1)
		}
		return answer.Verdict, answer.Err
	case <-ctx.Done():
		return model.Verdict{}, ctx.Err()
	}
}

// Forget removes a dead agent's node, given its name or ID. It fails with
// model.ErrNotFound if there is none, and model.ErrConflict if it is alive.
func (n *Nodes) Forget(ctx context.Context, nameOrID string) error {
	catalog := n.Store.Snapshot()
	owner := catalog.Owner(strings.ToLower(nameOrID))
	if node := catalog.NodeByName(nameOrID); owner == nil && node != nil {
		owner = catalog.Owner(node.Key())
	}
	if owner == nil {
		return model.ErrNotFound.Errorf("no agent in the catalog has the name or ID %q", nameOrID)
	}
	var alive bool
	switch {
	case n.probe(ctx, lifecycle.ProbeOf(owner)).NodeID == owner.NodeID:
		alive = true
	case owner.Attached:
		alive = !n.awaitDetachment(ctx, owner)
	default:
		alive = !n.awaitFailure(ctx, owner.Boot)
	}
	if alive {
		return model.ErrConflict.Errorf("node %q is alive at %s", nameOrID, owner.Addr)
	}
	err := state.Removal{Boot: owner.Boot, Kind: model.NodeRemoved, Reason: "by force-leave"}.Submit(ctx, n.Proposer)
	if errors.Is(err, model.ErrConflict) && n.Store.Snapshot().Owner(owner.NodeID) == nil {
		return nil // it left or was reaped during the wait
	}
	return err
}

// awaitFailure waits until gossip stops calling a boot alive, and reports whether it
// did. An unanswered probe alone could be a fault in the leader's own network. It waits
// rather than refuses, because a script that has just stopped a machine is some seconds
// ahead of gossip.
func (n *Nodes) awaitFailure(ctx context.Context, boot model.Boot) bool {
	ctx, cancel := context.WithTimeout(ctx, failureTimeout)
	defer cancel()
	for {
		changed := n.Gossip.Changed()
		if !slices.ContainsFunc(n.Gossip.All(), func(m model.Member) bool { return m.Boot == boot && m.Status == model.MemberAlive }) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// awaitDetachment is awaitFailure for an attached client. It does not wait for as long
// as the servers would spare a client that is one of many to go missing.
func (n *Nodes) awaitDetachment(ctx context.Context, owner *model.Owner) bool {
	ctx, cancel := context.WithTimeout(ctx, failureTimeout)
	defer cancel()
	for n.Attached.Alive(owner.Boot) {
		n.Attached.Doubt(owner.Boot)
		if !pace.Sleep(ctx, lifecycle.TickInterval) {
			return false
		}
	}
	return true
}

// probe returns who answers: the zero Boot if nobody does.
func (n *Nodes) probe(ctx context.Context, probe lifecycle.Probe) model.Boot {
	ctx, cancel := context.WithTimeout(ctx, lifecycle.ProbeTimeout)
	defer cancel()
	if probe.Attached {
		if n.Attached.Probe(ctx, probe.For) {
			return probe.For
		}
		return model.Boot{}
	}
	answer, err := n.Gossip.Probe(ctx, probe.Addr)
	if err != nil {
		return model.Boot{}
	}
	return answer
}

func (n *Nodes) isPeer(m model.Member) bool {
	return n.Peers != nil && slices.ContainsFunc(n.Peers(), func(p model.Peer) bool {
		return p.NodeID == m.NodeID && p.DiskID == m.Server.DiskID
	})
}
