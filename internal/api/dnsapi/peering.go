package dnsapi

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/view"
)

// maxPeerNameLabels is how many labels the name of a peer's service may have. Each costs a read.
const maxPeerNameLabels = 4

// imported answers for a name that ends in PEER.peer.
func (r *request) imported(q question) (found answer, err error) {
	switch q.kind {
	case kindService:
		found, err = r.importedService(q, op.PeerHealth)
		// What looks like the end of a tag may be the start of a service's name.
		for labels := 1; errors.Is(err, model.ErrNotFound) && q.tag != "" && !q.rfc2782 && labels < maxPeerNameLabels; labels++ {
			tag, label := cutLast(q.tag)
			q.tag, q.subject = tag, label+"."+q.subject
			found, err = r.importedService(q, op.PeerHealth)
		}
	case kindConnect:
		found, err = r.importedService(q, op.PeerConnectHealth)
	case kindNode:
		found, err = r.importedNode(q)
	default:
		err = model.ErrNotFound
	}
	if errors.Is(err, model.ErrUnsupported) { // servers that are not upgraded have no peers
		err = model.ErrNotFound
	}
	return found, err
}

func readImported[Q, R any](r *request, read *op.Read[Q, R], datacenter string, q Q) (view.Result[R], error) {
	if result, ok := held(r, read, datacenter, q); ok {
		return result, nil
	}
	ctx, done := r.waitFor(datacenter, nil)
	defer done()
	return lookUp(r, datacenter, func(opts view.Options) (view.Result[R], error) {
		opts.SkipEmpty = true
		return view.Get(ctx, r.server.options.Views, read, opts, q)
	})
}

func (r *request) importedService(q question, read *op.Read[op.PeerService, model.Imported]) (answer, error) {
	result, err := readImported(r, read, q.datacenter, op.PeerService{Peer: q.peer, Service: q.subject})
	if err != nil {
		return answer{}, err
	}
	all, _ := view.Memo(result, "dns", func() (*pool, error) { return newPool(r.outsideZones(result.Value.Instances)), nil }) // it cannot fail
	if q.tag != "" && !all.tags().names[q.tag] || q.port != "" && !all.ports().names[q.port] {
		return answer{}, model.ErrNotFound
	}
	return r.fromPool(q, all)
}

func (r *request) importedNode(q question) (found answer, _ error) {
	result, err := readImported(r, op.PeerCatalog, q.datacenter, q.peer)
	if err != nil {
		return found, err
	}
	nodes, _ := view.Memo(result, "dns", func() (map[string]*model.Node, error) { // it cannot fail
		byName := map[string]*model.Node{}
		for _, instance := range result.Value.Instances {
			byName[strings.ToLower(instance.Node.Name)] = instance.Node
		}
		return byName, nil
	})
	node := nodes[q.subject]
	if node == nil || r.isInZone(node.Address) {
		return found, model.ErrNotFound
	}
	at, ttl := nodeEndpoint(node, false), seconds(r.NodeTTL)
	if at.host != "" && q.wantsHost() {
		return r.alias(q, at.host, ttl), nil
	}
	found.add(at.records(q.name, q.qtype, ttl)...)
	return found, nil
}

// outsideZones leaves out a peer's instances whose address is a name in this agent's domain.
// The peer means its own catalog by it, and here it would lead to a local service or node.
func (r *request) outsideZones(instances []model.Instance) []model.Instance {
	return slices.DeleteFunc(slices.Clone(instances), func(i model.Instance) bool {
		return r.isInZone(cmp.Or(i.Service.Address, i.Node.Address)) || r.isInZone(i.Service.TaggedAddresses["wan"].Address)
	})
}

func (r *request) isInZone(address string) bool {
	name := "." + strings.ToLower(strings.TrimSuffix(address, ".")) + "."
	return slices.ContainsFunc(r.zones, func(zone string) bool { return strings.HasSuffix(name, "."+zone) })
}
