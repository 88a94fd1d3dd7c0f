package model

import (
	"maps"
	"net/netip"
	"slices"
)

// VirtualIPs are the addresses at which transparent proxies reach a service.
type VirtualIPs struct {
	Service   string
	Automatic string   // from 240.0.0.0/4; empty if the service is not in the mesh
	Manual    []string // sorted
}

// All returns the automatic address and then the manual ones.
func (v VirtualIPs) All() []string {
	if v.Automatic == "" {
		return nil
	}
	return append([]string{v.Automatic}, v.Manual...)
}

var automaticVirtualIPs = netip.MustParsePrefix("240.0.0.0/4")

// IsVirtualIP reports whether an address is in the range of the automatic ones.
func IsVirtualIP(ip netip.Addr) bool { return automaticVirtualIPs.Contains(ip.Unmap()) }

// MaxManualVirtualIPs bounds the addresses that an operator gives one service.
const MaxManualVirtualIPs = 64

// ManualVirtualIPs replaces the manual addresses of a service.
type ManualVirtualIPs struct {
	Service    string
	ManualVIPs []string
}

// Normalized returns the request with each address once and in one spelling, or ErrInvalid.
func (m ManualVirtualIPs) Normalized() (ManualVirtualIPs, error) {
	if len(m.ManualVIPs) > MaxManualVirtualIPs {
		return m, ErrInvalid.Errorf("Invalid ManualVIPs: %d addresses are over the limit of %d", len(m.ManualVIPs), MaxManualVirtualIPs)
	}
	var addresses []string
	for _, text := range m.ManualVIPs {
		ip, err := netip.ParseAddr(text)
		if err != nil || ip.Zone() != "" {
			return m, ErrInvalid.Errorf("Invalid ManualVIPs: %.64q is not an IP address", text)
		}
		if ip = ip.Unmap(); IsVirtualIP(ip) {
			return m, ErrInvalid.Errorf("Invalid ManualVIPs: %s is in 240.0.0.0/4, which is kept for automatic addresses", ip)
		}
		addresses = append(addresses, ip.String())
	}
	slices.Sort(addresses)
	m.ManualVIPs = slices.Compact(addresses)
	return m, validateName("Service", m.Service, MaxNameBytes)
}

// ManualVirtualIPsResult says what assigning manual addresses did.
type ManualVirtualIPsResult struct {
	Found          bool     // the service is in the mesh
	UnassignedFrom []string // the services that had one of the addresses
}

// WithoutVirtualIP returns the service as it was registered, before the catalog added
// its VirtualAddressTag.
func (s *Service) WithoutVirtualIP() *Service {
	if _, tagged := s.TaggedAddresses[VirtualAddressTag]; !tagged || s.MeshName() == "" {
		return s
	}
	plain := *s
	plain.TaggedAddresses = maps.Clone(s.TaggedAddresses)
	delete(plain.TaggedAddresses, VirtualAddressTag)
	return &plain
}
