package state

import (
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

var (
	services = newTable[*model.Service]("services") // by node key and service ID
	// serviceNames counts the instances with each name, and with each name and
	// tag, so that the list of services costs nothing per instance.
	serviceNames = newTable[int]("services.names")
)

// ServiceNamesTopic is the topic of the names of services and their tags.
func ServiceNamesTopic() Topic { return Topic{"services", ""} }

// Service returns a service of the node with a key, or nil.
func (s *Snapshot) Service(nodeKey, id string) *model.Service {
	return services.get(s, join(nodeKey, id))
}

// Services returns the services of the node with a key, by ID.
func (s *Snapshot) Services(nodeKey string) []*model.Service {
	return services.values(s, join(nodeKey, ""))
}

// ServiceNames returns each service's name with the sorted tags of all its instances.
func (s *Snapshot) ServiceNames() map[string][]string {
	names := map[string][]string{}
	for key := range serviceNames.scan(s, "") {
		if name, tag, tagged := strings.Cut(key, "\x00"); tagged {
			names[name] = append(names[name], tag)
		} else {
			names[name] = []string{}
		}
	}
	return names
}

// putService adds or replaces a service, which keeps its checks. It fails with
// ErrNotFound if the node is missing.
func (tx *Mutation) putService(nodeKey string, service model.Service) error {
	node := tx.Node(nodeKey)
	if node == nil {
		return missingNode(nodeKey)
	}
	tx.tagVirtualIP(&service)
	old := tx.Service(nodeKey, service.ID)
	if old == nil {
		old = &model.Service{}
	} else if old.Equal(&service) {
		return nil
	}

	// The entries of its checks repeat a service's name and tags.
	relabelled := old.Name != service.Name || !slices.Equal(old.Tags, service.Tags)
	if old.Name != "" && old.Name != service.Name {
		tx.touchServiceChecks(node, service.ID)
		tx.unlistInstance(node, old)
	} else if old.Kind != service.Kind || old.MeshName() != service.MeshName() {
		tx.unlistFromMesh(node, old)
	}
	service.Indexes = tx.stamp(old.Indexes)
	services.put(tx, join(nodeKey, service.ID), &service)
	tx.moveAddress(nodeKey, service.ID, old.Address, service.Address)
	tx.listInstance(node, &service)
	tx.touchNodeServices(node)
	if relabelled {
		tx.recountNames(old, &service)
		tx.touchServiceChecks(node, service.ID)
	}
	if old.Name == "" {
		tx.reviseCheck(node, registrationOf(service.ID), "", model.Passing)
	}
	tx.resumeDrain(nodeKey, &service)
	return nil
}

// deleteService removes a service, if it is there, with its checks.
func (tx *Mutation) deleteService(nodeKey, id string) {
	service := tx.Service(nodeKey, id)
	if service == nil {
		return
	}
	node, own := tx.Node(nodeKey), tx.checksOf(nodeKey, id)
	for _, check := range own {
		tx.removeCheck(nodeKey, check.ID)
	}
	if len(own) == 0 {
		tx.reviseCheck(node, registrationOf(id), model.Passing, model.CheckRemoved)
	}
	services.delete(tx, join(nodeKey, id))
	tx.moveAddress(nodeKey, id, service.Address, "")
	tx.unlistInstance(node, service)
	tx.recountNames(service, &model.Service{})
	tx.touchNodeServices(node)
}

func (tx *Mutation) touchServiceChecks(node *model.Node, serviceID string) {
	for _, check := range tx.checksOf(node.Key(), serviceID) {
		tx.touchCheckLists(node, check)
	}
}

// recountNames moves one instance in serviceNames. An empty service stands for none.
func (tx *Mutation) recountNames(from, to *model.Service) {
	changes := map[string]int{}
	count := func(service *model.Service, by int) {
		if service.Name != "" {
			changes[service.Name] += by
		}
		for _, tag := range service.Tags {
			changes[join(service.Name, tag)] += by
		}
	}
	count(from, -1)
	count(to, +1)
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		before := serviceNames.get(tx.Snapshot, key)
		after := before + changes[key]
		if after == 0 {
			serviceNames.delete(tx, key)
		} else {
			serviceNames.put(tx, key, after)
		}
		if before == 0 || after == 0 {
			tx.touch(ServiceNamesTopic())
		}
	}
}
