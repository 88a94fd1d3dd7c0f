package op

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ChangeDrain needs the right that the same maintenance needs at the node's agent.
var ChangeDrain = write(Write[state.DrainChange, bool]{
	Name: "Drain.Change",
	Allow: func(rights *acl.Rights, s *state.Snapshot, c state.DrainChange) error {
		target, _, err := s.DrainTarget(c)
		node := cmp.Or(target.Node, c.Node)
		switch {
		case c.ServiceID == "":
			return rights.Require(acl.Node, node, acl.Write)
		case err != nil: // only to someone who could have looked
			return cmp.Or(rights.Require(acl.Node, node, acl.Read), rights.RequireAll(acl.Service, "", acl.Read), err)
		}
		return rights.Require(acl.Service, target.ServiceName, acl.Write)
	},
	Prepare: func(s *state.Snapshot, c state.DrainChange) (state.DrainChange, error) {
		if len(c.Reason) > model.MaxDrainReason {
			return c, model.ErrTooLarge.Errorf("the reason has %d bytes, and the limit is %d", len(c.Reason), model.MaxDrainReason)
		}
		target, _, err := s.DrainTarget(c)
		if err == nil && c.For != 0 {
			err = model.ValidateTTL(c.For)
		}
		c.Node = cmp.Or(target.NodeID, target.Node) // the node that was authorised, even if names change hands
		return c, err
	},
	Command: state.ChangeDrain,
})

// ListDrains reads every drain.
var ListDrains = action(Action[None, []model.Drain]{
	Name: "Drain.List", ReadOnly: true,
	Filter: func(rights *acl.Rights, drains []model.Drain) ([]model.Drain, bool) {
		drains, filtered := visible(drains, func(d model.Drain) bool {
			return MayReadHealthChange(rights, model.HealthChange{Node: d.Node, ServiceName: d.ServiceName})
		})
		for i, d := range drains {
			if !rights.Allows(acl.Node, d.Node, acl.Write) {
				drains[i].Author.AccessorID = ""
			}
		}
		return drains, filtered
	},
})
