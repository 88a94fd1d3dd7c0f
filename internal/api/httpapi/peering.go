package httpapi

import (
	"context"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(
	route{"POST /v1/peering/token", byServers, makePeeringToken},
	route{"POST /v1/peering/establish", byServers, establishPeering},
	route{"GET /v1/peering/", byServers, readPeering},
	route{"DELETE /v1/peering/", byServers, deletePeering},
	route{"GET /v1/peerings", byServers, listPeerings},
	route{"GET /v1/exported-services", byServers, listExportedServices},
)

// checkPeerName also refuses the two names that the routes above would hide.
func checkPeerName(name string) error {
	if name == "token" || name == "establish" {
		return model.ErrInvalid.Errorf("Invalid peer name %q: /v1/peering/%[1]s is another route", name)
	}
	if name == "" {
		return model.ErrInvalid.Errorf("PeerName is required")
	}
	return nil
}

type peeringBody struct {
	PeerName  string
	Partition string
	Meta      map[string]string
}

func (b peeringBody) validateScope() error {
	if b.Partition != "" && b.Partition != "default" {
		return unsupported("admin partitions")
	}
	return nil
}

func makePeeringToken(r *request) (any, error) {
	var body struct {
		peeringBody
		ServerExternalAddresses []string
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if err := checkPeerName(body.PeerName); err != nil {
		return nil, err
	}
	token, err := call(r, op.MakePeeringToken, op.PeeringTokenRequest{Peer: body.PeerName, Meta: body.Meta, Addresses: body.ServerExternalAddresses})
	return struct{ PeeringToken string }{token}, err
}

func establishPeering(r *request) (any, error) {
	var body struct {
		peeringBody
		PeeringToken string
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if err := checkPeerName(body.PeerName); err != nil {
		return nil, err
	}
	return call(r, op.EstablishPeering, op.EstablishRequest{Peer: body.PeerName, Meta: body.Meta, Token: body.PeeringToken})
}

func deletePeering(r *request) (any, error) {
	name, err := r.subject("peer name")
	if err == nil {
		_, err = call(r, op.DeletePeering, name)
	}
	return nil, err
}

type peeringEntry struct {
	ID                  string
	Name                string
	DeletedAt           time.Time         `json:",omitzero"`
	Meta                map[string]string `json:",omitempty"`
	State               model.PeeringState
	Failure             string   `json:",omitempty"` // Muster's own
	PeerID              string   `json:",omitempty"`
	PeerCAPems          []string `json:",omitempty"`
	PeerServerName      string   `json:",omitempty"`
	PeerServerAddresses []string `json:",omitempty"`
	StreamStatus        streamStatus
	Remote              struct{ Partition, Datacenter string }
	model.Indexes
}

type streamStatus struct {
	ImportedServices, ExportedServices   []string
	LastHeartbeat, LastReceive, LastSend *time.Time
}

func wirePeering(detail op.PeeringDetail, stream model.PeerStream) peeringEntry {
	p := detail.Peering
	shown := peeringEntry{
		ID: p.ID, Name: p.Name, DeletedAt: p.DeletedAt, Meta: p.Meta, State: p.State, Failure: p.Failure, PeerID: p.PeerID,
		PeerCAPems: p.Remote.Roots, Indexes: p.Indexes,
		StreamStatus: streamStatus{
			ImportedServices: detail.Imported, ExportedServices: detail.Exported,
			LastHeartbeat: orNil(stream.LastHeartbeat), LastReceive: orNil(stream.LastReceive), LastSend: orNil(stream.LastSend),
		},
	}
	if p.Dials {
		shown.PeerServerName, shown.PeerServerAddresses = p.Remote.ServerName(), p.DialAddresses()
	}
	if p.Remote.Datacenter != "" {
		shown.Remote.Partition, shown.Remote.Datacenter = "default", p.Remote.Datacenter
	}
	return shown
}

// streamsTimeout keeps a missing leader from holding up a stale read.
const streamsTimeout = 2 * time.Second

// fetchPeerings adds the streams' times, which only the leader has, and which end no blocking query.
func fetchPeerings(r *request, name string) ([]peeringEntry, error) {
	result, err := fetch(r, op.ReadPeerings, name)
	if err != nil {
		return nil, err
	}
	var streams map[string]model.PeerStream
	if len(result.Value) > 0 && result.KnownLeader {
		ctx, cancel := context.WithTimeout(r.Context(), streamsTimeout)
		defer cancel()
		streams, _, _ = rpc.Call(ctx, r.api.Router, op.PeerStreams, rpc.Options{Datacenter: r.datacenter(), Token: r.token()}, op.None{})
	}
	return convert(result.Value, func(detail op.PeeringDetail) peeringEntry { return wirePeering(detail, streams[detail.Peering.Name]) }), nil
}

func readPeering(r *request) (any, error) {
	name, err := r.subject("peer name")
	if err != nil {
		return nil, err
	}
	found, err := fetchPeerings(r, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, model.ErrNotFound.Errorf("Peering not found for %q", name)
	}
	return found[0], nil
}

func listPeerings(r *request) (any, error) { return fetchPeerings(r, "") }

type exportedService struct {
	Service   string
	Consumers struct{ Peers []string }
}

func listExportedServices(r *request) (any, error) {
	return serveRead(r, op.ListExports, op.None{}, func(exports []op.Export) (any, error) {
		return convert(exports, func(export op.Export) (shown exportedService) {
			shown.Service, shown.Consumers.Peers = export.Service, export.Peers
			return shown
		}), nil
	})
}
