package peering

import (
	"context"
	"io"
	"net"
)

// Protocol names, on the server port, a peer's connection that a follower passes on.
const Protocol = "peering/1"

// maxRelays keeps callers from using up the connections that the leader allows this server. A peer
// that is turned away tries another server.
const maxRelays = 50

// Serve takes a peer's connection, before its TLS handshake, and returns once it is closed.
func (m *Manager) Serve(ctx context.Context, socket net.Conn) {
	defer socket.Close()
	if lead := m.leadership.Load(); lead != nil {
		m.answer(lead, socket)
		return
	}
	relays := m.relays.Add(1)
	defer m.relays.Add(-1)
	if relays > maxRelays {
		return
	}
	leader, err := m.DialLeader(ctx)
	if err != nil {
		m.Logger.Debug("cannot pass a peer's connection to the leader", "error", err)
		return
	}
	// The leader closes a silent connection, and TCP's keepalive finds a leader that has gone.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		cancel()
	}
	go pass(leader, socket)
	go pass(socket, leader)
	<-ctx.Done()
	leader.Close()
}

// ServeRelayed takes a connection that Serve has passed on. It never passes it further.
func (m *Manager) ServeRelayed(socket net.Conn) {
	defer socket.Close()
	if lead := m.leadership.Load(); lead != nil && m.Disabled == nil {
		m.answer(lead, socket)
	}
}
