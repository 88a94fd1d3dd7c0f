package proxy

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

// BenchmarkTwoHops has ends that parse nothing, so its allocations are the proxies' own.
func BenchmarkTwoHops(b *testing.B) {
	request := []byte("GET /small HTTP/1.1\r\nHost: db\r\nUser-Agent: bench\r\nAccept: */*\r\n\r\n")
	response := []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok")
	app := tcpApp(b, func(conn net.Conn) {
		for buffer := make([]byte, 4096); ; _, _ = conn.Write(response) {
			if _, err := conn.Read(buffer); err != nil {
				return
			}
		}
	})
	for _, protocol := range []plan.Protocol{plan.TCP, plan.HTTP} {
		b.Run(string(protocol), func(b *testing.B) {
			m := startMesh(b, protocol, app)
			if protocol == plan.HTTP {
				m.denyPrefix("/admin")
			}
			conn, got := dial(b, m.web.address), make([]byte, len(response))
			require.NoError(b, conn.SetDeadline(time.Time{}))
			b.ReportAllocs()
			for b.Loop() {
				_, _ = conn.Write(request)
				if _, err := io.ReadFull(conn, got); err != nil {
					b.Fatal(err)
				}
			}
			require.Equal(b, string(response), string(got))
		})
	}
}
