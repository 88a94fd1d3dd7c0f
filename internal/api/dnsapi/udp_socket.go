package dnsapi

import (
	"net"
	"net/netip"
	"runtime"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

// socketBuffer lets a burst of queries wait instead of being dropped. The kernel
// lowers it to its own limit.
const socketBuffer = 4 << 20

// A udpSocket reads and writes at least one packet with each call, and says how many.
type udpSocket interface {
	ReadBatch(packets []ipv4.Message, flags int) (int, error)
	WriteBatch(packets []ipv4.Message, flags int) (int, error)
}

func newUDPSocket(conn *net.UDPConn) udpSocket {
	_ = conn.SetReadBuffer(socketBuffer) // The default size works too.
	switch {
	case conn.LocalAddr().(*net.UDPAddr).IP.IsUnspecified():
		// A reply must come from the address that was asked. Each family's option
		// fails on a socket of the other, and both where the system lacks them.
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	case runtime.GOOS == "linux":
		return ipv4.NewPacketConn(conn) // its batches carry IPv6 too
	}
	return sessionSocket{conn}
}

// A sessionSocket moves one packet at a time, and replies from the address that was asked.
type sessionSocket struct{ conn *net.UDPConn }

// A sessionAddr is where a packet came from, and where it went.
type sessionAddr struct {
	*net.UDPAddr
	session *dns.SessionUDP
}

func (s sessionSocket) ReadBatch(packets []ipv4.Message, _ int) (int, error) {
	n, session, err := dns.ReadFromSessionUDP(s.conn, packets[0].Buffers[0])
	if err != nil {
		return 0, err
	}
	packets[0].N, packets[0].Addr = n, sessionAddr{session.RemoteAddr().(*net.UDPAddr), session}
	return 1, nil
}

func (s sessionSocket) WriteBatch(packets []ipv4.Message, _ int) (int, error) {
	if _, err := dns.WriteToSessionUDP(s.conn, packets[0].Buffers[0], packets[0].Addr.(sessionAddr).session); err != nil {
		return 0, err
	}
	return 1, nil
}

// ipOf takes the address of a packet from either kind of socket.
func ipOf(addr net.Addr) netip.Addr {
	return addr.(interface{ AddrPort() netip.AddrPort }).AddrPort().Addr()
}
