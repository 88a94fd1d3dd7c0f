package peering

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// Share returns a listener with the connections of a TLS port that are not peers'. It gives the
// others to serve. Both get a connection from its first byte.
func (m *Manager) Share(port net.Listener, helloTimeout time.Duration, serve func(net.Conn)) net.Listener {
	ctx, cancel := context.WithCancelCause(context.Background())
	l := &sharedListener{Listener: port, isPeer: m.isPeer, ctx: ctx, others: make(chan net.Conn), failures: make(chan error), stop: cancel}
	go l.sort(helloTimeout, serve)
	return l
}

// isPeer also goes by the name, since a mesh gateway passes that on whatever the protocol is, and
// must not open the gRPC services to its callers.
func (m *Manager) isPeer(hello *tls.ClientHelloInfo) bool {
	name := model.PeeringServerName(m.Datacenter, m.Store.Snapshot().MeshRoots().TrustDomain())
	return slices.Contains(hello.SupportedProtos, ALPN) || strings.EqualFold(hello.ServerName, name)
}

type sharedListener struct {
	net.Listener
	isPeer   func(*tls.ClientHelloInfo) bool
	ctx      context.Context
	stop     context.CancelCauseFunc
	others   chan net.Conn
	failures chan error
}

func (l *sharedListener) sort(helloTimeout time.Duration, serve func(net.Conn)) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			select {
			case l.failures <- err: // whoever accepts decides whether to go on, and when
				continue
			case <-l.ctx.Done():
				return
			}
		}
		go func() {
			whole, isPeer, err := l.readHello(socket, helloTimeout)
			if err != nil {
				socket.Close()
				return
			}
			if isPeer {
				serve(whole)
				return
			}
			select {
			case l.others <- whole:
			case <-l.ctx.Done():
				socket.Close()
			}
		}()
	}
}

func (l *sharedListener) Accept() (net.Conn, error) {
	select {
	case socket := <-l.others:
		return socket, nil
	case err := <-l.failures:
		return nil, err
	case <-l.ctx.Done():
		return nil, context.Cause(l.ctx)
	}
}

func (l *sharedListener) Close() error {
	l.stop(net.ErrClosed)
	return l.Listener.Close()
}

var errHelloRead = errors.New("the hello has been read")

// readHello has package tls parse the caller's first message, and returns the connection as it was before.
func (l *sharedListener) readHello(socket net.Conn, timeout time.Duration) (whole net.Conn, isPeer bool, _ error) {
	if timeout > 0 {
		if err := socket.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return nil, false, err
		}
	}
	var seen bytes.Buffer
	err := tls.Server(&replayed{socket, io.TeeReader(socket, &seen), io.Discard}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			isPeer = l.isPeer(hello)
			return nil, errHelloRead
		},
	}).Handshake()
	if !errors.Is(err, errHelloRead) {
		return nil, false, err
	}
	return &replayed{socket, io.MultiReader(&seen, socket), socket}, isPeer, socket.SetReadDeadline(time.Time{})
}

// A replayed connection reads and writes elsewhere than the one that it wraps.
type replayed struct {
	net.Conn
	in  io.Reader
	out io.Writer
}

func (c *replayed) Read(p []byte) (int, error)  { return c.in.Read(p) }
func (c *replayed) Write(p []byte) (int, error) { return c.out.Write(p) }

// NetConn returns the wrapped connection, as tls.Conn does.
func (c *replayed) NetConn() net.Conn { return c.Conn }
