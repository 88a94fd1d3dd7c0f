package gossip

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"
)

// greetTimeout bounds a dial and its hellos, during which the callee may probe.
const greetTimeout = 5 * time.Second

// transport is memberlist's own, but its streams start from the bind address
// and open with an exchange of hellos.
type transport struct {
	*memberlist.NetTransport
	pool    *Pool
	dialer  net.Dialer
	streams chan net.Conn
	closed  chan struct{}
	lent    sync.Map // made-up node name to net.Conn; see lend
}

func listen(p *Pool) (*transport, error) {
	bind := p.opts.Bind
	conf := &memberlist.NetTransportConfig{
		BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: p.libraryLogger(),
	}
	inner, err := memberlist.NewNetTransport(conf)
	// A port that the system finds free for TCP may be taken for UDP.
	for try := 0; err != nil && bind.Port() == 0 && try < 10; try++ {
		inner, err = memberlist.NewNetTransport(conf)
	}
	if err != nil {
		return nil, err
	}
	t := &transport{NetTransport: inner, pool: p, streams: make(chan net.Conn), closed: make(chan struct{})}
	if !bind.Addr().IsUnspecified() {
		t.dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(bind.Addr(), 0))
	}
	return t, nil
}

func (t *transport) StreamCh() <-chan net.Conn { return t.streams }

func (t *transport) Shutdown() error {
	defer close(t.closed) // last, as the listener waits for accept to take what it holds
	return t.NetTransport.Shutdown()
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Addr: addr}, timeout)
}

// DialAddressTimeout opens a stream for memberlist. If a live server is not the one to
// answer at its address, that is early news that it may be gone.
func (t *transport) DialAddressTimeout(addr memberlist.Address, timeout time.Duration) (net.Conn, error) {
	if conn, ok := t.lent.LoadAndDelete(addr.Name); ok {
		return conn.(net.Conn), nil
	}
	ctx, cancel := context.WithTimeout(t.pool.ctx, timeout)
	defer cancel()
	conn, theirs, err := t.dial(ctx, addr.Addr, purpose{})
	if wanted := parseSerfName(addr.Name); theirs.Boot != wanted && t.pool.view.Load().serverAlive(wanted) {
		t.pool.RecheckServers()
	}
	if err != nil {
		return nil, err
	}
	if err := t.pool.checkExpected(theirs); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// lend returns a made-up node name, for which memberlist's next dial gets conn instead
// of a new connection. A join then reaches the same agent that said hello, even through
// a load balancer.
func (t *transport) lend(conn net.Conn) (name string, takeBack func()) {
	name = rand.Text()
	t.lent.Store(name, conn)
	return name, func() { t.lent.Delete(name) }
}

// purpose is what a caller wants. The zero value is a stream for gossip.
type purpose struct {
	probe bool     // only to know who is there
	about []string // and which of these nodes it has seen leave
}

// dial opens a stream and returns the callee's hello. Unless it is a probe, it
// fails with a *refusal if either end will not have the other.
func (t *transport) dial(ctx context.Context, addr string, wants purpose) (net.Conn, hello, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	conn, err := t.dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, hello{}, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	theirs, err := t.greet(ctx, conn, addr, wants)
	inTime := stop()
	if !inTime {
		err = errors.New("it accepted the connection but did not answer in time")
	}
	if err != nil {
		conn.Close()
		return nil, theirs, err
	}
	return conn, theirs, nil
}

// greet exchanges hellos as the caller.
func (t *transport) greet(ctx context.Context, conn net.Conn, addr string, wants purpose) (hello, error) {
	ours := t.pool.hello()
	ours.Probe, ours.About, ours.Knows = wants.probe, wants.about, t.pool.view.Load().aliveAt(addr)
	if err := writeHello(conn, t.pool.keys, ours); err != nil {
		return hello{}, err
	}
	theirs, err := readHello(conn, t.pool.keys)
	if err == nil {
		t.pool.noteCaller(theirs)
	}
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return theirs, errors.New("it hung up without answering: is that a Muster agent's gossip port?")
	case err != nil:
		return theirs, err
	case theirs.Refusal != "":
		t.pool.noteCluster(theirs.sender())
		return theirs, &refusal{theirs.Cause, theirs.Refusal, theirs.CauseMissing}
	case wants.probe:
		return theirs, nil
	}
	return theirs, t.pool.admitFrom(ctx, conn, theirs)
}

// accept hands to memberlist each incoming stream whose caller is admitted.
func (t *transport) accept() {
	for {
		select {
		case conn := <-t.NetTransport.StreamCh():
			t.pool.tasks.Go(func() {
				if !t.answer(conn) {
					conn.Close()
					return
				}
				select {
				case t.streams <- conn:
				case <-t.closed:
					conn.Close()
				}
			})
		case <-t.closed:
			return
		}
	}
}

// answer exchanges hellos with a caller, and reports whether the stream goes on.
func (t *transport) answer(conn net.Conn) bool {
	ctx, cancel := context.WithTimeout(t.pool.ctx, greetTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	theirs, err := readHello(conn, t.pool.keys)
	var ours hello // a caller without the key learns nothing about this agent
	if err == nil {
		// What a host that may not join remembers must not hold up a bootstrap.
		if t.pool.checkNetworks(conn, theirs) == nil {
			t.pool.noteCaller(theirs)
		}
		if !theirs.Probe {
			err = t.pool.admitCaller(ctx, conn, theirs)
		}
		ours = t.pool.hello()
		ours.Knows = t.pool.view.Load().alive(theirs.Boot)
		ours.Left = t.pool.view.Load().left(theirs.About)
		if theirs.WantsServers {
			ours.Servers = t.pool.view.Load().serverAddrs()
		}
		if theirs.Probe && ours.Knows && !theirs.Knows {
			// The caller has reaped this agent, as when this machine was suspended, and
			// is verifying it. Nothing else would make this agent join again.
			t.pool.joinSoon(theirs.Addr, fromMemory)
		}
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		ours.Cause, ours.Refusal, ours.CauseMissing = refused.cause, refused.reason, refused.missing
		t.pool.noteRefusal(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), theirs.Boot, refused)
	} else if err != nil {
		t.pool.log.Debug("dropped a gossip connection", "from", conn.RemoteAddr(), "error", err)
		return false
	}
	admitted := err == nil && !theirs.Probe
	if err := writeHello(conn, t.pool.keys, ours); err != nil {
		return false
	}
	return admitted
}
