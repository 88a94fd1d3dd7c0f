// Package limit bounds what callers get: connections, the rate of requests, and the
// memory and time that requests take. A limit with a Set method can change while it
// is in use, and zero means none.
package limit

import (
	"net"
	"sync"

	"muster/internal/model"
)

// maxRefusedConns is how many connections of one address past the limit are kept open long
// enough to be told why they are refused. Further ones are just closed.
const maxRefusedConns = 32

// Conns counts the open connections of each IP address, across listeners.
type Conns struct {
	setting string

	mu   sync.Mutex
	most func() int
	open map[countKey]int
}

// A countKey separates an address's refused connections from its admitted ones, so
// that refused ones never count against the limit.
type countKey struct {
	ip      string
	refused bool
}

// NewConns returns a limit whose refusals name a setting.
func NewConns(setting string) *Conns {
	c := &Conns{setting: setting, open: map[countKey]int{}}
	c.Set(0)
	return c
}

// Set applies to the connections that follow.
func (c *Conns) Set(most int) { c.SetFunc(func() int { return most }) }

// SetFunc is Set for a limit that changes by itself. It is asked for at each new connection.
func (c *Conns) SetFunc(most func() int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.most = most
}

// Watch counts the TCP connections of a listener. Their server must call Excess on each.
func (c *Conns) Watch(l net.Listener) net.Listener { return listener{l, c} }

// Excess returns model.ErrRateLimited for a connection that came past the limit.
func Excess(accepted net.Conn) error {
	if wrapper, ok := accepted.(interface{ NetConn() net.Conn }); ok {
		return Excess(wrapper.NetConn())
	}
	if counted, ok := accepted.(*conn); ok {
		return counted.excess
	}
	return nil
}

type listener struct {
	net.Listener
	conns *Conns
}

type conn struct {
	*net.TCPConn
	excess  error
	release func()

	deadline writeDeadline
	holdNext bool // see joinWrites
	held     []byte
}

func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		tcp, ok := accepted.(*net.TCPConn)
		if !ok {
			return accepted, err
		}
		if counted := l.conns.count(tcp); counted != nil {
			boundUnsent(tcp)
			return counted, nil
		}
		tcp.Close()
	}
}

func (c *conn) Close() error {
	c.release()
	return c.TCPConn.Close()
}

// count counts a new connection. It returns nil if the connection should just be closed.
func (c *Conns) count(tcp *net.TCPConn) *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	counted, t := &conn{TCPConn: tcp}, countKey{ip: tcp.RemoteAddr().(*net.TCPAddr).IP.String()}
	if most := c.most(); most > 0 && c.open[t] >= most {
		t.refused = true
		if c.open[t] >= maxRefusedConns {
			return nil
		}
		counted.excess = model.ErrRateLimited.Errorf("too many concurrent connections from %s: %s is %d", t.ip, c.setting, most)
	}
	c.open[t]++
	counted.release = sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.open[t]--
		if c.open[t] == 0 {
			delete(c.open, t)
		}
	})
	return counted
}
