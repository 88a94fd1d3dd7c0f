package state

import (
	"strings"

	"muster/internal/model"
)

// Services, checks and sessions hang off a node's key (model.Node.Key), so a
// rename moves none of them.
var (
	nodes     = newTable[*model.Node]("nodes")  // by node key
	nodeNames = newTable[string]("nodes.names") // folded name to node key
)

// fold is the form in which the names of nodes and services are compared.
func fold(name string) string { return strings.ToLower(name) }

// NodesTopic is the topic of the list of nodes.
func NodesTopic() Topic { return Topic{"nodes", ""} }

// NodeServicesTopic is the topic of the node with a name, and its services.
func NodeServicesTopic(name string) Topic { return Topic{"node", fold(name)} }

// NodeDetailTopic is the topic of the node with a key, its services and its checks.
func NodeDetailTopic(key string) Topic { return Topic{"node.key", key} }

// NamedNodeDetailTopic is NodeDetailTopic for whichever node has a name.
func NamedNodeDetailTopic(name string) Topic { return Topic{"node.name", fold(name)} }

// Node returns the node with a key, or nil.
func (s *Snapshot) Node(key string) *model.Node { return nodes.get(s, key) }

// NodeByName returns the node with a name, in any case, or nil.
func (s *Snapshot) NodeByName(name string) *model.Node { return s.Node(nodeNames.get(s, fold(name))) }

// Nodes returns every node, by name.
func (s *Snapshot) Nodes() []*model.Node {
	list := make([]*model.Node, 0, nodes.len(s))
	for _, key := range nodeNames.scan(s, "") {
		list = append(list, s.Node(key))
	}
	return list
}

// NodeDetail returns the node with a key and all that is registered on it.
func (s *Snapshot) NodeDetail(key string) model.NodeDetail {
	return model.NodeDetail{Node: s.Node(key), Services: s.Services(key), Checks: s.Checks(key)}
}

// NamedNodeDetail is NodeDetail for the node with a name.
func (s *Snapshot) NamedNodeDetail(name string) model.NodeDetail {
	return s.NodeDetail(nodeNames.get(s, fold(name)))
}

// putNodes adds, updates or renames nodes, each under its key. Names may change
// hands among them, as in a swap. It fails with ErrConflict if a name is left with
// two holders.
func (tx *Mutation) putNodes(list ...model.Node) error {
	for _, node := range list {
		if old := tx.Node(node.Key()); old != nil && old.Name != node.Name {
			tx.vacateName(old)
		}
	}
	for _, node := range list {
		if holder := tx.NodeByName(node.Name); holder != nil && holder.Key() != node.Key() {
			return model.ErrConflict.Errorf("node name %q is held by %s", node.Name, describeNode(holder))
		}
		tx.putNode(node)
	}
	return nil
}

func (tx *Mutation) putNode(node model.Node) {
	key := node.Key()
	old := tx.Node(key)
	if old == nil {
		old = &model.Node{}
	} else if old.Equal(&node) {
		return
	}
	node.Indexes = tx.stamp(old.Indexes)
	nodes.put(tx, key, &node)
	tx.moveAddress(key, "", old.Address, node.Address)
	tx.touch(NodesTopic())
	tx.touchNodeServices(&node)
	tx.listCoordinate(old, &node)
	for _, service := range tx.Services(key) {
		tx.listInstance(&node, service)
	}
	if old.Name != node.Name {
		nodeNames.put(tx, fold(node.Name), key)
		for _, check := range tx.Checks(key) {
			tx.touchCheckLists(&node, check)
		}
		tx.renameSessions(&node)
		tx.followName(&node)
	} else {
		tx.touchChecksByMeta(old, &node)
	}
}

// vacateName takes a node out of every result that goes by its name.
func (tx *Mutation) vacateName(node *model.Node) {
	key := node.Key()
	nodeNames.delete(tx, fold(node.Name))
	for _, service := range tx.Services(key) {
		tx.unlistInstance(node, service)
	}
	if checks.holds(tx.Snapshot, join(key, "")) {
		tx.touch(NodeChecksTopic(node.Name))
	}
	if nodeSessions.holds(tx.Snapshot, join(key, "")) {
		tx.touch(NodeSessionsTopic(node.Name))
	}
	tx.unlistCoordinate(node)
	tx.release(NodeChecksTopic(node.Name))
	tx.release(NodeSessionsTopic(node.Name))
	tx.retire(NodeServicesTopic(node.Name))
	tx.retire(NamedNodeDetailTopic(node.Name))
}

// deleteNode removes a node, if it is there, with all that it has.
func (tx *Mutation) deleteNode(key string) {
	detail := tx.NodeDetail(key)
	if detail.Node == nil {
		return
	}
	for _, id := range nodeSessions.values(tx.Snapshot, join(key, "")) {
		tx.endSession(id)
	}
	// Services go first, so that the node's own checks have no instances to update.
	for _, service := range detail.Services {
		tx.deleteService(key, service.ID)
	}
	for _, check := range detail.Checks {
		tx.removeCheck(key, check.ID)
	}
	tx.vacateName(detail.Node)
	tx.moveAddress(key, "", detail.Node.Address, "")
	tx.forgetOwner(key)
	coordinates.delete(tx, key)
	nodes.delete(tx, key)
	tx.touch(NodesTopic())
	tx.touch(CatalogTopic())
	tx.retire(NodeDetailTopic(key))
}

func (tx *Mutation) touchNodeServices(node *model.Node) {
	tx.touch(NodeServicesTopic(node.Name))
	tx.touchNodeDetail(node)
}

func (tx *Mutation) touchNodeDetail(node *model.Node) {
	tx.touch(CatalogTopic())
	tx.touch(NodeDetailTopic(node.Key()))
	tx.touch(NamedNodeDetailTopic(node.Name))
}

func describeNode(node *model.Node) string {
	if node.ID == "" {
		return "a node without an ID"
	}
	return "node " + node.ID
}

func missingNode(name string) error {
	return model.ErrNotFound.Errorf("Missing node registration: %q is not in the catalog", name)
}
