package proxy

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// originalDestination returns the address that the caller dialled before the firewall redirected
// it. It reports false if the kernel does not track the connection.
func originalDestination(s *socket) (address netip.AddrPort, known bool) {
	// x/sys has no getter for a socket address, so these borrow two whose results begin with one.
	get := func(fd uintptr) {
		if addressOf(s.LocalAddr()).Addr().Is4() {
			if result, err := unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST); err == nil {
				raw := result.Multiaddr
				address = netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:8])), binary.BigEndian.Uint16(raw[2:4]))
			}
		} else if result, err := unix.GetsockoptIPv6MTUInfo(int(fd), unix.SOL_IPV6, unix.SO_ORIGINAL_DST); err == nil {
			port := binary.NativeEndian.AppendUint16(nil, result.Addr.Port)
			address = netip.AddrPortFrom(netip.AddrFrom16(result.Addr.Addr), binary.BigEndian.Uint16(port))
		}
	}
	err := s.system.raw.Control(get)
	return address, err == nil && address.IsValid()
}
