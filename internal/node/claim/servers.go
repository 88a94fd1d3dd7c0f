package claim

import (
	"context"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// Servers is what a Claimer needs of the cluster.
type Servers interface {
	Claim(context.Context, model.Claim) (model.Verdict, error)
	// Await returns whether boot holds its node, once that may differ from last.
	Await(ctx context.Context, boot model.Boot, last Holding) (Holding, error)
}

// Holding is whether a boot held its node at one version of the catalog.
type Holding struct {
	Held    bool
	Version rpc.Version
}

// restoredSince reports whether the state was restored or recovered after last was
// read. The catalog may then have lost what this agent wrote.
func (h Holding) restoredSince(last Holding) bool {
	return last != Holding{} && h.Version.History != last.Version.History
}

// Cluster reaches the servers over RPC.
type Cluster struct {
	Router *rpc.Router
	Token  func() string // the agent's own
}

// Claim implements Servers.
func (c Cluster) Claim(ctx context.Context, claim model.Claim) (model.Verdict, error) {
	verdict, _, err := rpc.Call(ctx, c.Router, op.ClaimNode, rpc.Options{Token: c.Token()}, claim)
	return verdict, err
}

// Await implements Servers.
func (c Cluster) Await(ctx context.Context, boot model.Boot, last Holding) (Holding, error) {
	follower := view.Follower[model.Boot, bool]{Router: c.Router, Read: op.HoldsNode, Request: boot}
	update, err := follower.Next(ctx, last.Version)
	return Holding{Held: update.Value, Version: update.Version}, err
}
