package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

var (
	// checks are keyed by node key, service ID and check ID, so that reading an
	// instance skips the checks of its node's other services.
	checks = newTable[*model.Check]("checks")
	// checkServices maps a node key and check ID to a service ID, if there is one.
	checkServices = newTable[string]("checks.services")
	// ailingChecks is keyed by status, node key and check ID. Passing checks, which
	// are nearly all, are left out.
	ailingChecks = newTable[struct{}]("checks.ailing")
)

// AnyStatus stands for every status, where a read asks for one.
const AnyStatus model.Status = "any"

// NodeChecksTopic is the topic of the checks on the node with a name.
func NodeChecksTopic(name string) Topic { return Topic{"checks.node", fold(name)} }

// ServiceChecksTopic is the topic of the checks of a service's instances.
func ServiceChecksTopic(name string) Topic { return Topic{"checks.service", fold(name)} }

// StatusTopic is the topic of the checks with a status.
func StatusTopic(status model.Status) Topic { return Topic{"checks.status", string(status)} }

// StatusAndMetaTopic is StatusTopic with the meta of the checks' nodes.
func StatusAndMetaTopic(status model.Status) Topic { return Topic{"checks.meta", string(status)} }

// Check returns a check of the node with a key, or nil.
func (s *Snapshot) Check(nodeKey, id string) *model.Check {
	return checks.get(s, join(nodeKey, checkServices.get(s, join(nodeKey, id)), id))
}

// Checks returns the checks of the node with a key and of its services, by ID.
func (s *Snapshot) Checks(nodeKey string) []*model.Check {
	list := checks.values(s, join(nodeKey, ""))
	slices.SortFunc(list, func(a, b *model.Check) int { return strings.Compare(a.ID, b.ID) })
	return list
}

// checksOf returns the checks of one service, or with "" those of the node itself.
func (s *Snapshot) checksOf(nodeKey, serviceID string) []*model.Check {
	return checks.values(s, join(nodeKey, serviceID, ""))
}

func (s *Snapshot) checkEntry(node *model.Node, check *model.Check) model.CheckEntry {
	return model.NewCheckEntry(node.Name, s.Service(node.Key(), check.ServiceID), check)
}

// NodeChecks returns the checks on the node with a name, by ID.
func (s *Snapshot) NodeChecks(name string) []model.CheckEntry {
	node := s.NodeByName(name)
	if node == nil {
		return nil
	}
	var entries []model.CheckEntry
	for _, check := range s.Checks(node.Key()) {
		entries = append(entries, s.checkEntry(node, check))
	}
	return entries
}

// ServiceChecks returns the checks of a service's instances on nodes that have
// the meta, by node name and ID.
func (s *Snapshot) ServiceChecks(name string, nodeMeta map[string]string) []model.CheckEntry {
	var entries []model.CheckEntry
	for _, instance := range s.BareInstances(name) {
		if !instance.Node.HasMeta(nodeMeta) {
			continue
		}
		for _, check := range s.checksOf(instance.Node.Key(), instance.Service.ID) {
			entries = append(entries, model.NewCheckEntry(instance.Node.Name, instance.Service, check))
		}
	}
	slices.SortFunc(entries, compareCheckEntries)
	return entries
}

// ChecksWithStatus returns the checks with a status on nodes that have the meta,
// by node name and ID.
func (s *Snapshot) ChecksWithStatus(status model.Status, nodeMeta map[string]string) []model.CheckEntry {
	var entries []model.CheckEntry
	add := func(node *model.Node, check *model.Check) {
		if (status == AnyStatus || check.Status == status) && node.HasMeta(nodeMeta) {
			entries = append(entries, s.checkEntry(node, check))
		}
	}
	if status == AnyStatus || status == model.Passing {
		for _, node := range s.Nodes() {
			for _, check := range s.Checks(node.Key()) {
				add(node, check)
			}
		}
		return entries
	}
	for key := range ailingChecks.scan(s, join(string(status), "")) {
		parts := split(key)
		add(s.Node(parts[1]), s.Check(parts[1], parts[2]))
	}
	slices.SortFunc(entries, compareCheckEntries)
	return entries
}

func compareCheckEntries(a, b model.CheckEntry) int {
	return cmp.Or(model.CompareNodeNames(a.Node, b.Node), strings.Compare(a.Check.ID, b.Check.ID))
}

