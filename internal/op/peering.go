package op

import (
	"maps"
	"slices"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// PeeringTokenRequest asks for a token with which another cluster can become the named peer.
type PeeringTokenRequest struct {
	Peer      string
	Meta      map[string]string
	Addresses []string // to be dialled in place of the servers' own
}

// MakePeeringToken creates a peering if need be, and returns a token that works once.
var MakePeeringToken = action(Action[PeeringTokenRequest, string]{
	Name:  "Peering.Token",
	Allow: requires[PeeringTokenRequest](acl.Peering, acl.Write),
})

// EstablishRequest makes the cluster that issued a token the named peer.
type EstablishRequest struct {
	Peer  string
	Meta  map[string]string
	Token string
}

// EstablishPeering presents a token to the peer, and stores the peering once that has accepted it.
var EstablishPeering = action(Action[EstablishRequest, None]{
	Name:  "Peering.Establish",
	Allow: requires[EstablishRequest](acl.Peering, acl.Write),
})

// DeletePeering deletes the named peering, if it exists.
var DeletePeering = write(Write[string, None]{
	Name:    "Peering.Delete",
	Allow:   requires[string](acl.Peering, acl.Write),
	Command: state.DeletePeering,
})

// PeeringDetail is a peering with the names of the services that cross it.
type PeeringDetail struct {
	Peering            *model.Peering
	Imported, Exported []string
}

// ReadPeerings reads the named peering, or every peering for an empty name.
var ReadPeerings = read(Read[string, []PeeringDetail]{
	Name:  "Peering.Read",
	Allow: needs[string](acl.Peering, acl.Read),
	Topics: func(s *state.Snapshot, name string) []state.Topic {
		topics := append(s.ExportTopics(), state.PeeringsTopic())
		for _, peering := range peeringsNamed(s, name) {
			topics = append(topics, state.ImportNamesTopic(peering.Name))
		}
		return topics
	},
	Run: func(s *state.Snapshot, name string) (details []PeeringDetail, _ error) {
		for _, peering := range peeringsNamed(s, name) {
			detail := PeeringDetail{Peering: peering}
			for _, service := range s.ImportedServices(peering.Name) {
				detail.Imported = append(detail.Imported, service.Name)
			}
			if peering.State != model.PeeringPending && !peering.State.Ended() {
				detail.Exported = s.ExportedTo(peering.Name)
			}
			details = append(details, detail)
		}
		return details, nil
	},
})

func peeringsNamed(s *state.Snapshot, name string) []*model.Peering {
	if name == "" {
		return s.Peerings()
	}
	if peering := s.Peering(name); peering != nil {
		return []*model.Peering{peering}
	}
	return nil
}

// PeerStreams returns what the leader knows of each peering's stream, by name.
var PeerStreams = action(Action[None, map[string]model.PeerStream]{
	Name:     "Peering.Streams",
	Allow:    requires[None](acl.Peering, acl.Read),
	ReadOnly: true,
})

// Export is a service with the peers that it is offered to.
type Export struct {
	Service string
	Peers   []string
}

// ListExports reads the exported services by name, with wildcards resolved.
var ListExports = read(Read[None, []Export]{
	Name:   "Peering.Exports",
	Allow:  needs[None](acl.Mesh, acl.Read),
	Topics: func(s *state.Snapshot, _ None) []state.Topic { return s.ExportTopics() },
	Run: func(s *state.Snapshot, _ None) (list []Export, _ error) {
		exports := s.Exports()
		for _, name := range slices.Sorted(maps.Keys(exports)) {
			list = append(list, Export{name, exports[name]})
		}
		return list, nil
	},
	Filter: func(rights *acl.Rights, all []Export) ([]Export, bool) {
		return visible(all, func(e Export) bool { return rights.Allows(acl.Service, e.Service, acl.Read) })
	},
})
