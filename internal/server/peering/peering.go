// Package peering keeps the streams between this datacenter and separate clusters.
//
// One side dials the other's TLS gRPC port, and asks for this package's protocol by ALPN. Any
// server takes the connection, and passes its bytes to the leader. So only leaders hold streams
// and the peering certificate, and a peer never reaches the gRPC services or RPC.
//
// After the greeting (greeting.go) both sides do the same. Each says what it holds of the other's
// exports, and is then sent what differs, and every later change (stream.go).
package peering

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/state"
)

// Options are the parts of a server that peering uses.
type Options struct {
	Datacenter string
	Store      *state.Store
	Proposer   state.Proposer
	// Sign issues the peering certificate, in PEM with its chain.
	Sign func(context.Context, *x509.CertificateRequest) (string, error)
	// SignForGateways issues the service certificate that this datacenter's mesh gateways ask for.
	SignForGateways func(context.Context, *x509.CertificateRequest) (string, error)
	// Servers returns the addresses at which the live servers take peers' connections.
	Servers func() []string
	// DialLeader opens a connection that the leader gives to ServeRelayed.
	DialLeader func(context.Context) (net.Conn, error)
	// Disabled, if set, says why this server does not peer. Its links then only record that.
	Disabled error
	Logger   *slog.Logger
}

// Manager is one server's part in all peerings. It is safe for concurrent use.
type Manager struct {
	Options
	certificate certificate
	forGateways certificate
	relays      atomic.Int32
	leadership  atomic.Pointer[leadership] // nil on a follower
}

// A leadership holds the links, for as long as this server leads.
type leadership struct {
	ctx     context.Context
	running sync.WaitGroup

	mu    sync.Mutex
	links map[state.StreamRef]*link // nil once it has ended
}

// New returns a manager. Run it while the server leads.
func New(opts Options) *Manager { return &Manager{Options: opts} }

// addressInterval is how often the servers' addresses are compared with those stored.
const addressInterval = time.Second

// Run keeps a link for each peering until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	lead := &leadership{ctx: ctx, links: map[state.StreamRef]*link{}}
	m.leadership.Store(lead)
	lead.running.Go(func() { m.repeatGoodbyes(ctx) })
	watch := m.Store.Watch(state.PeeringsTopic())
	defer watch.Close()
	for running := true; running; running = pace.Doze(ctx, pace.UntilTick(addressInterval), watch.C) {
		m.updateLinks(lead)
		if len(m.Store.Snapshot().Peerings()) == 0 {
			continue
		}
		if err := m.storeAddresses(ctx); err != nil && ctx.Err() == nil {
			m.Logger.Debug("could not store the servers' addresses for peers", "error", err)
		}
	}
	m.leadership.Store(nil)
	lead.mu.Lock()
	lead.links = nil
	lead.mu.Unlock()
	lead.running.Wait()
}

// updateLinks starts a link for each peering that needs one, and stops the rest.
func (m *Manager) updateLinks(lead *leadership) {
	lead.mu.Lock()
	defer lead.mu.Unlock()
	if lead.links == nil {
		return
	}
	s := m.Store.Snapshot()
	for ref, l := range lead.links {
		if peering := s.Streamed(ref); peering == nil || !needsLink(peering) {
			l.stop()
			delete(lead.links, ref)
		}
	}
	for _, peering := range s.Peerings() {
		if ref := state.StreamOf(peering); needsLink(peering) && lead.links[ref] == nil {
			ctx, stop := context.WithCancel(lead.ctx)
			l := newLink(m, ref, stop)
			lead.links[ref] = l
			lead.running.Go(func() { l.run(ctx) })
		}
	}
}

func needsLink(p *model.Peering) bool {
	return p.State != model.PeeringPending && p.State != model.PeeringTerminated
}

// linkOf returns the link of a peering that may have just been stored, or nil.
func (m *Manager) linkOf(lead *leadership, ref state.StreamRef) *link {
	m.updateLinks(lead)
	lead.mu.Lock()
	defer lead.mu.Unlock()
	return lead.links[ref]
}

func (m *Manager) storeAddresses(ctx context.Context) error {
	addresses := slices.Compact(slices.Sorted(slices.Values(m.Servers())))
	if slices.Equal(addresses, m.Store.Snapshot().PeeringAddresses()) {
		return nil
	}
	_, err := state.SetPeeringAddresses.Submit(ctx, m.Proposer, addresses)
	return err
}

// Streams returns the times of each peering's stream, by name. Only a leader has any.
func (m *Manager) Streams() map[string]model.PeerStream {
	streams := map[string]model.PeerStream{}
	if lead := m.leadership.Load(); lead != nil {
		lead.mu.Lock()
		defer lead.mu.Unlock()
		for ref, l := range lead.links {
			streams[ref.Name] = l.times()
		}
	}
	return streams
}
