package local

import (
	"context"
	"math/rand/v2"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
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

// watchWait is the least that a server holds a watch, after which a new token applies.
const watchWait = time.Minute

// Read implements Catalog.
func (s Servers) Read(ctx context.Context, token string) (model.NodeDetail, error) {
	detail, _, err := rpc.Call(ctx, s.Router, op.NodeDetail, rpc.Options{Token: token}, op.NodeRef{ID: s.Boot.NodeID})
	return detail, err
}

// Watch implements Catalog. It does without a view, whose subscription would fetch
// the whole node after every write, however seldom the caller looks.
func (s Servers) Watch(ctx context.Context, token func() string, name string, have rpc.Version) (model.NodeDetail, rpc.Version, error) {
	node := op.NodeRef{Name: name}
	if name == "" {
		node.ID = s.Boot.NodeID
	}
	for {
		reply, err := s.Router.Do(ctx, op.NodeDetail.Info(), rpc.Request{
			Token: token(), Mode: rpc.Stale, Have: have, Wait: watchWait + rand.N(watchWait), Body: node,
		})
		if err != nil {
			return model.NodeDetail{}, rpc.Version{}, err
		}
		if !reply.Unchanged {
			detail, err := op.Decode[model.NodeDetail](reply.Body)
			return detail, reply.Version, err
		}
	}
}

// Write implements Catalog.
func (s Servers) Write(ctx context.Context, token string, changes Changes) error {
	_, _, err := rpc.Call(ctx, s.Router, op.SyncNode, rpc.Options{Token: token}, state.NodeSync{
		Boot: s.Boot, Services: changes.Services, Checks: changes.Checks,
		RemoveServices: changes.RemoveServices, RemoveChecks: changes.RemoveChecks,
	})
	return err
}
