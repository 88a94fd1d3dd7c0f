package httpapi

import (
	"math"
	"net/netip"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"POST /v1/query", byServers, createQuery},
	route{"GET /v1/query", byServers, listQueries},
	route{"GET /v1/query/", byServers, readQuery},
	route{"PUT /v1/query/", byServers, updateQuery},
	route{"DELETE /v1/query/", byServers, deleteQuery},
)

func (r *request) decodeQuery() (query model.PreparedQuery, _ error) {
	err := r.decode(&query)
	query.Session = strings.ToLower(query.Session)
	return query, err
}

func (r *request) queryID() (string, error) {
	id, err := r.subject("query ID")
	return strings.ToLower(id), err
}

func createQuery(r *request) (any, error) {
	query, err := r.decodeQuery()
	if err != nil {
		return nil, err
	}
	id, err := call(r, op.CreateQuery, query)
	return struct{ ID string }{id}, err
}

func updateQuery(r *request) (any, error) {
	query, err := r.decodeQuery()
	if err != nil {
		return nil, err
	}
	if query.ID, err = r.queryID(); err != nil {
		return nil, err
	}
	_, err = call(r, op.UpdateQuery, query)
	return nil, err
}

func deleteQuery(r *request) (any, error) {
	id, err := r.queryID()
	if err != nil {
		return nil, err
	}
	_, err = call(r, op.DeleteQuery, id)
	return nil, err
}

func listQueries(r *request) (any, error) { return serveRead(r, op.ListQueries, op.None{}, asList) }

// readQuery serves three endpoints, which differ only after a name that may hold slashes.
func readQuery(r *request) (any, error) {
	if name, ok := strings.CutSuffix(r.rest, "/execute"); ok {
		return executeQuery(r, name)
	}
	if name, ok := strings.CutSuffix(r.rest, "/explain"); ok {
		return serveRead(r, op.ExplainQuery, name, func(query *model.PreparedQuery) (any, error) {
			return struct{ Query *model.PreparedQuery }{query}, nil
		})
	}
	id, err := r.queryID()
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GetQuery, id, func(query *model.PreparedQuery) (any, error) {
		if query == nil {
			return nil, model.ErrQueryNotFound
		}
		return []*model.PreparedQuery{query}, nil
	})
}

type queryResult struct {
	Service    string
	Nodes      []serviceEntry
	DNS        model.QueryDNS
	Datacenter string
	Failovers  int
}

func executeQuery(r *request, nameOrID string) (any, error) {
	limit, err := r.number("limit")
	if err != nil {
		return nil, err
	}
	q := op.QueryCall{NameOrID: nameOrID, Limit: int(min(orZero(limit), math.MaxInt32)), Near: r.query.Get("near"), Connect: r.flag("connect")}
	if r.datacenter() == r.api.Datacenter {
		q.Agent, q.SourceIP = r.api.NodeName, r.sourceIP()
	}
	result, err := askCached(r, op.ExecuteQuery, q)
	if err != nil {
		return nil, err
	}
	found := result.Value
	if q.Connect && !found.Connect { // a server of release 0.1 ignores it
		return nil, model.ErrUnsupported.Errorf("?connect is not available until every server is upgraded")
	}
	if found.Peer != "" {
		return peerQueryResult(found), nil
	}
	return queryResult{
		Service: found.Service, DNS: found.DNS, Datacenter: found.Datacenter, Failovers: found.Failovers,
		Nodes: convert(found.Instances, func(i model.Instance) serviceEntry { return r.serviceEntry(found.Datacenter, i) }),
	}, nil
}

// sourceIP returns the caller's address, or "". It is used only to order results, so it is safe to
// trust a proxy's header.
func (r *request) sourceIP() string {
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-For"), ",")
	if addr, err := netip.ParseAddr(strings.TrimSpace(first)); err == nil {
		return addr.String()
	}
	if from, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		return from.Addr().String()
	}
	return ""
}
