// Package limit bounds what callers get: connections, the rate of requests, and the
// memory and time that requests take. A limit with a Set method can change while it
// is in use, and zero means none.
package limit

import (
	"crypto/tls"
	"net"
	"sync"

	"muster/internal/model"
)

// courtesy is how many connections past the limit are kept open long enough to be
// told why they are refused. Further ones are just closed.
const courtesy = 32

// Conns counts the open connections of each IP address, across listeners.
type Conns struct {
	setting string

	mu   sync.Mutex
	most int
	open map[tally]int
}

// A tally counts an address's refused connections apart, so that they never keep out a later one.
type tally struct {
	ip      string
	refused bool
}

// NewConns returns a limit whose refusals name a setting.
func NewConns(setting string) *Conns { return &Conns{setting: setting, open: map[tally]int{}} }

// Set applies to the connections that follow.
func (c *Conns) Set(most int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.most = most
}

// Watch counts the TCP connections of a listener. Whoever serves them asks Excess.
func (c *Conns) Watch(l net.Listener) net.Listener { return listener{l, c} }

// Excess returns model.ErrRateLimited for a connection that came past the limit.
func Excess(accepted net.Conn) error {
	if secure, ok := accepted.(*tls.Conn); ok {
		accepted = secure.NetConn()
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

// count returns nil for a connection that is not even owed a refusal.
func (c *Conns) count(tcp *net.TCPConn) *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	counted, t := &conn{TCPConn: tcp}, tally{ip: tcp.RemoteAddr().(*net.TCPAddr).IP.String()}
	if c.most > 0 && c.open[t] >= c.most {
		if t.refused = true; c.open[t] >= courtesy {
			return nil
		}
		counted.excess = model.ErrRateLimited.Errorf("too many concurrent connections from %s: %s is %d", t.ip, c.setting, c.most)
	}
	c.open[t]++
	counted.release = sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.open[t]--; c.open[t] == 0 {
			delete(c.open, t)
		}
	})
	return counted
}
