package claim

import (
	"context"
	"time"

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
	Views  *view.Cache
	Token  func() string // the agent's own
}

// Claim implements Servers.
func (c Cluster) Claim(ctx context.Context, claim model.Claim) (model.Verdict, error) {
	verdict, _, err := rpc.Call(ctx, c.Router, op.ClaimNode, rpc.Options{Token: c.Token()}, claim)
	return verdict, err
}

// Await implements Servers.
func (c Cluster) Await(ctx context.Context, boot model.Boot, last Holding) (Holding, error) {
	result, err := view.Get(ctx, c.Views, op.HoldsNode, view.Options{MinIndex: last.Version.Index, Wait: time.Minute}, boot)
	return Holding{Held: result.Value, Version: result.Version}, err
}
