package httpapi

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
	"muster/internal/view"
)

// importedRoutes answer in place of the catalog's routes when a request has ?peer.
var importedRoutes = map[string]handler{
	"GET /v1/health/service/":        importedHealth(op.PeerHealth),
	"GET /v1/health/connect/":        importedHealth(op.PeerConnectHealth),
	"GET /v1/health/checks/":         importedServiceChecks,
	"GET /v1/health/node/":           importedNodeChecks,
	"GET /v1/health/state/":          importedChecksInState,
	"GET /v1/catalog/service/":       importedRows(op.PeerHealth),
	"GET /v1/catalog/connect/":       importedRows(op.PeerConnectHealth),
	"GET /v1/catalog/services":       importedServiceNames,
	"GET /v1/catalog/nodes":          importedNodes,
	"GET /v1/catalog/node/":          importedNodeServices(true),
	"GET /v1/catalog/node-services/": importedNodeServices(false),
}

// peer returns the peer whose exports the request asks for, or "".
func (r *request) peer() string { return strings.ToLower(r.query.Get("peer")) }

func (r *request) serveImported() (any, error) {
	handle := importedRoutes[r.route.pattern]
	if handle == nil {
		return nil, model.ErrInvalid.Errorf("Invalid query parameter: peer is only for reads of the catalog and of health")
	}
	if err := model.ValidatePeerName(r.peer()); err != nil {
		return nil, err
	}
	r.query.Del("near") // local coordinates say nothing of a peer's nodes
	return handle(r)
}

// serveFromPeer is serveRead with the headers that say how current the imports are.
func serveFromPeer[Q any](r *request, read *op.Read[Q, model.Imported], q Q, render func(peerView) (any, error)) (any, error) {
	r.onResult = func(result view.Result[any]) { r.describePeer(result.Value.(model.Imported)) }
	return serveRead(r, read, q, func(imported model.Imported) (any, error) { return render(peerView{r.peer(), imported}) })
}

func (r *request) describePeer(imported model.Imported) {
	if imported.State == "" {
		return
	}
	var age time.Duration
	if !imported.Heard.IsZero() {
		age = max(time.Since(imported.Heard), 0)
	}
	r.w.Header().Set("X-Muster-Peer-State", string(imported.State))
	r.w.Header().Set("X-Muster-Peer-Age", strconv.Itoa(int(age.Seconds())))
}

// selectImported returns the wire shapes of the selected instances that pass keep, which may be nil.
func selectImported[W any](s selection[W], v peerView, keep func(model.Instance) bool, wire func(model.Instance) W) ([]W, error) {
	shown := []W{}
	for _, instance := range v.Instances {
		if s.admits(instance) && (keep == nil || keep(instance)) {
			shown = append(shown, wire(instance))
		}
	}
	return s.filter.Keep(shown)
}

// importedInstances serves one service's instances in a wire shape.
func importedInstances[W any](read *op.Read[op.PeerService, model.Imported], wire func(peerView, model.Instance) W) handler {
	return func(r *request) (any, error) {
		name, selected, err := subjectAndSelection[W](r, "service name")
		if err != nil {
			return nil, err
		}
		return serveFromPeer(r, read, op.PeerService{Peer: r.peer(), Service: name}, func(v peerView) (any, error) {
			return selectImported(selected, v, nil, func(i model.Instance) W { return wire(v, i) })
		})
	}
}

func importedHealth(read *op.Read[op.PeerService, model.Imported]) handler {
	return importedInstances(read, peerView.entry)
}

func importedRows(read *op.Read[op.PeerService, model.Imported]) handler {
	return importedInstances(read, peerView.row)
}

func importedServiceChecks(r *request) (any, error) {
	return importedInstances(op.PeerHealth, peerView.check)(r)
}

func importedNodeChecks(r *request) (any, error) {
	name, selected, err := subjectAndSelection[peerCheck](r, "node name")
	if err != nil {
		return nil, err
	}
	return serveFromPeer(r, op.PeerCatalog, r.peer(), func(v peerView) (any, error) {
		return selectImported(selected, v, onNode(name), v.check)
	})
}

func onNode(name string) func(model.Instance) bool {
	return func(i model.Instance) bool { return strings.EqualFold(i.Node.Name, name) }
}

func importedChecksInState(r *request) (any, error) {
	name, selected, err := subjectAndSelection[peerCheck](r, "check state")
	if err != nil {
		return nil, err
	}
	status := model.Status(name)
	if status != state.AnyStatus && status != "unknown" {
		if err := status.Validate(); err != nil {
			return nil, err
		}
	}
	return serveFromPeer(r, op.PeerCatalog, r.peer(), func(v peerView) (any, error) {
		return selectImported(selected, v, func(i model.Instance) bool { return status == state.AnyStatus || i.Status() == status }, v.check)
	})
}

func importedServiceNames(r *request) (any, error) {
	selected, err := selectionOf[peerRow](r)
	if err != nil {
		return nil, err
	}
	return serveFromPeer(r, op.PeerCatalog, r.peer(), func(v peerView) (any, error) {
		rows, err := selectImported(selected, v, nil, v.row)
		return model.TagsByService(convert(rows, func(row peerRow) model.ServiceRow { return row.ServiceRow })), err
	})
}

func importedNodes(r *request) (any, error) {
	selected, err := selectionOf[peerNode](r)
	if err != nil {
		return nil, err
	}
	return serveFromPeer(r, op.PeerCatalog, r.peer(), func(v peerView) (any, error) {
		nodes, err := selectImported(selected, v, nil, v.node)
		slices.SortStableFunc(nodes, func(a, b peerNode) int { return model.CompareNodeNames(a.Node, b.Node) })
		return slices.CompactFunc(nodes, func(a, b peerNode) bool { return strings.EqualFold(a.Node, b.Node) }), err
	})
}

// importedNodeServices serves a node with its services, as a map by ID or as a list.
func importedNodeServices(byID bool) handler {
	type nodeAndServices struct {
		Node     *peerNode
		Services any
	}
	return func(r *request) (any, error) {
		name, selected, err := subjectAndSelection[peerService](r, "node name")
		if err != nil {
			return nil, err
		}
		return serveFromPeer(r, op.PeerCatalog, r.peer(), func(v peerView) (any, error) {
			at := slices.IndexFunc(v.Instances, onNode(name))
			switch {
			case at < 0 && byID:
				return (*peerNode)(nil), nil // a 200 with null, as for a local node
			case at < 0:
				return nodeAndServices{}, nil
			}
			node := v.node(v.Instances[at])
			services, err := selectImported(selected, v, onNode(name), v.service)
			if !byID {
				return nodeAndServices{&node, services}, err
			}
			keyed := map[string]peerService{}
			for _, service := range services {
				keyed[service.ID] = service
			}
			return nodeAndServices{&node, keyed}, err
		})
	}
}
