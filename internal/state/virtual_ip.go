package state

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"muster/internal/model"
)

var (
	virtualIPs       = newTable[model.VirtualIPs]("virtual-ips") // by folded service name
	virtualIPHolders = newTable[string]("virtual-ips.holders")   // address to folded service name
	// lastVirtualIP holds one number. Addresses are given out in turn, so that one which
	// an application has cached does not come to mean another service.
	lastVirtualIP = newTable[uint32]("virtual-ips.last")
	// idleVirtualIPs are those whose service may have left the mesh. They stay until
	// their tombstone is collected, so a service that is redeployed keeps its address.
	idleVirtualIPs = newTombstones("virtual-ips.idle")
)

const (
	firstVirtualIP = 240<<24 + 1 // 240.0.0.1
	finalVirtualIP = 1<<32 - 2   // 255.255.255.254
)

// VirtualIPsTopic is the topic of a service's virtual IPs.
func VirtualIPsTopic(name string) Topic { return Topic{"virtual-ips", fold(name)} }

// VirtualIPs returns a service's virtual IPs, which are empty if it is not in the mesh.
func (s *Snapshot) VirtualIPs(name string) model.VirtualIPs { return virtualIPs.get(s, fold(name)) }

// AllVirtualIPs returns those of every service in the mesh, by name.
func (s *Snapshot) AllVirtualIPs() []model.VirtualIPs { return virtualIPs.values(s, "") }

// claimVirtualIP returns a service's automatic address, and gives it one if it has none.
func (tx *Mutation) claimVirtualIP(name string) string {
	if held := tx.VirtualIPs(name); held.Automatic != "" {
		return held.Automatic
	}
	address := tx.nextVirtualIP(fold(name))
	tx.putVirtualIPs(model.VirtualIPs{Service: name, Automatic: address})
	return address
}

// nextVirtualIP gives the next free address to a holder: a folded name, or a peer's service.
func (tx *Mutation) nextVirtualIP(holder string) string {
	number := lastVirtualIP.get(tx.Snapshot, "")
	var address string
	for address == "" || virtualIPHolders.get(tx.Snapshot, address) != "" {
		if number++; number < firstVirtualIP || number > finalVirtualIP {
			number = firstVirtualIP
		}
		address = netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, number))).String()
	}
	lastVirtualIP.put(tx, "", number)
	virtualIPHolders.put(tx, address, holder)
	return address
}

func (tx *Mutation) putVirtualIPs(ips model.VirtualIPs) {
	virtualIPs.put(tx, fold(ips.Service), ips)
	tx.touch(VirtualIPsTopic(ips.Service))
	tx.touch(MeshNamesTopic())
}

// releaseVirtualIP notes that a service has lost one of its reasons to have an address.
func (tx *Mutation) releaseVirtualIP(name string) {
	if tx.VirtualIPs(name).Automatic != "" {
		idleVirtualIPs.bury(tx, fold(name))
	}
}

// freeIdleVirtualIPs comes before the tombstones through an index are collected. A
// service with manual addresses keeps them, since only an operator could put them back.
func (tx *Mutation) freeIdleVirtualIPs(through uint64) {
	for _, name := range idleVirtualIPs.through(tx.Snapshot, through) {
		held := tx.VirtualIPs(name)
		if len(held.Manual) > 0 || tx.needsVirtualIP(name) {
			continue
		}
		virtualIPHolders.delete(tx, held.Automatic)
		virtualIPs.delete(tx, name)
		tx.retire(VirtualIPsTopic(name))
		tx.touch(MeshNamesTopic())
	}
}

// AssignVirtualIPs replaces a service's manual addresses, and takes them from any other service.
var AssignVirtualIPs = commandAt(2, "virtual-ips.assign", (*Mutation).assignVirtualIPs)

func (tx *Mutation) assignVirtualIPs(request model.ManualVirtualIPs) (result model.ManualVirtualIPsResult, _ error) {
	own := tx.VirtualIPs(request.Service)
	result.Found = own.Automatic != ""
	if !result.Found || slices.Equal(own.Manual, request.ManualVIPs) {
		return result, nil
	}
	for _, address := range own.Manual {
		virtualIPHolders.delete(tx, address)
	}
	for _, address := range request.ManualVIPs {
		if holder := virtualIPHolders.get(tx.Snapshot, address); holder != "" {
			other := tx.VirtualIPs(holder)
			other.Manual = slices.DeleteFunc(slices.Clone(other.Manual), func(held string) bool { return held == address })
			tx.putVirtualIPs(other)
			tx.releaseVirtualIP(holder)
			result.UnassignedFrom = append(result.UnassignedFrom, other.Service)
		}
		virtualIPHolders.put(tx, address, fold(request.Service))
	}
	own.Manual = request.ManualVIPs
	tx.putVirtualIPs(own)
	tx.releaseVirtualIP(request.Service)
	slices.Sort(result.UnassignedFrom)
	result.UnassignedFrom = slices.Compact(result.UnassignedFrom)
	return result, nil
}
