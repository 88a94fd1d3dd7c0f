package op

import (
	"cmp"
	"slices"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// allowNodePut needs write access to the node's name and to any that it has now.
func allowNodePut(rights *acl.Rights, s *state.Snapshot, node *model.Node) error {
	err := rights.Require(acl.Node, node.Name, acl.Write)
	for _, old := range []*model.Node{s.Node(node.ID), s.NodeByName(node.Name)} {
		if old != nil {
			err = cmp.Or(err, rights.Require(acl.Node, old.Name, acl.Write))
		}
	}
	return err
}

// AllowService returns model.ErrDenied unless the caller may register the service. A proxy
// is sent its destination's traffic, so it needs write access to that name too.
func AllowService(rights *acl.Rights, service *model.Service) error {
	err := rights.Require(acl.Service, service.Name, acl.Write)
	if destination := service.MeshName(); destination != "" {
		err = cmp.Or(err, rights.Require(acl.Service, destination, acl.Write))
	}
	return err
}

// A nodeGuard authorises a series of writes to one node's services and checks.
// Rules go by service name and writes by ID, so replacing a record also takes
// access to what it replaces.
type nodeGuard struct {
	rights *acl.Rights
	state  *state.Snapshot
	node   model.Node
	named  map[string]string // the names that earlier writes gave to service IDs
}

// newNodeGuard guards the node that a write to this one would end up on.
func newNodeGuard(rights *acl.Rights, s *state.Snapshot, node model.Node) *nodeGuard {
	if known := cmp.Or(s.NodeByName(node.Name), s.Node(node.ID)); known != nil {
		node = *known
	}
	return &nodeGuard{rights: rights, state: s, node: node, named: map[string]string{}}
}

func (g *nodeGuard) writeNode() error { return g.rights.Require(acl.Node, g.node.Name, acl.Write) }

// serviceName returns "" if there is no such service.
func (g *nodeGuard) serviceName(id string) string {
	if old := g.state.Service(g.node.Key(), id); old != nil {
		return cmp.Or(g.named[id], old.Name)
	}
	return g.named[id]
}

// writeUnder needs write access to the service with an ID, or to the node if there is none.
func (g *nodeGuard) writeUnder(serviceID string) error {
	if name := g.serviceName(serviceID); name != "" {
		return g.rights.Require(acl.Service, name, acl.Write)
	}
	return g.writeNode()
}

func (g *nodeGuard) putAll(services []*model.Service, checks []*model.Check) (err error) {
	if slices.Contains(services, nil) || slices.Contains(checks, nil) {
		return errNullRecord
	}
	for _, service := range services {
		err = cmp.Or(err, g.putService(service))
	}
	for _, check := range checks {
		err = cmp.Or(err, g.putCheck(check))
	}
	return err
}

func (g *nodeGuard) putService(service *model.Service) error {
	replaced := cmp.Or(g.serviceName(service.ID), service.Name)
	g.named[service.ID] = service.Name
	return cmp.Or(AllowService(g.rights, service), g.rights.Require(acl.Service, replaced, acl.Write))
}

func (g *nodeGuard) putCheck(check *model.Check) error {
	replaced := cmp.Or(g.state.Check(g.node.Key(), check.ID), check)
	return cmp.Or(g.writeUnder(check.ServiceID), g.writeUnder(replaced.ServiceID))
}

// mayReport lets whoever may delete a check also set its result, which is less powerful.
// An agent can then keep a service's health true after the service's token has expired.
func (g *nodeGuard) mayReport(check *model.Check) bool { return check != nil && g.writeNode() == nil }

// deleteService also allows whoever may delete the whole node.
func (g *nodeGuard) deleteService(id string) error {
	if g.writeNode() == nil {
		return nil
	}
	return g.writeUnder(id)
}

func (g *nodeGuard) deleteCheck(id string) error {
	if check := g.state.Check(g.node.Key(), id); check != nil {
		return g.deleteService(check.ServiceID)
	}
	return g.writeNode()
}
