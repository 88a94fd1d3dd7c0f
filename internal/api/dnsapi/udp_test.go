package dnsapi

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/model"
)

// The queries are all in the socket before the server reads, so they come in full batches.
func TestEachQueryOfABurstGetsItsOwnReplyWhileOthersWait(t *testing.T) {
	oneAtATime := func(conn *net.UDPConn) udpSocket { return sessionSocket{conn} }
	for name, kind := range map[string]struct {
		ip     net.IP
		socket func(*net.UDPConn) udpSocket
	}{
		"IPv4":          {net.IPv4(127, 0, 0, 1), newUDPSocket},
		"IPv6":          {net.IPv6loopback, newUDPSocket},
		"one at a time": {net.IPv4(127, 0, 0, 1), oneAtATime},
	} {
		t.Run(name, func(t *testing.T) {
			conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: kind.ip})
			if err != nil && kind.ip.To4() == nil {
				t.Skip("this machine has no IPv6 loopback")
			}
			require.NoError(t, err)
			defer conn.Close()
			socket := kind.socket(conn)

			f := newFixture(t)
			f.configure(func(s *Settings) { s.AllowStale = true })
			f.add("a", "10.0.0.1", model.Service{Name: "web"})
			f.expect("A web.service.consul", "A 10.0.0.1")
			f.hang.Store(true)
			f.directFails.Store(true)

			// In turn: a name that the agent holds, one that waits for ever, one that waits
			// briefly for a list of names, and a packet that deserves no reply.
			var answered []*dns.Conn
			for i := range 3 * batchSize {
				client, err := dns.Dial("udp", conn.LocalAddr().String())
				require.NoError(t, err)
				defer client.Close()
				name := []string{"web.service", fmt.Sprintf("waits%d.service", i), "x.y.z", "ignored"}[i%4]
				query := new(dns.Msg).SetQuestion(name+".consul.", dns.TypeA)
				query.Id, query.Response = uint16(len(answered)), i%4 == 3
				require.NoError(t, client.WriteMsg(query))
				if i%2 == 0 {
					answered = append(answered, client)
				}
			}
			f.dns.serveUDP(socket)

			for i, client := range answered {
				require.NoError(t, client.SetReadDeadline(time.Now().Add(testutil.Patience)))
				reply, err := client.ReadMsg()
				require.NoError(t, err)
				require.EqualValues(t, i, reply.Id)
				require.Equal(t, []string{"web.service.consul.", "x.y.z.consul."}[i%2], reply.Question[0].Name)
				require.Len(t, reply.Answer, 1-i%2)
			}
		})
	}
}
