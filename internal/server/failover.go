package server

import (
	"cmp"
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

const (
	// failoverHeadStart is how long a datacenter may stay silent before the next is
	// asked as well. Gossip takes far longer to declare a distant server dead.
	failoverHeadStart = time.Second
	// failoverTimeout bounds the wait for one datacenter, within the five seconds
	// that resolvers wait.
	failoverTimeout = 3 * time.Second
)

// failOver puts in result the instances of the first other datacenter or peer that has any.
func (s *Server) failOver(ctx context.Context, search *model.ServiceQuery, opts rpc.Options, result *model.QueryResult) error {
	if !search.Failover.Enabled() {
		return nil
	}
	known, _, err := rpc.Call(ctx, s.Router, op.ListDatacenters, rpc.Options{}, op.None{})
	if err != nil {
		return err
	}
	order := search.Failover.Order(s.Router.Datacenter(), known)
	connect := result.Connect
	found, asked := firstWithInstances(ctx, order, func(ctx context.Context, target model.QueryTarget) []model.Instance {
		all, err := s.instancesAt(ctx, target, search.Service, connect, opts)
		if err != nil {
			s.Logger.Debug("a prepared query skips a target", "service", search.Service, "datacenter", target.Datacenter, "peer", target.Peer, "error", err)
		}
		return admitted(search, all)
	})
	if result.Failovers = asked; len(found.instances) > 0 {
		result.Datacenter, result.Peer = cmp.Or(found.target.Datacenter, result.Datacenter), found.target.Peer
		result.Instances = found.instances
	}
	return nil
}

func (s *Server) instancesAt(ctx context.Context, target model.QueryTarget, service string, connect bool, opts rpc.Options) ([]model.Instance, error) {
	opts.Datacenter = target.Datacenter
	if target.Peer == "" {
		all, _, err := rpc.Call(ctx, s.Router, healthRead(connect), opts, service)
		return all, err
	}
	read := op.PeerHealth
	if connect {
		read = op.PeerConnectHealth
	}
	imported, _, err := rpc.Call(ctx, s.Router, read, opts, op.PeerService{Peer: target.Peer, Service: service})
	// An agent of release 0.1 would give the name of a local node for an instance without an address.
	for _, instance := range imported.Instances {
		instance.Service.Address = cmp.Or(instance.Service.Address, instance.Node.Address)
	}
	return imported.Instances, err
}

type remoteInstances[T any] struct {
	target    T
	instances []model.Instance
}

// firstWithInstances asks targets in order, each when an earlier one has come
// back empty or has used its head start. It also returns how many it asked.
func firstWithInstances[T any](ctx context.Context, order []T, ask func(context.Context, T) []model.Instance) (_ remoteInstances[T], asked int) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := make(chan remoteInstances[T], len(order))
	for answered := 0; answered < len(order); {
		var impatient <-chan time.Time
		if asked < len(order) {
			go func(target T) {
				ctx, cancel := context.WithTimeout(ctx, failoverTimeout)
				defer cancel()
				replies <- remoteInstances[T]{target, ask(ctx, target)}
			}(order[asked])
			asked++
			impatient = time.After(failoverHeadStart)
		}
		select {
		case reply := <-replies:
			if answered++; len(reply.instances) > 0 {
				return reply, asked
			}
		case <-impatient:
		}
	}
	return remoteInstances[T]{}, asked
}
