package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// VirtualIPs reads the addresses at which transparent proxies reach the named service.
var VirtualIPs = read(Read[string, model.VirtualIPs]{
	Name:  "Catalog.VirtualIPs",
	Topic: state.VirtualIPsTopic,
	RunAs: func(s *state.Snapshot, rights *acl.Rights, name string) (model.VirtualIPs, bool, error) {
		if !rights.Allows(acl.Service, name, acl.Read) {
			return model.VirtualIPs{}, true, s.RequireMesh()
		}
		return s.VirtualIPs(name), false, s.RequireMesh()
	},
})

// AssignVirtualIPs replaces a service's manual virtual IPs. That can take an address from
// any other service, so it is an operator's write.
var AssignVirtualIPs = write(Write[model.ManualVirtualIPs, model.ManualVirtualIPsResult]{
	Name: "Catalog.AssignVirtualIPs",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, _ model.ManualVirtualIPs) error {
		return rights.Require(acl.Operator, "", acl.Write)
	},
	Prepare: func(_ *state.Snapshot, request model.ManualVirtualIPs) (model.ManualVirtualIPs, error) {
		return request.Normalized()
	},
	Command: state.AssignVirtualIPs,
})

// MeshServices reads the virtual IPs of every service in the mesh, by name.
var MeshServices = read(Read[None, []model.VirtualIPs]{
	Name:  "Catalog.MeshServices",
	Topic: func(None) state.Topic { return state.MeshNamesTopic() },
	Run:   func(s *state.Snapshot, _ None) ([]model.VirtualIPs, error) { return s.AllVirtualIPs(), s.RequireMesh() },
	Filter: func(rights *acl.Rights, all []model.VirtualIPs) ([]model.VirtualIPs, bool) {
		return visible(all, func(ips model.VirtualIPs) bool { return rights.Allows(acl.Service, ips.Service, acl.Read) })
	},
})

// MeshNames reads the name of every service in the mesh.
var MeshNames = read(Read[None, Names]{
	Name:  "Names.Mesh",
	Topic: func(None) state.Topic { return state.MeshNamesTopic() },
	Run: func(s *state.Snapshot, _ None) (names Names, _ error) {
		for _, ips := range s.AllVirtualIPs() {
			names.List = append(names.List, ips.Service)
		}
		return names, nil
	},
	Filter: visibleNames(acl.Service),
})
