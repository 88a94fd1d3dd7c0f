package compile

import (
	"net/netip"
	"strconv"
	"strings"
)

// hostPort is net.JoinHostPort, which a package that does no I/O may not import.
func hostPort(host string, port int) string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}

// parseAddresses returns those of the texts that are IP addresses.
func parseAddresses(texts []string) (addresses []netip.Addr) {
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, ip.Unmap().WithZone(""))
		}
	}
	return addresses
}
