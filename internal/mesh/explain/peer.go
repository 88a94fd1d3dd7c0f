package explain

import (
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// A path between peers is explained in two halves, since each cluster can read only its own: up to
// the peer's gateways on the caller's side, and from this cluster's gateways on the other.

func (w *walk) caller() intention.Source { return intention.Source{Name: w.Source, Peer: w.SourcePeer} }

// findPeer returns the mesh of a peer, or ends the walk if it has no mesh traffic.
func (w *walk) findPeer(name string) (model.PeerMesh, error) {
	meshes, err := w.world.PeerMeshes()
	if err != nil {
		return model.PeerMesh{}, err
	}
	at := slices.IndexFunc(meshes, func(mesh model.PeerMesh) bool { return mesh.Peer == name })
	switch {
	case at < 0:
		return model.PeerMesh{}, w.wrong(muster("peering", "list"), "There is no established peering named %s", name)
	case meshes[at].Conflict != "":
		return model.PeerMesh{}, w.wrong(muster("peering", "delete", "-name", name), "The peer %s has no mesh traffic, since %s", name, meshes[at].Conflict)
	}
	return meshes[at], nil
}

// lookAtPeer fills in a choice whose target is a peer's service.
func (w *walk) lookAtPeer(c *choice) (err error) {
	if c.imported, err = w.world.Imported(c.Peer, c.Service); err != nil {
		return err
	}
	if c.imported.Name != "" && c.imported.Status != model.Critical {
		c.usable = []model.Instance{c.imported.Behind(model.ServiceAddress{}, model.Indexes{})}
	}
	return nil
}

// checkImported says whether a peer offers a healthy service.
func (w *walk) checkImported(c *choice) error {
	if _, err := w.findPeer(c.Peer); err != nil {
		return err
	}
	switch {
	case c.imported.Name == "":
		return w.wrong(muster("peering", "read", "-name", c.Peer),
			"The peer %s exports no service %s that takes mesh traffic. There, it needs a sidecar and a place in exported-services", c.Peer, c.Service)
	case c.imported.Status == model.Critical:
		return w.wrong(w.askPeer(c), "%s has no healthy instance. Run this in that cluster, with its name for this one", c.name)
	}
	w.ok("%s has a healthy instance", c.name)
	return nil
}

// checkPeerGateways says whether the gateways on the way to a peer are there.
func (w *walk) checkPeerGateways(c *choice) error {
	if c.MeshGateway == model.MeshGatewayLocal {
		if err := w.checkGatewayOf(w.Datacenter, "The mesh gateway mode is local"); err != nil {
			return err
		}
	}
	mesh, err := w.findPeer(c.Peer)
	if err != nil {
		return err
	}
	if len(mesh.Gateways) == 0 {
		return w.wrong(startMeshGateway, "The peer %s has no mesh gateway. Start one in that cluster", c.Peer)
	}
	w.ok("The peer %s has a mesh gateway", c.Peer)
	return nil
}

// askPeer returns the command that explains the other half of the path.
func (w *walk) askPeer(c *choice) string {
	return muster("connect", "explain", "peer:PEER/"+w.Source, c.Service)
}

// checkExport takes the place of checkUpstream for a caller in a peer.
func (w *walk) checkExport() error {
	w.upstream.Protocol = entry.TCP // a mesh gateway ends no TLS
	if _, err := w.findPeer(w.SourcePeer); err != nil {
		return err
	}
	exports, err := w.world.Exports()
	if err != nil {
		return err
	}
	covers := func(service entry.ExportedService) bool {
		isCaller := func(consumer entry.ServiceConsumer) bool { return strings.EqualFold(consumer.Peer, w.SourcePeer) }
		return (service.Name == entry.Wildcard || strings.EqualFold(service.Name, w.Destination)) && slices.ContainsFunc(service.Consumers, isCaller)
	}
	if exports == nil {
		return w.wrong(muster("config", "write", "FILE"), "Nothing is exported. Write an exported-services entry that gives %s to %s", w.Destination, w.SourcePeer)
	}
	if !slices.ContainsFunc(exports.Services, covers) {
		return w.wrong(editEntry(entry.KindExportedServices, entry.DefaultName), "%s is not exported to the peer %s", w.Destination, w.SourcePeer)
	}
	w.ok("%s is exported to the peer %s", w.Destination, w.SourcePeer)
	return w.checkGatewayOf(w.Datacenter, "Calls from a peer need a mesh gateway")
}

// keepLocalTargets leaves out the targets that a peer's call cannot reach.
func (w *walk) keepLocalTargets(b *branch) error {
	b.targets = slices.DeleteFunc(b.targets, func(target *chain.Target) bool { return target.Datacenter != w.Datacenter })
	if len(b.targets) == 0 {
		return w.wrong(editEntry(entry.KindServiceResolver, w.Destination), "A peer reaches only this datacenter, and %s leads out of it", w.Destination)
	}
	return nil
}

// followToPeer is followChain for an upstream that names a peer, to which no entry here applies.
func (w *walk) followToPeer() {
	target := &chain.Target{Address: chain.Address{Service: w.Destination, Peer: w.DestinationPeer}, MeshGateway: w.upstream.MeshGateway}
	w.branches = []*branch{{targets: []*chain.Target{target}}}
	w.ok("Traffic goes to %s", w.name(target))
}
