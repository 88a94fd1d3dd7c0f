package consul

import (
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

// A catalog gathers nodes, services and checks, which come in any order and may
// come more than once.
type catalog map[hostKey]*host

// hostKey keeps a peer's node apart from a local one with the same name.
type hostKey struct {
	name    string
	foreign bool
}

type host struct {
	node     *node
	services map[string]service
	checks   map[string]check
}

func (c catalog) host(name string, s scope) *host {
	key := hostKey{strings.ToLower(name), s.foreign()}
	if c[key] == nil {
		c[key] = &host{services: map[string]service{}, checks: map[string]check{}}
	}
	return c[key]
}

func (c catalog) putNode(n node) { c.host(n.Node, n.scope).node = &n }

func (c catalog) putService(nodeName string, s service) {
	if s.Kind == "" {
		s.Proxy = nil // an archive spells out an empty one for every service
	}
	c.host(nodeName, s.scope).services[s.ID] = s
}

func (c catalog) putCheck(k check) { c.host(k.Node, k.scope).checks[k.CheckID] = k }

func (d *Data) addCatalog(c catalog) {
	byName := func(a, b hostKey) int { return strings.Compare(a.name, b.name) }
	for _, key := range slices.SortedFunc(maps.Keys(c), byName) {
		switch h := c[key]; {
		case key.foreign:
			d.Omitted.Skip(foreignRecords, max(len(h.services), 1))
		case h.node != nil:
			d.addHost(h)
		}
	}
}

func (d *Data) addHost(h *host) {
	detail := &model.NodeDetail{Node: h.node.record()}
	kept := map[string]bool{"": true} // service IDs, and none for the node's own checks
	for _, id := range slices.Sorted(maps.Keys(h.services)) {
		switch record, err := h.services[id].record(); {
		case h.services[id].Service == model.ServerServiceName:
			// Agents and DNS must find Muster's servers under this name.
			d.skip(`instances of the "consul" service`)
			d.Servers = append(d.Servers, detail.Node.Name)
		case err != nil:
			d.Omitted.Refused = append(d.Omitted.Refused,
				model.Refusal{Kind: "services", Name: detail.Node.Name + "/" + id, Reason: err.Error()})
		default:
			detail.Services, kept[id] = append(detail.Services, record), true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(h.checks)) {
		if k := h.checks[id]; kept[k.ServiceID] {
			detail.Checks = append(detail.Checks, k.record())
		}
	}
	if h.node.mirrored() {
		d.Mirrored = append(d.Mirrored, detail)
		return
	}
	d.add(model.NodeImport(detail))
}
