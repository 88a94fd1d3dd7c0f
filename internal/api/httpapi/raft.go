package httpapi

import (
	"github.com/hashicorp/consul/api"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(
	route{"GET /v1/status/leader", byServers, getLeader},
	route{"GET /v1/status/peers", byServers, getPeers},
	route{"GET /v1/operator/raft/configuration", byServers, getRaftConfiguration},
	route{"GET /v1/operator/raft/servers", byServers, surveyServers},
	route{"GET /v1/operator/raft/state-hash", byServers, hashState},
	route{"DELETE /v1/operator/raft/peer", byServers, removePeer},
	route{"POST /v1/operator/raft/transfer-leader", byServers, transferLeader},
)

// ask runs an operation for which the consistency modes mean nothing.
func ask[Q, R any](r *request, operation op.Typed[Q, R], q Q) (R, error) {
	reply, _, err := rpc.Call(r.Context(), r.api.Router, operation, rpc.Options{Datacenter: r.datacenter(), Token: r.token()}, q)
	return reply, err
}

func getLeader(r *request) (any, error) { return ask(r, op.StatusLeader, op.None{}) }

func getPeers(r *request) (any, error) {
	peers, err := ask(r, op.StatusPeers, op.None{})
	return list(peers), err
}

func getRaftConfiguration(r *request) (any, error) {
	body := api.RaftConfiguration{Servers: []*api.RaftServer{}}
	add := func(peer model.Peer, lastIndex uint64) {
		body.Servers = append(body.Servers, &api.RaftServer{
			ID: peer.NodeID, Node: peerName(peer), Address: peer.Address, Leader: peer.Leader, Voter: peer.Voter,
			ProtocolVersion: "3", LastIndex: lastIndex,
		})
	}
	if r.flag("stale") {
		peers, err := ask(r, op.RaftPeers, op.None{})
		for _, peer := range peers {
			add(peer, 0)
		}
		return body, err
	}
	health, err := ask(r, op.AutopilotHealth, op.None{})
	for _, server := range health.Servers {
		add(server.Peer, server.Log.Index)
	}
	return body, err
}

func peerName(peer model.Peer) string {
	if peer.Name == "" {
		return "(unknown)"
	}
	return peer.Name
}

func surveyServers(r *request) (any, error) {
	reports, err := ask(r, op.SurveyServers, op.None{})
	return list(reports), err
}

func hashState(r *request) (any, error) { return ask(r, op.HashState, op.None{}) }

func removePeer(r *request) (any, error) {
	peer := op.PeerRequest{ID: r.query.Get("id"), Address: r.query.Get("address")}
	if (peer.ID == "") == (peer.Address == "") {
		return nil, model.ErrInvalid.Errorf("Must specify exactly one of ?id with the server's ID, or ?address with its IP:port")
	}
	_, err := ask(r, op.RemovePeer, peer)
	return nil, err
}

func transferLeader(r *request) (any, error) {
	_, err := ask(r, op.TransferLeader, r.query.Get("id"))
	return api.TransferLeaderResponse{Success: true}, err
}
