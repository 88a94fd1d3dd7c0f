package httpapi

import (
	"context"
	"encoding/binary"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/gossip"
	"muster/internal/model"
	"muster/internal/node/rexec"
	"muster/internal/op"
	"muster/internal/rpc"
)

var _ = register(
	route{"PUT /v1/event/fire/", byServers, fireEvent},
	route{"GET /v1/event/list", byHandler, listEvents},
)

type wireEvent struct {
	model.Event
	Version int // of Consul's event format, which has only ever been 1
}

func fireEvent(r *request) (any, error) {
	event := model.Event{
		ID: uuid.NewString(), Name: r.rest,
		NodeFilter: r.query.Get("node"), ServiceFilter: r.query.Get("service"), TagFilter: r.query.Get("tag"),
	}
	payload, err := r.readBody(gossip.MaxEventBytes)
	if err != nil {
		return nil, err
	}
	if len(payload) > 0 { // none shows as null
		event.Payload = payload
	}
	_, err = call(r, op.FireEvent, event)
	return wireEvent{event, 1}, err
}

// listEvents answers from this agent's memory. As in Consul the index is a digest
// of the newest event's ID, so a query blocks until it differs, not until it rises.
func listEvents(r *request) (any, error) {
	held, wait, err := r.blocking()
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(r.whileRightsHold(), wait)
	defer cancel()
	for {
		all, arrived := r.api.LAN.Events()
		events, filtered := visibleEvents(all, r.query.Get("name"), r.rights)
		if index := eventIndex(events); index != held || waiting.Err() != nil {
			r.describe(rpc.Meta{Version: rpc.Version{Index: index}, Filtered: filtered}, rpc.Stale)
			return events, nil
		}
		select {
		case <-arrived:
		case <-waiting.Done():
		}
		// The token may have lost its rights during the wait.
		if r.rights, err = r.api.Rights(r.Context(), r.token()); err != nil {
			return nil, err
		}
	}
}

func visibleEvents(all []model.Event, name string, rights *acl.Rights) (events []wireEvent, filtered bool) {
	for _, event := range all {
		switch {
		case event.Name == rexec.EventName: // as in Consul, it is not for watches
		case name != "" && event.Name != name:
		case rights.Allows(acl.Event, event.Name, acl.Read):
			events = append(events, wireEvent{event, 1})
		default:
			filtered = true
		}
	}
	return list(events), filtered
}

// eventIndex must agree with the official client's IDToIndex.
func eventIndex(events []wireEvent) uint64 {
	if len(events) == 0 {
		return 1
	}
	id, _ := uuid.Parse(events[len(events)-1].ID) // made by fireEvent
	return max(binary.BigEndian.Uint64(id[:8])^binary.BigEndian.Uint64(id[8:]), 1)
}
