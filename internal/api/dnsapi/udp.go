package dnsapi

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/miekg/dns"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"
)

const (
	headerSize = 12
	// socketBuffer lets a burst of queries wait instead of being dropped. The
	// kernel lowers it to its own limit.
	socketBuffer = 4 << 20
	// spareReaders is how many goroutines stay after a burst.
	spareReaders = 64
)

// A udpListener answers on the goroutine that read the query, and sees that
// another is always reading. The library starts a goroutine for each query, which
// costs several times what answering it does.
type udpListener struct {
	server   *Server
	conn     *net.UDPConn
	readers  atomic.Int64
	wildcard bool // the socket has every address of the host
}

func (s *Server) serveUDP(conn *net.UDPConn) {
	_ = conn.SetReadBuffer(socketBuffer) // The default size works too.
	l := &udpListener{server: s, conn: conn, wildcard: conn.LocalAddr().(*net.UDPAddr).IP.IsUnspecified()}
	if l.wildcard {
		// A reply must come from the address that was asked. Each family's option
		// fails on a socket of the other, and both where the system lacks them.
		_ = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
		_ = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	}
	l.readers.Add(1)
	go l.work()
}

// work reads and answers queries. Its caller has already counted it as a reader.
func (l *udpListener) work() {
	in, memory := make([]byte, maxQuerySize), newScratch()
	for {
		n, from, err := l.read(in)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.server.warn("cannot read a DNS query", "error", err)
			continue
		}
		if l.readers.Add(-1) == 0 {
			l.readers.Add(1)
			go l.work()
		}
		if reply := l.server.answerPacket(in[:n], from.Addr(), memory); reply != nil {
			_, _ = l.write(reply, from) // A client that has gone is not worth a log line.
		}
		if l.readers.Load() >= spareReaders {
			return
		}
		l.readers.Add(1)
	}
}

// A sender is where a packet came from and, on a wildcard socket, where it went.
type sender struct {
	netip.AddrPort
	session *dns.SessionUDP
}

func (l *udpListener) read(packet []byte) (n int, from sender, err error) {
	if !l.wildcard {
		n, from.AddrPort, err = l.conn.ReadFromUDPAddrPort(packet)
	} else if n, from.session, err = dns.ReadFromSessionUDP(l.conn, packet); err == nil {
		from.AddrPort = from.session.RemoteAddr().(*net.UDPAddr).AddrPort()
	}
	return n, from, err
}

func (l *udpListener) write(packet []byte, to sender) (int, error) {
	if l.wildcard {
		return dns.WriteToSessionUDP(l.conn, packet, to.session)
	}
	return l.conn.WriteToUDPAddrPort(packet, to.AddrPort)
}

// answerPacket returns nil for a packet that deserves no reply.
func (s *Server) answerPacket(packet []byte, client netip.Addr, memory *scratch) []byte {
	if len(packet) < headerSize {
		return nil
	}
	field := func(i int) uint16 { return binary.BigEndian.Uint16(packet[2*i:]) }
	head := dns.Header{Id: field(0), Bits: field(1), Qdcount: field(2), Ancount: field(3), Nscount: field(4), Arcount: field(5)}
	query, rcode := new(dns.Msg), dns.RcodeFormatError
	switch dns.DefaultMsgAcceptFunc(head) {
	case dns.MsgIgnore:
		return nil
	case dns.MsgRejectNotImplemented:
		rcode = dns.RcodeNotImplemented
	case dns.MsgAccept:
		if query.Unpack(packet) == nil {
			return s.answer(query, Caller{Addr: client}, memory)
		}
	}
	_ = query.Unpack(packet[:headerSize]) // A header alone always parses.
	return failure(query, rcode)
}
