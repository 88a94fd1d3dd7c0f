package compile

import (
	"net/netip"
)

// parseAddresses returns those of the texts that are IP addresses.
func parseAddresses(texts []string) (addresses []netip.Addr) {
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, ip.Unmap().WithZone(""))
		}
	}
	return addresses
}
