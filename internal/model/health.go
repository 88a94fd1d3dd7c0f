package model

import (
	"cmp"
	"slices"
	"strings"
)

// CheckEntry is a check with the names that place it.
type CheckEntry struct {
	Node        string
	ServiceName string   `cbor:",omitzero"`
	ServiceTags []string `cbor:",omitzero"`
	Check       *Check
}

// NewCheckEntry places a check. The service is nil for a check of the whole node.
func NewCheckEntry(node string, service *Service, check *Check) CheckEntry {
	if service == nil {
		return CheckEntry{Node: node, Check: check}
	}
	return CheckEntry{Node: node, ServiceName: service.Name, ServiceTags: service.Tags, Check: check}
}

// AddressHolders are the nodes, and the instances with an address of their own,
// that are at one IP address. The instances come without checks.
type AddressHolders struct {
	Nodes     []*Node
	Instances []Instance
}

type instanceName struct{ node, service, id string }

func (i Instance) name() instanceName { return instanceName{i.Node.Name, i.Service.Name, i.Service.ID} }

// CompareNodeNames orders nodes as every list does.
func CompareNodeNames(a, b string) int {
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}

// PatchInstances returns a new list: old with a delta applied. A delta holds the
// instances that were Removed, and then in list order those that are new or
// changed. One that went and came back is in both parts.
func PatchInstances(old, delta []Instance) []Instance {
	removed := map[instanceName]bool{}
	for len(delta) > 0 && delta[0].Removed {
		removed[delta[0].name()], delta = true, delta[1:]
	}
	merged := make([]Instance, 0, len(old)+len(delta))
	keep := func(instances []Instance) {
		for _, instance := range instances {
			if !removed[instance.name()] {
				merged = append(merged, instance)
			}
		}
	}
	for _, changed := range delta {
		at, found := slices.BinarySearchFunc(old, changed, CompareInstances)
		keep(old[:at])
		merged = append(merged, changed)
		old = old[at:]
		if found {
			old = old[1:]
		}
	}
	keep(old)
	return merged
}

// CompareInstances orders the instances of a service as every list does.
func CompareInstances(a, b Instance) int {
	return cmp.Or(CompareNodeNames(a.Node.Name, b.Node.Name), strings.Compare(a.Service.ID, b.Service.ID))
}
