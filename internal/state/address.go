package state

import (
	"net/netip"
	"slices"

	"muster/internal/model"
)

// addresses is keyed by IP address, node key and service ID, which is empty for
// the node itself. It serves reverse DNS.
var addresses = newTable[struct{}]("addresses")

// AddressTopic is the topic of what is at an IP address.
func AddressTopic(address string) Topic { return Topic{"address", canonicalIP(address)} }

// canonicalIP returns one spelling for each IP address, and "" for a host name.
func canonicalIP(address string) string {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return ""
	}
	return ip.Unmap().String()
}

// AddressHolders returns what is at an IP address, by node name.
func (s *Snapshot) AddressHolders(address string) model.AddressHolders {
	var holders model.AddressHolders
	for key := range addresses.scan(s, join(canonicalIP(address), "")) {
		parts := split(key)
		nodeKey, serviceID := parts[1], parts[2]
		if node := s.Node(nodeKey); serviceID == "" {
			holders.Nodes = append(holders.Nodes, node)
		} else {
			holders.Instances = append(holders.Instances, model.Instance{Node: node, Service: s.Service(nodeKey, serviceID)})
		}
	}
	slices.SortFunc(holders.Nodes, func(a, b *model.Node) int { return model.CompareNodeNames(a.Name, b.Name) })
	slices.SortFunc(holders.Instances, model.CompareInstances)
	return holders
}

// moveAddress records a change to a node or service that was at one address and
// is now at another, or at the same.
func (tx *Mutation) moveAddress(nodeKey, serviceID, from, to string) {
	if ip := canonicalIP(from); ip != "" {
		addresses.delete(tx, join(ip, nodeKey, serviceID))
	}
	if ip := canonicalIP(to); ip != "" {
		addresses.put(tx, join(ip, nodeKey, serviceID), struct{}{})
	}
	tx.touchAddress(from)
	tx.touchAddress(to)
}

func (tx *Mutation) touchAddress(address string) {
	switch ip := canonicalIP(address); {
	case ip == "":
	case addresses.holds(tx.Snapshot, join(ip, "")):
		tx.touch(AddressTopic(ip))
	default:
		tx.retire(AddressTopic(ip))
	}
}
