package proxy

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

type deadlineRecorder struct {
	*net.TCPConn
	deadlines int
}

func (c *deadlineRecorder) SetWriteDeadline(time.Time) error {
	c.deadlines++
	return nil
}

func TestHalfCloseWaitsForASlowReader(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.TCP, tcpApp(t, echo))
	conn := &deadlineRecorder{TCPConn: dial(t, m.db.address)}
	s := plainStream(conn)
	s.Conn = tls.Client(s.socket, presenting(t, m.ca.leaf("web")))
	require.NoError(t, ping(s))
	s.closeWrite()
	requireClosed(t, s)
	require.Zero(t, conn.deadlines)
}

func TestLongestIdleCallersAreShed(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, named(t, "db"))
	call := func(conn net.Conn) reply {
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: db\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		return readReply(t, response, err)
	}
	older, newer := dial(t, p.address), dial(t, p.address)
	call(older)
	awaitIdle(p)
	call(newer)
	awaitIdle(p)
	p.shedIdle(1)
	requireClosed(t, older)
	require.False(t, call(newer).Close)
}

func awaitIdle(p *testProxy) {
	for _, s := range p.openSessions() {
		for len(s.inFlight()) > 0 {
			time.Sleep(time.Millisecond)
		}
	}
}
