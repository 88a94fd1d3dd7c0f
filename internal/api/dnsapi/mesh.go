package dnsapi

import (
	"cmp"
	"errors"
	"net/netip"

	"muster/internal/model"
	"muster/internal/op"
)

func isMeshKind(kind string) bool {
	return kind == kindConnect || kind == kindIngress || kind == kindVirtual
}

// mesh answers for NAME.connect, NAME.ingress and NAME.virtual.
func (r *request) mesh(q question) (found answer, err error) {
	switch q.kind {
	case kindConnect:
		found, err = r.meshInstances(q, op.ConnectHealth)
	case kindIngress:
		found, err = r.meshInstances(q, op.IngressHealth)
	default:
		found, err = r.virtual(q)
	}
	if errors.Is(err, model.ErrUnsupported) { // servers that are not upgraded have no mesh
		err = model.ErrNotFound
	}
	return found, err
}

func (r *request) meshInstances(q question, read *op.Read[string, []model.Instance]) (answer, error) {
	all, err := r.readPool(read, op.MeshNames, q.datacenter, q.subject)
	if err != nil {
		return answer{}, err
	}
	return r.fromPool(q, all)
}

func (r *request) virtual(q question) (answer, error) {
	text, err := r.virtualIP(q)
	if err != nil {
		return answer{}, err
	}
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return answer{}, model.ErrNotFound
	}
	var found answer
	if q.wants(addressType(addr)) {
		found.add(addressRecord(q.name, addr, r.serviceTTL(q.subject)))
	}
	return found, nil
}

// virtualIP returns "" for a service that has none. Each datacenter gives out the same addresses, so
// another's would lead to the wrong service. In place of a datacenter, a name may have a peer.
func (r *request) virtualIP(q question) (string, error) {
	own := r.server.options.Datacenter
	switch {
	case q.datacenter == own && q.peer == "":
		result, err := readNamed(r, op.VirtualIPs, op.MeshNames, own, q.subject)
		return result.Value.Automatic, err
	case q.datacenter != own && q.peer != "":
		return "", nil
	}
	result, err := readImported(r, op.ImportedMeshService, own, op.PeerService{Peer: cmp.Or(q.peer, q.datacenter), Service: q.subject})
	return result.Value.VirtualIP, err
}
