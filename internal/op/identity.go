package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ClaimNode asks for a node's ID and name. The leader also requires the node's
// secret or node:write on its present name, before it renames or moves one.
var ClaimNode = action(Action[model.Claim, model.Verdict]{
	Name: "Node.Claim",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, claim model.Claim) error {
		return rights.Require(acl.Node, claim.Node.Name, acl.Write)
	},
	Repeatable: true,
})

// HoldsNode reads whether a boot is the owner of its node.
var HoldsNode = read(Read[model.Boot, bool]{
	Name:   "Node.Holds",
	Public: "an agent without a token must learn when to sync, and the reply only confirms a random ID that the caller has",
	Topic:  func(boot model.Boot) state.Topic { return state.OwnerTopic(boot.NodeID) },
	Run:    func(s *state.Snapshot, boot model.Boot) (bool, error) { return s.Holds(boot), nil },
})

// ForgetRequest names a node by its name or ID.
type ForgetRequest struct{ Node string }

// ForgetNode is the catalog's part of force-leave. It fails with
// model.ErrNotFound if no agent has the node, and model.ErrConflict if it is alive.
var ForgetNode = action(Action[ForgetRequest, None]{
	Name:       "Node.Forget",
	Allow:      requiresRescue[ForgetRequest],
	Repeatable: true,
})
