package state

import (
	"context"
	"fmt"
	"time"

	"muster/internal/model"
)

// A NodeChange is a decision of the leader about an agent's node. Each says what
// the leader observed, and fails with model.ErrConflict if that no longer holds.
type NodeChange interface {
	Submit(context.Context, Proposer) error
}

// nodeCommand declares the command of a NodeChange.
func nodeCommand[A NodeChange](name string, apply func(*Mutation, A) error) Command[A, struct{}] {
	return command(name, func(tx *Mutation, arg A) (struct{}, error) { return struct{}{}, apply(tx, arg) })
}

func submit[A any](ctx context.Context, proposer Proposer, c Command[A, struct{}], arg A) error {
	_, err := c.Submit(ctx, proposer, arg)
	return err
}

// Seen is a node as it was when a decision was made.
type Seen struct {
	Key    string
	Name   string // empty if there was no such node
	BootID string // empty if it had no owner
}

// See returns the node with this key as it is now.
func (s *Snapshot) See(key string) Seen {
	seen := Seen{Key: key}
	if node := s.Node(key); node != nil {
		seen.Name = node.Name
	}
	if owner := s.Owner(key); owner != nil {
		seen.BootID = owner.BootID
	}
	return seen
}

func (tx *Mutation) checkSeen(seen Seen) error {
	if tx.See(seen.Key) != seen {
		return model.ErrConflict.Errorf("node %s changed after the leader looked at it", seen.Key)
	}
	return nil
}

// Grant gives agents their nodes. Claims that wait on each other, as in a swap
// of names, are granted together.
type Grant struct {
	Claims  []Granted
	Replace *Seen `cbor:",omitzero"` // the node that loses its name to the first claim
}

// Granted is one claim of a Grant.
type Granted struct {
	Node  model.Node
	Owner model.Owner
	Was   Seen
}

// Submit implements NodeChange.
func (g Grant) Submit(ctx context.Context, p Proposer) error { return submit(ctx, p, grantClaims, g) }

var grantClaims = nodeCommand("node.grant", func(tx *Mutation, grant Grant) error {
	if grant.Replace != nil {
		if err := tx.checkSeen(*grant.Replace); err != nil {
			return err
		}
		heir := grant.Claims[0].Owner
		tx.removeNode(grant.Replace.Key, model.NodeReplaced, fmt.Sprintf("node %s at %s took its name", heir.NodeID, heir.Addr))
	}
	var nodes []model.Node
	for _, claim := range grant.Claims {
		if err := tx.checkSeen(claim.Was); err != nil {
			return err
		}
		nodes = append(nodes, claim.Node)
	}
	if err := tx.putNodes(nodes...); err != nil {
		return err
	}
	for _, claim := range grant.Claims {
		if err := tx.install(claim); err != nil {
			return err
		}
	}
	return nil
})

// install makes a claim's boot the owner of its node, which is already stored.
func (tx *Mutation) install(claim Granted) error {
	old, owner := tx.Owner(claim.Node.ID), claim.Owner
	former := claim.Was.Name
	if former == "" && tx.Level() >= 2 {
		former = tx.lastName(owner.NodeID) // it may have left in order to be renamed
	}
	renamed := former != "" && former != claim.Node.Name
	switch {
	case old == nil && renamed && claim.Was.Name == "":
	case old == nil:
		tx.noteNode(owner.NodeID, model.NodeJoined, fmt.Sprintf("at %s", owner.Addr))
	default:
		owner.FailedAt = old.FailedAt
		if old.Addr != owner.Addr {
			tx.noteNode(owner.NodeID, model.NodeMoved, fmt.Sprintf("from %s to %s", old.Addr, owner.Addr))
		}
	}
	if renamed {
		tx.recordLoss(old, model.NodeEvent{
			Kind: model.NodeRenamed, NodeID: owner.NodeID, Node: claim.Node.Name, FormerName: former,
			Reason: fmt.Sprintf("from %s to %s", former, claim.Node.Name),
		})
	}
	tx.putOwner(owner)
	if old != nil && old.Boot == owner.Boot {
		return nil // gossip already says whether this boot is alive
	}
	return tx.setLiveness(Liveness{Boot: owner.Boot, Alive: true, Reason: "it started again"})
}

// Admission adds a node on the word of gossip alone, which may neither take a
// name or an ID nor prove ownership.
type Admission struct {
	Node  model.Node
	Owner model.Owner
}

// Submit implements NodeChange.
func (a Admission) Submit(ctx context.Context, p Proposer) error { return submit(ctx, p, admitNode, a) }

