package httpapi

import "muster/internal/model"

// A peer's records have the catalog's shapes, and the peer's name.

type peerNode struct {
	catalogNode
	PeerName string
}

type peerService struct {
	agentService
	PeerName string
}

type peerCheck struct {
	healthCheck
	PeerName string
}

type peerRow struct {
	model.ServiceRow
	PeerName string
}

type peerEntry struct {
	Node    peerNode
	Service peerService
	Checks  []peerCheck
}

// A peerView shows one peer's instances.
type peerView struct {
	peer string
	model.Imported
}

func (v peerView) node(i model.Instance) peerNode {
	return peerNode{wireNode(v.Datacenter, i.Node), v.peer}
}

func (v peerView) service(i model.Instance) peerService {
	return peerService{wireService(i.Service), v.peer}
}

// check shows an imported instance's only check.
func (v peerView) check(i model.Instance) peerCheck {
	return peerCheck{wireCheck(i.Node.Name, i.Service, i.Checks[0]), v.peer}
}

func (v peerView) row(i model.Instance) peerRow {
	return peerRow{model.NewServiceRow(v.Datacenter, i), v.peer}
}

func (v peerView) entry(i model.Instance) peerEntry {
	return peerEntry{v.node(i), v.service(i), []peerCheck{v.check(i)}}
}

// peerQueryResult shows a prepared query that has failed over to a peer. As in Consul, it names no datacenter.
func peerQueryResult(found model.QueryResult) any {
	return struct {
		queryResult
		PeerName string
		Nodes    []peerEntry
	}{
		queryResult{Service: found.Service, DNS: found.DNS, Failovers: found.Failovers},
		found.Peer, convert(found.Instances, peerView{peer: found.Peer}.entry),
	}
}
