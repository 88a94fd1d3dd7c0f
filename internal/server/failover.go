package server

import (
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

// failOver puts in result the instances of the first other datacenter that has any.
func (s *Server) failOver(ctx context.Context, search *model.ServiceQuery, opts rpc.Options, result *model.QueryResult) error {
	if !search.Failover.Enabled() {
		return nil
	}
	known, _, err := rpc.Call(ctx, s.Router, op.ListDatacenters, rpc.Options{}, op.None{})
	if err != nil {
		return err
	}
	read := healthRead(result.Connect)
	order := search.Failover.Order(s.Router.Datacenter(), known)
	found, asked := firstWithInstances(ctx, order, func(ctx context.Context, datacenter string) []model.Instance {
		there := rpc.Options{Datacenter: datacenter, Token: opts.Token, Mode: opts.Mode}
		all, _, err := rpc.Call(ctx, s.Router, read, there, search.Service)
		if err != nil {
			s.Logger.Debug("a prepared query skips a datacenter", "service", search.Service, "datacenter", datacenter, "error", err)
		}
		return admitted(search, all)
	})
	if result.Failovers = asked; len(found.instances) > 0 {
		result.Datacenter, result.Instances = found.datacenter, found.instances
	}
	return nil
}

type remoteInstances struct {
	datacenter string
	instances  []model.Instance
}

// firstWithInstances asks datacenters in order, each when an earlier one has come
// back empty or has used its head start. It also returns how many it asked.
func firstWithInstances(ctx context.Context, order []string, ask func(context.Context, string) []model.Instance) (_ remoteInstances, asked int) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := make(chan remoteInstances, len(order))
	for answered := 0; answered < len(order); {
		var impatient <-chan time.Time
		if asked < len(order) {
			go func(datacenter string) {
				ctx, cancel := context.WithTimeout(ctx, failoverTimeout)
				defer cancel()
				replies <- remoteInstances{datacenter, ask(ctx, datacenter)}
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
	return remoteInstances{}, asked
}
