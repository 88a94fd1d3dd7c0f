package server

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// ServeQueries adds the execution of prepared queries. They fail over among the
// datacenters that op.ListDatacenters names.
func (s *Server) ServeQueries() { Handle(s, op.ExecuteQuery, s.executeQuery) }

func (s *Server) executeQuery(ctx context.Context, call *Call, q op.QueryCall) (model.QueryResult, error) {
	if call.Have.AsOf > call.State.LastIndex() && !s.Log.Leading() {
		return model.QueryResult{}, errBehind
	}
	if call.Wait > 0 {
		if err := s.awaitQueryChange(ctx, call, q); err != nil {
			return model.QueryResult{}, err
		}
	}
	query, result, err := s.executeLocally(call, q)
	if err != nil {
		return result, err
	}
	search := &query.Service
	if len(result.Instances) == 0 {
		if err := s.failOver(ctx, search, rpc.Options{Token: cmp.Or(query.Token, call.Token), Mode: call.Mode}, &result); err != nil {
			return result, err
		}
	} else if origin := nearNode(call.State, cmp.Or(q.Near, search.Near), q); origin != "" {
		nodeOf := func(instance model.Instance) string { return instance.Node.Name }
		result.Instances, result.Sorted = model.SortNear(result.Instances, origin, nodeOf, call.State.Coordinate), true
	}
	if q.Limit > 0 {
		result.Instances = result.Instances[:min(q.Limit, len(result.Instances))]
	}
	return result, nil
}

// executeLocally returns the query that is meant, and its instances in this datacenter.
func (s *Server) executeLocally(call *Call, q op.QueryCall) (query *model.PreparedQuery, result model.QueryResult, err error) {
	if query, err = call.State.ResolveQuery(q.NameOrID); err != nil {
		return nil, result, err
	}
	rights := call.Rights
	if query.Token != "" {
		if rights, err = s.Rights(call.State, query.Token); err != nil {
			return nil, result, model.KindOf(err).Errorf("the token stored with the query: %w", err)
		}
		call.storedRights = rights
	}
	search := &query.Service
	result = model.QueryResult{Service: search.Service, DNS: query.DNS, Datacenter: s.Router.Datacenter(), Connect: search.Connect || q.Connect}
	var all []model.Instance
	if result.Connect {
		if all, result.Filtered, err = op.ConnectHealth.RunAs(call.State, rights, search.Service); err != nil {
			return nil, result, err
		}
	} else {
		all = call.State.Instances(search.Service)
	}
	result.Instances = admitted(search, all)
	if rights != acl.Unrestricted {
		var hidden bool
		result.Instances, hidden = healthRead(result.Connect).Filter(rights, result.Instances)
		result.Filtered = result.Filtered || hidden
	}
	return query, result, nil
}

// healthRead returns the read that has a query's instances.
func healthRead(connect bool) *op.Read[string, []model.Instance] {
	if connect {
		return op.ConnectHealth
	}
	return op.ServiceHealth
}

// admitted returns the instances that a query selects, shuffled. It reuses the list.
func admitted(search *model.ServiceQuery, all []model.Instance) []model.Instance {
	kept := slices.DeleteFunc(all, func(instance model.Instance) bool { return !search.Admits(instance) })
	rand.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
	return kept
}

// nearNode returns the node that a value of Near stands for, or "" for none.
func nearNode(s *state.Snapshot, near string, q op.QueryCall) string {
	switch near {
	case model.NearAgent:
		return q.Agent
	case model.NearIP:
		if nodes := s.AddressHolders(q.SourceIP).Nodes; len(nodes) > 0 {
			return nodes[0].Name
		}
		return ""
	}
	return near
}
