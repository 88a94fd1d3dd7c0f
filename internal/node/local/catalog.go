package local

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
	"muster/internal/view"
)

// Catalog is the servers' record of nodes, as an agent needs it.
type Catalog interface {
	// Read returns this agent's node as the leader has it.
	Read(ctx context.Context, token string) (model.NodeDetail, error)
	// Watch returns the node with a name, or this agent's if it is empty, once its
	// version is other than the one given. It may answer from a server that lags.
	Watch(ctx context.Context, token func() string, name string, have rpc.Version) (model.NodeDetail, rpc.Version, error)
	// Write makes all of the changes to this agent's node, or none.
	Write(ctx context.Context, token string, changes Changes) error
}

// Changes are registrations and removals on one node.
type Changes struct {
	Services       []*model.Service
	Checks         []*model.Check
	RemoveServices []string
	RemoveChecks   []string
}

// Servers is the Catalog of a real cluster.
type Servers struct {
	Router *rpc.Router
	Boot   model.Boot
}

// Read implements Catalog.
func (s Servers) Read(ctx context.Context, token string) (model.NodeDetail, error) {
	detail, _, err := rpc.Call(ctx, s.Router, op.NodeDetail, rpc.Options{Token: token}, op.NodeRef{ID: s.Boot.NodeID})
	return detail, err
}

// Watch implements Catalog.
func (s Servers) Watch(ctx context.Context, token func() string, name string, have rpc.Version) (model.NodeDetail, rpc.Version, error) {
	node := op.NodeRef{Name: name}
	if name == "" {
		node.ID = s.Boot.NodeID
	}
	follower := view.Follower[op.NodeRef, model.NodeDetail]{
		Router: s.Router, Read: op.NodeDetail, Request: node, Mode: rpc.Stale, Token: token,
	}
	update, err := follower.Next(ctx, have)
	return update.Value, update.Version, err
}

// Write implements Catalog.
func (s Servers) Write(ctx context.Context, token string, changes Changes) error {
	_, _, err := rpc.Call(ctx, s.Router, op.SyncNode, rpc.Options{Token: token}, state.NodeSync{
		Boot: s.Boot, Services: changes.Services, Checks: changes.Checks,
		RemoveServices: changes.RemoveServices, RemoveChecks: changes.RemoveChecks,
	})
	return err
}