var admitNode = nodeCommand("node.admit", func(tx *Mutation, admit Admission) error {
	if !tx.Admits(admit.Node.ID, admit.Node.Name) {
		return model.ErrConflict.Errorf("the name %q or the ID %s is in use", admit.Node.Name, admit.Node.ID)
	}
	if err := tx.putNodes(admit.Node); err != nil {
		return err
	}
	return tx.install(Granted{Node: admit.Node, Owner: admit.Owner})
})

// Admits reports whether gossip alone may add a node with this ID and name.
func (s *Snapshot) Admits(nodeID, name string) bool {
	return s.Node(nodeID) == nil && s.NodeByName(name) == nil && !s.NameReserved(name, nodeID)
}

// Restart records that a node's agent restarted with nothing changed, which
// needs no claim. An agent without a token keeps its node this way.
type Restart struct {
	Was      model.Boot
	BootID   string
	Attached bool `cbor:",omitzero" level:"2"`
}

// Submit implements NodeChange.
func (s Restart) Submit(ctx context.Context, p Proposer) error {
	return submit(ctx, p, succeedBoot, s)
}

var succeedBoot = nodeCommand("node.succeed", func(tx *Mutation, next Restart) error {
	if err := tx.checkBoot(next.Was); err != nil {
		return err
	}
	owner := *tx.Owner(next.Was.NodeID)
	owner.BootID, owner.Attached = next.BootID, next.Attached
	tx.putOwner(owner)
	return nil
})

// Liveness sets a node's serfHealth check.
type Liveness struct {
	Boot   model.Boot
	Alive  bool
	Reason string
}

// Submit implements NodeChange.
func (l Liveness) Submit(ctx context.Context, p Proposer) error {
	return submit(ctx, p, setLiveness, l)
}

var setLiveness = nodeCommand("node.liveness", (*Mutation).setLiveness)

func (tx *Mutation) setLiveness(set Liveness) error {
	if err := tx.checkBoot(set.Boot); err != nil {
		return err
	}
	owner := *tx.Owner(set.Boot.NodeID)
	switch {
	case set.Alive && owner.Failed():
		owner.FailedAt = time.Time{}
		tx.noteNode(owner.NodeID, model.NodeReturned, set.Reason)
	case !set.Alive && !owner.Failed():
		owner.FailedAt = tx.now
		tx.noteNode(owner.NodeID, model.NodeFailed, set.Reason)
	}
	tx.putOwner(owner)
	return tx.putCheck(owner.NodeID, serfCheck(set.Alive))
}

// ShowsLiveness reports whether a Liveness for this owner would change nothing.
func (s *Snapshot) ShowsLiveness(owner *model.Owner, alive bool) bool {
	check := s.Check(owner.NodeID, model.SerfCheckID)
	return owner.Failed() != alive && check != nil && check.Status == serfCheck(alive).Status
}

// serfCheck has Consul's texts, which dashboards and alerts match.
func serfCheck(alive bool) model.Check {
	check := model.Check{ID: model.SerfCheckID, Name: "Serf Health Status", Status: model.Passing, Output: "Agent alive and reachable"}
	if !alive {
		check.Status, check.Output = model.Critical, "Agent not live or unreachable"
	}
	return check
}

// Removal deletes a node with its services and checks, unless another boot has
// taken it since the leader found this one gone.
type Removal struct {
	Boot   model.Boot
	Kind   model.NodeEventKind
	Reason string
}

// Submit implements NodeChange.
func (r Removal) Submit(ctx context.Context, p Proposer) error { return submit(ctx, p, removeNode, r) }

var removeNode = nodeCommand("node.remove", func(tx *Mutation, remove Removal) error {
	if err := tx.checkBoot(remove.Boot); err != nil {
		return err
	}
	tx.removeNode(remove.Boot.NodeID, remove.Kind, remove.Reason)
	return nil
})

func (tx *Mutation) removeNode(key string, kind model.NodeEventKind, reason string) {
	node := tx.Node(key)
	tx.recordLoss(tx.Owner(key), model.NodeEvent{Kind: kind, NodeID: node.ID, Node: node.Name, Reason: reason})
	tx.deleteNode(key)
}

func (tx *Mutation) noteNode(nodeID string, kind model.NodeEventKind, reason string) {
	tx.recordEvent(model.NodeEvent{Kind: kind, NodeID: nodeID, Node: tx.Node(nodeID).Name, Reason: reason})
}
