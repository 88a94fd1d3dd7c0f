package entry

import "cmp"

// ExportedServices says which peers may call which services.
type ExportedServices struct {
	Header
	Services []ExportedService `json:",omitempty"`
}

// ExportedService offers one service, or * for all.
type ExportedService struct {
	Name string
	Scope
	Consumers []ServiceConsumer `json:",omitempty"`
}

// ServiceConsumer names a peer.
type ServiceConsumer struct {
	Peer     string `json:",omitempty"`
	PeerName string `json:",omitempty"` // the older name of Peer, which is stored in its place
	Scope
}

var _ = register[ExportedServices](spec{kind: KindExportedServices, read: byMesh, write: byMesh, onlyName: DefaultName})

func (e *ExportedServices) normalize() {
	for _, service := range e.Services {
		for i, consumer := range service.Consumers {
			if consumer.Peer == "" {
				service.Consumers[i].Peer, service.Consumers[i].PeerName = consumer.PeerName, ""
			}
		}
	}
}

func (e *ExportedServices) validate() error {
	return each("Services", e.Services, func(s ExportedService) error {
		if len(s.Consumers) == 0 {
			return invalid("Consumers", "is required")
		}
		return cmp.Or(checkNameOrWildcard(s.Name), each("Consumers", s.Consumers, func(c ServiceConsumer) error {
			if c.PeerName != "" {
				return invalid("PeerName", "is the older name of Peer: give only one")
			}
			return checkServiceName("Peer", c.Peer)
		}))
	})
}

// References implements Entry.
func (e *ExportedServices) References() (keys []Key) {
	for _, service := range e.Services {
		keys = append(keys, ServiceKey(service.Name))
	}
	return keys
}
