package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const publicStatus = "load balancers and start-up scripts ask without a token, and gossip shows the addresses anyway"

// StatusLeader replies with the leader's RPC address, or "" if there is none.
var StatusLeader = action(Action[None, string]{
	Name: "Status.Leader", Public: publicStatus, ReadOnly: true, AnyServer: true,
	NoRateLimit: true, Diagnostic: true,
})

// StatusPeers replies with the RPC addresses of the voters.
var StatusPeers = action(Action[None, []string]{
	Name: "Status.Peers", Public: publicStatus, ReadOnly: true, AnyServer: true,
	NoRateLimit: true, Diagnostic: true,
})

// RaftPeers lists the Raft configuration as any server has it, leader or not.
var RaftPeers = action(Action[None, []model.Peer]{
	Name: "Operator.RaftPeers", Allow: requires[None](acl.Operator, acl.Read), ReadOnly: true, AnyServer: true,
	NoRateLimit: true,
})

// SurveyServers has any server ask all the others how they are. It needs no leader.
var SurveyServers = action(Action[None, []model.ServerReport]{
	Name: "Operator.Servers", Allow: requires[None](acl.Operator, acl.Read), ReadOnly: true, AnyServer: true,
	NoRateLimit: true,
})

// PeerRequest names a Raft peer by its node ID or by its address.
type PeerRequest struct{ ID, Address string }

// RemovePeer takes a server out of the Raft configuration.
var RemovePeer = action(Action[PeerRequest, None]{
	Name: "Operator.RemovePeer", Allow: requiresRescue[PeerRequest],
	NoRateLimit: true,
})

// Recover plans, and unless it is a dry run carries out, the return of a lost quorum.
var Recover = action(Action[model.RecoveryRequest, model.RecoveryPlan]{
	Name: "Operator.Recover", Allow: requiresRescue[model.RecoveryRequest], AnyServer: true,
	NoRateLimit: true,
})

// TakeOver hands the agents of a lost cluster to this one, which it starts if the servers are waiting.
var TakeOver = action(Action[model.TakeOverRequest, model.Succession]{
	Name: "Operator.TakeOver", Allow: requiresRescue[model.TakeOverRequest], AnyServer: true, Repeatable: true,
	NoRateLimit: true,
})

// TransferLeader hands the lead to the voter with a node ID, or to any.
var TransferLeader = action(Action[string, None]{
	Name: "Operator.TransferLeader", Allow: requires[string](acl.Operator, acl.Write),
	NoRateLimit: true,
})

// AutopilotHealth replies with the view that only the leader has: never ask for it stale.
var AutopilotHealth = action(Action[None, model.ClusterHealth]{
	Name: "Operator.Health", Allow: requires[None](acl.Operator, acl.Read), ReadOnly: true,
	NoRateLimit: true,
})

// GetAutopilot reads the autopilot configuration.
var GetAutopilot = read(Read[None, *model.AutopilotSettings]{
	Name:        "Operator.Autopilot",
	Topic:       func(None) state.Topic { return state.AutopilotTopic() },
	Allow:       needs[None](acl.Operator, acl.Read),
	Run:         func(s *state.Snapshot, _ None) (*model.AutopilotSettings, error) { return s.Autopilot(), nil },
	NoRateLimit: true,
})

// SetAutopilot replaces it, and replies false if a check-and-set failed.
var SetAutopilot = write(Write[state.AutopilotChange, bool]{
	Name:  "Operator.SetAutopilot",
	Allow: requires[state.AutopilotChange](acl.Operator, acl.Write),
	Prepare: func(_ *state.Snapshot, change state.AutopilotChange) (state.AutopilotChange, error) {
		if change.Config.LastContactThreshold < 0 || change.Config.ServerStabilizationTime < 0 {
			return change, model.ErrInvalid.Errorf("LastContactThreshold and ServerStabilizationTime must not be negative")
		}
		return change, nil
	},
	Command:     state.SetAutopilot,
	NoRateLimit: true,
})

// Usage counts the catalog.
var Usage = read(Read[None, model.Usage]{
	Name:        "Operator.Usage",
	Topic:       func(None) state.Topic { return state.CatalogTopic() },
	Allow:       needs[None](acl.Operator, acl.Read),
	Run:         func(s *state.Snapshot, _ None) (model.Usage, error) { return s.CatalogUsage(), nil },
	NoRateLimit: true,
})
