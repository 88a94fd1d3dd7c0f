package model

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"strings"
	"time"
)

// Limits on what one peer may have stored here.
const (
	MaxImportedServices  = 10_000
	MaxImportedInstances = 50_000
	MaxImportedBytes     = 64 << 20
	MaxPeerInstanceBytes = 512 << 10
	MaxPeerServiceName   = 256
)

// A PeerUpdate is one step in keeping a peer's copy of the exports current.
type PeerUpdate struct {
	Cluster   *PeerCluster        `cbor:",omitzero"`
	Withdrawn []string            `cbor:",omitzero"` // services that are no longer exported
	Services  []PeerServiceUpdate `cbor:",omitzero"`
}

// PeerService is an exported service, apart from its instances.
type PeerService struct {
	Name   string
	Mesh   *MeshExport `cbor:",omitzero"` // nil if it takes no mesh traffic
	Digest uint64      // of the rest, as the exporter computed it
}

// A PeerServiceUpdate exports a service, and changes some of its instances.
type PeerServiceUpdate struct {
	PeerService
	Removed   []uint64       `cbor:",omitzero"` // by PeerInstance.Key
	Instances []PeerInstance `cbor:",omitzero"` // new or changed
}

// PeerInstance is all that a peer learns of an instance.
type PeerInstance struct {
	Node            string
	NodeAddress     string
	Service         string
	ID              string
	Tags            []string                  `cbor:",omitempty"`
	Address         string                    `cbor:",omitempty"`
	TaggedAddresses map[string]ServiceAddress `cbor:",omitempty"`
	Meta            map[string]string         `cbor:",omitempty"`
	Port            int
	Ports           []ServicePort `cbor:",omitempty"`
	Weights         Weights
	Status          Status // the worst of its checks and its node's
	Digest          uint64 // of the rest, as the exporter computed it
}

// ExportInstance returns what a peer may see of an instance, without its Digest.
func ExportInstance(i Instance) PeerInstance {
	s := i.Service
	tagged := maps.Clone(s.TaggedAddresses)
	delete(tagged, VirtualAddressTag) // the peer gives the same addresses to its own services
	return PeerInstance{
		Node: i.Node.Name, NodeAddress: i.Node.Address, Service: s.Name, ID: s.ID, Tags: s.Tags, Address: s.Address,
		TaggedAddresses: tagged, Meta: s.Meta, Port: s.Port, Ports: s.Ports, Weights: s.Weights, Status: i.Status(),
	}
}

// Key tells the instance from the others of its service.
func (p *PeerInstance) Key() uint64 {
	sum := sha256.Sum256([]byte(p.Node + "\x00" + p.Service + "\x00" + p.ID))
	return binary.BigEndian.Uint64(sum[:])
}

// overallCheck is Consul's name for the one check of an imported instance.
const overallCheck = "overall-check"

// Instance returns an imported instance in the catalog's form.
func (p *PeerInstance) Instance(indexes Indexes) Instance {
	return Instance{
		Node: &Node{Name: p.Node, Address: p.NodeAddress, Indexes: indexes},
		Service: &Service{
			ID: p.ID, Name: p.Service, Tags: p.Tags, Address: p.Address, TaggedAddresses: p.TaggedAddresses,
			Meta: p.Meta, Port: p.Port, Ports: p.Ports, Weights: p.Weights, Indexes: indexes,
		},
		Checks: []*Check{{ID: p.ID + ":" + overallCheck, Name: overallCheck, Status: p.Status, ServiceID: p.ID, Indexes: indexes}},
	}
}

// entryOverhead is about what one item of a list or map takes in memory, beside its text.
const entryOverhead = 32

// Size returns about how many bytes the instance takes. The limits count these.
func (p *PeerInstance) Size() int {
	size := recordOverhead + len(p.Node) + len(p.NodeAddress) + len(p.Service) + len(p.ID) + len(p.Address)
	for _, tag := range p.Tags {
		size += entryOverhead + len(tag)
	}
	for tag, address := range p.TaggedAddresses {
		size += entryOverhead + len(tag) + len(address.Address)
	}
	for key, value := range p.Meta {
		size += entryOverhead + len(key) + len(value)
	}
	for _, port := range p.Ports {
		size += entryOverhead + len(port.Name)
	}
	return size
}

// Size returns about how many bytes the service takes, without its instances.
func (s *PeerService) Size() int { return recordOverhead + len(s.Name) + s.Mesh.Size() }

// Validate returns ErrInvalid unless a peer may store the instance.
func (p *PeerInstance) Validate() error {
	if size := p.Size(); size > MaxPeerInstanceBytes {
		return ErrInvalid.Errorf("an instance of %d bytes is over the limit of %d", size, MaxPeerInstanceBytes)
	}
	if _, claimed := p.TaggedAddresses[VirtualAddressTag]; claimed {
		return ErrInvalid.Errorf("an exported instance cannot have the tagged address %s", VirtualAddressTag)
	}
	instance := p.Instance(Indexes{})
	if err := instance.Node.Validate(); err != nil {
		return err
	}
	if err := instance.Service.ValidateRecord(); err != nil {
		return err
	}
	return p.Status.Validate()
}

// Validate returns ErrInvalid unless a peer may store the service.
func (s *PeerService) Validate() error {
	if err := validateName("service name", s.Name, MaxPeerServiceName); err != nil {
		return err
	}
	return s.Mesh.Validate()
}

// Validate returns ErrInvalid unless every part of the update may be stored.
func (u *PeerUpdate) Validate() error {
	if u.Cluster != nil {
		if err := u.Cluster.Validate(); err != nil {
			return err
		}
	}
	if len(u.Withdrawn) > MaxImportedServices {
		return ErrInvalid.Errorf("an update withdraws more than %d services", MaxImportedServices)
	}
	for _, name := range u.Withdrawn {
		if err := validateName("service name", name, MaxPeerServiceName); err != nil {
			return err
		}
	}
	for _, service := range u.Services {
		if err := service.Validate(); err != nil {
			return err
		}
		name := strings.ToLower(service.Name) // as the catalog folds names, which EqualFold does not
		for _, instance := range service.Instances {
			if strings.ToLower(instance.Service) != name {
				return ErrInvalid.Errorf("service %q has an instance of %.80q", service.Name, instance.Service)
			}
			if err := instance.Validate(); err != nil {
				return ErrInvalid.Errorf("service %q: %w", service.Name, err)
			}
		}
	}
	return nil
}

// Imported is some of a peer's instances, with how current they are.
type Imported struct {
	State      PeeringState // empty if there is no such peering
	Heard      time.Time    // as in Peering
	Datacenter string       // the peer's own name for it
	Instances  []Instance   // of one service, by node name and ID; of all, by service first
	Mesh       *MeshExport  `cbor:",omitzero"` // only for one service
}
