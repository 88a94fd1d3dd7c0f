package state

var peeringAddresses = newTable[[]string]("peerings.addresses")

// PeeringAddressesTopic is the topic of PeeringAddresses.
func PeeringAddressesTopic() Topic { return Topic{"peering.addresses", ""} }

// PeeringAddresses returns where this datacenter's servers take peers' connections, in order.
// The leader keeps the list current while there is any peering.
func (s *Snapshot) PeeringAddresses() []string { return peeringAddresses.get(s, "") }

// SetPeeringAddresses replaces that list.
var SetPeeringAddresses = commandAt(2, "peering.addresses", func(tx *Mutation, addresses []string) (struct{}, error) {
	peeringAddresses.put(tx, "", addresses)
	tx.touch(PeeringAddressesTopic())
	return struct{}{}, nil
})