// putCheck adds or replaces a check, and if it is critical ends the sessions that
// depend on it. It fails with ErrNotFound if the node is missing, and with
// ErrInvalid if the service is.
func (tx *Mutation) putCheck(nodeKey string, check model.Check) error {
	node := tx.Node(nodeKey)
	if node == nil {
		return missingNode(nodeKey)
	}
	if check.ServiceID != "" && tx.Service(nodeKey, check.ServiceID) == nil {
		return model.ErrInvalid.Errorf("Missing service registration: check %q is for service %q, which node %q does not have",
			check.ID, check.ServiceID, node.Name)
	}
	if tx.isDrainCheck(nodeKey, check.ID) {
		// A copy of the drain's own check would outlast the drain.
		if hidden := hiddenChecks.get(tx.Snapshot, join(nodeKey, check.ID)); check.Type != model.CheckDrain && (hidden == nil || !hidden.Equal(&check)) {
			hiddenChecks.put(tx, join(nodeKey, check.ID), &check)
		}
		return nil
	}
	tx.storeCheck(node, check)
	return nil
}

func (tx *Mutation) storeCheck(node *model.Node, check model.Check) {
	nodeKey := node.Key()
	check.Indexes = tx.stamp(model.Indexes{})
	var previous model.Status
	if old := tx.Check(nodeKey, check.ID); old != nil {
		if old.Equal(&check) {
			return
		}
		check.Indexes, previous = tx.stamp(old.Indexes), old.Status
		tx.dropCheck(node, old)
	}
	checks.put(tx, join(nodeKey, check.ServiceID, check.ID), &check)
	if check.ServiceID != "" {
		checkServices.put(tx, join(nodeKey, check.ID), check.ServiceID)
	}
	if check.Status != model.Passing {
		ailingChecks.put(tx, join(string(check.Status), nodeKey, check.ID), struct{}{})
	}
	tx.touchCheck(node, &check)
	tx.reviseCheck(node, &check, previous, check.Status)
	if check.Status == model.Critical {
		tx.endSessionsOfCheck(nodeKey, check.ID)
	}
}

// deleteCheck removes a check, if it is there, and ends the sessions that depend on it.
func (tx *Mutation) deleteCheck(nodeKey, id string) {
	if tx.isDrainCheck(nodeKey, id) {
		hiddenChecks.delete(tx, join(nodeKey, id))
		return
	}
	tx.removeCheck(nodeKey, id)
}

// removeCheck is deleteCheck for a drain's check too, when its drain or its owner goes.
func (tx *Mutation) removeCheck(nodeKey, id string) {
	hiddenChecks.delete(tx, join(nodeKey, id))
	if check := tx.Check(nodeKey, id); check != nil {
		tx.reviseCheck(tx.Node(nodeKey), check, check.Status, model.CheckRemoved)
		tx.dropCheck(tx.Node(nodeKey), check)
		tx.endSessionsOfCheck(nodeKey, id)
	}
}

func (tx *Mutation) dropCheck(node *model.Node, check *model.Check) {
	key := node.Key()
	checks.delete(tx, join(key, check.ServiceID, check.ID))
	checkServices.delete(tx, join(key, check.ID))
	ailingChecks.delete(tx, join(string(check.Status), key, check.ID))
	tx.touchCheck(node, check)
}

// touchCheck touches every result that a check is part of.
func (tx *Mutation) touchCheck(node *model.Node, check *model.Check) {
	tx.touchNodeDetail(node)
	tx.touchCheckLists(node, check)
	if check.ServiceID != "" {
		tx.touchHealth(node, tx.Service(node.Key(), check.ServiceID))
		return
	}
	for _, service := range tx.Services(node.Key()) {
		tx.touchHealth(node, service)
	}
}

// touchCheckLists touches the results that hold a check as a model.CheckEntry.
func (tx *Mutation) touchCheckLists(node *model.Node, check *model.Check) {
	tx.touch(NodeChecksTopic(node.Name))
	for _, status := range []model.Status{AnyStatus, check.Status} {
		tx.touch(StatusTopic(status))
		tx.touch(StatusAndMetaTopic(status))
	}
	if check.ServiceID != "" {
		tx.touch(ServiceChecksTopic(tx.Service(node.Key(), check.ServiceID).Name))
	}
}

func (tx *Mutation) touchChecksByMeta(old, node *model.Node) {
	if maps.Equal(old.Meta, node.Meta) {
		return
	}
	for _, check := range tx.Checks(node.Key()) {
		tx.touch(StatusAndMetaTopic(AnyStatus))
		tx.touch(StatusAndMetaTopic(check.Status))
	}
}
