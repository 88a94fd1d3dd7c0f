package state

import (
	"cmp"

	"muster/internal/model"
)

// Registration is a write to the catalog from outside any agent.
type Registration struct {
	Node           model.Node
	SkipNodeUpdate bool // a node that has the name already stays as it is
	Service        *model.Service
	Checks         []*model.Check
}

// Services returns the service as a list of one or none.
func (r Registration) Services() []*model.Service {
	if r.Service == nil {
		return nil
	}
	return []*model.Service{r.Service}
}

// ChangesNode reports whether a registration asks for more than the catalog
// already says of its node.
func (s *Snapshot) ChangesNode(r Registration) bool {
	holder := s.NodeByName(r.Node.Name)
	if holder == nil {
		return true
	}
	r.Node.ID = cmp.Or(r.Node.ID, holder.ID)
	return !r.SkipNodeUpdate && !holder.Equal(&r.Node)
}

// Register adds or updates a node, and with it a service and checks.
var Register = command("catalog.register", func(tx *Mutation, r Registration) (struct{}, error) {
	node, err := tx.registerNode(r.Node, r.SkipNodeUpdate)
	if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, tx.putAll(node.Key(), r.Services(), r.Checks)
})

// registerNode stores a node that no agent vouches for, and returns what the
// catalog then holds under its name. An agent's node is described by that agent
// alone: here it is never renamed, replaced or changed.
func (tx *Mutation) registerNode(node model.Node, skipUpdate bool) (*model.Node, error) {
	holder := tx.NodeByName(node.Name)
	if holder != nil && (skipUpdate || node.ID == "") {
		node.ID = holder.ID
	}
	old := tx.Node(node.Key())
	switch {
	case old != nil && old == holder && (skipUpdate || tx.Owner(old.Key()) != nil):
		return old, nil
	case old != nil && tx.Owner(old.Key()) != nil:
		return nil, model.ErrConflict.Errorf("node %s is the agent %q, and only its own node_name can rename it", old.ID, old.Name)
	case holder != nil && tx.Owner(holder.Key()) != nil:
		return nil, model.ErrConflict.Errorf("Node name %s is reserved by the agent of %s", holder.Name, describeNode(holder))
	}

	// An external node that is given a new ID hands over what it has.
	var inherited model.NodeDetail
	if old == nil && holder != nil {
		inherited = tx.NodeDetail(holder.Key())
		tx.deleteNode(holder.Key())
	}
	if err := tx.putNodes(node); err != nil {
		return nil, err
	}
	return tx.Node(node.Key()), tx.putAll(node.Key(), inherited.Services, inherited.Checks)
}

func (tx *Mutation) putAll(nodeKey string, services []*model.Service, checks []*model.Check) error {
	for _, service := range services {
		if err := tx.putService(nodeKey, *service); err != nil {
			return err
		}
	}
	for _, check := range checks {
		if err := tx.putCheck(nodeKey, *check); err != nil {
			return err
		}
	}
	return nil
}

// Deregistration names a service, or else a check, or else a whole node.
type Deregistration struct {
	Node      string
	ServiceID string
	CheckID   string
}

// Deregister removes something from the catalog, if it is there.
var Deregister = command("catalog.deregister", func(tx *Mutation, d Deregistration) (struct{}, error) {
	switch node := tx.NodeByName(d.Node); {
	case node == nil:
	case d.ServiceID != "":
		tx.deleteService(node.Key(), d.ServiceID)
	case d.CheckID != "":
		tx.deleteCheck(node.Key(), d.CheckID)
	default:
		tx.deleteNode(node.Key())
	}
	return struct{}{}, nil
})

// NodeSync is an agent's changes to the services and checks of its own node.
type NodeSync struct {
	Boot           model.Boot
	Services       []*model.Service
	Checks         []*model.Check
	RemoveServices []string
	RemoveChecks   []string
}

// SyncNode makes an agent's changes. It fails with ErrNotFound if the node is not
// in the catalog, and with ErrConflict if another boot owns it.
var SyncNode = command("catalog.sync", func(tx *Mutation, sync NodeSync) (struct{}, error) {
	key := sync.Boot.NodeID
	if tx.Node(key) == nil {
		return struct{}{}, missingNode(key)
	}
	if err := tx.checkBoot(sync.Boot); err != nil {
		return struct{}{}, err
	}
	// Removals come last, so a check that moves off a removed service keeps its sessions.
	if err := tx.putAll(key, sync.Services, sync.Checks); err != nil {
		return struct{}{}, err
	}
	for _, id := range sync.RemoveServices {
		tx.deleteService(key, id)
	}
	for _, id := range sync.RemoveChecks {
		tx.deleteCheck(key, id)
	}
	return struct{}{}, nil
})
