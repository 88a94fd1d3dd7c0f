package attached

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/gossip"
	"muster/internal/gossip/attach"
	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
)

// abandonTimeout is how long a silent client's connection is kept, in case it was only
// this server that did not listen.
const abandonTimeout = time.Minute

// maxLabelBytes bounds what every server keeps of a client beside its name and IDs. Gossip
// has about the same room.
const maxLabelBytes = 512

// level is the state's level from which a node's owner can be attached.
const level = 2

// A client is one attachment to this server. Its fields are guarded by Hub.mu.
type client struct {
	*attach.Link
	member    model.Member
	started   time.Time
	eventsAt  time.Time // it may have missed the events since then
	proofs    [][]byte  // of the gossip keys that it holds
	provedKey []byte    // this server's primary key, when the proofs were last checked

	silence   *time.Timer
	lastHeard time.Time
	heard     bool // the other servers have been told so
	departed  bool
}

// ServeClient serves a connection of attach.Protocol until it ends.
func (h *Hub) ServeClient(conn net.Conn) {
	c := h.welcome(conn)
	if c == nil {
		return
	}
	defer h.detach(c)
	for {
		m, err := c.Next()
		if err != nil {
			return
		}
		if err := h.serve(c, m); err != nil {
			c.Close(err)
		}
	}
}

// ServeNewcomer serves a connection of attach.FindProtocol.
func (h *Hub) ServeNewcomer(conn net.Conn) {
	if c := h.welcome(conn); c != nil {
		c.silence.Stop()
		awaitHangUp(c.Link)
	}
}

// welcome returns the client once it has been let in, or else nil.
func (h *Hub) welcome(conn net.Conn) *client {
	endGreeting := h.greetings.begin(remoteAddr(conn), func() error { return attach.SendTurn(conn, attach.TurnWait) })
	if endGreeting == nil {
		metrics.IncrCounter([]string{"rpc", "turned_away"}, 1)
		conn.Close()
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), attach.HandshakeTimeout)
	defer cancel()
	_ = attach.SendTurn(conn, attach.TurnGo) // the handshake reports a broken connection
	link, proofs := h.accept(ctx, conn)
	endGreeting(link != nil)
	if link == nil {
		return nil
	}
	defer context.AfterFunc(ctx, func() { link.Close(ctx.Err()) })()
	var hello attach.Hello
	if err := link.Expect(attach.KindHello, &hello); err != nil {
		link.Close(err)
		return nil
	}
	now := time.Now()
	welcome := attach.Welcome{Servers: h.refreshServers()}
	if welcome.Refusal = h.admit(hello, remoteAddr(conn), welcome.Servers); welcome.Refusal != nil {
		welcome.Servers.Members = nil
		link.Send(attach.NewFrame(attach.KindWelcome, welcome))
		awaitHangUp(link)
		return nil
	}
	h.wantFeeds()
	welcome.Echo = h.awaitRelay(0)
	link.Send(attach.NewFrame(attach.KindWelcome, welcome))
	hello.Member.BehindNAT = remoteAddr(conn).WithZone("") != hello.Member.Addr.Addr().Unmap().WithZone("")
	c := &client{Link: link, member: hello.Member, started: now.Add(-hello.Uptime), eventsAt: now.Add(-hello.Away), proofs: proofs}
	h.mu.Lock()
	defer h.mu.Unlock()
	c.silence = time.AfterFunc(attach.HandshakeTimeout, func() { h.noteSilence(c) })
	return c
}

// accept returns a link whose other end holds the gossip key, or else nil.
func (h *Hub) accept(ctx context.Context, conn net.Conn) (*attach.Link, [][]byte) {
	link, proofs, err := attach.Accept(ctx, conn, h.lan.Ring())
	if errors.Is(err, attach.ErrNoKey) || errors.Is(err, attach.ErrWrongKey) {
		h.lan.NoteKeyRefusal(remoteAddr(conn), err)
	}
	if err != nil {
		h.log.Debug("dropped a connection", "from", conn.RemoteAddr(), "error", err)
		return nil, nil
	}
	return link, proofs
}

func remoteAddr(conn net.Conn) netip.Addr {
	return conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
}

// awaitHangUp lets the other end read the last message and close first.
func awaitHangUp(link *attach.Link) {
	hangUp := func() { link.Close(net.ErrClosed) }
	defer time.AfterFunc(attach.HandshakeTimeout, hangUp).Stop()
	_, _ = link.Next() // whatever comes ends it
	hangUp()
}

func (h *Hub) admit(hello attach.Hello, from netip.Addr, servers attach.Servers) *gossip.Refusal {
	m := hello.Member
	claim := model.Claim{
		Node:   model.Node{ID: m.NodeID, Name: m.Name, Address: m.Addr.Addr().String()},
		BootID: m.BootID, Addr: m.Addr, ReapAfter: m.ReapAfter, Secret: "not needed to attach",
	}
	if err := claim.Validate(); err != nil {
		return &gossip.Refusal{Reason: err.Error()}
	}
	if m.BootID != model.BootIDOf(hello.BootSecret) {
		return &gossip.Refusal{Reason: "the boot ID is not this client's own"}
	}
	if m.Server != nil {
		return &gossip.Refusal{Reason: "a server must gossip"}
	}
	if size := len(m.Version) + len(m.Datacenter) + len(m.ClusterID); size > maxLabelBytes {
		return &gossip.Refusal{Reason: fmt.Sprintf("the version, datacenter and cluster ID are %d bytes together, and the limit is %d", size, maxLabelBytes)}
	}
	if refusal := h.lan.AdmitAttached(m, from); refusal != nil {
		return refusal
	}
	var old []string
	for _, server := range servers.Members {
		if server.Server.Level < level && server.Status != model.MemberLeft {
			old = append(old, server.Name)
		}
	}
	if len(old) > 0 && h.opts.Store.Snapshot().Level() < level {
		return &gossip.Refusal{Reason: fmt.Sprintf("clients must gossip while any server runs Muster 0.1: upgrade %s", strings.Join(old, ", "))}
	}
	return nil
}

func (h *Hub) serve(c *client, m attach.Message) error {
	switch m.Kind {
	case attach.KindHeartbeat:
		var waiting bool
		if err := codec.Unmarshal(m.Body, &waiting); err != nil {
			return err
		}
		if serial := h.noteHeartbeat(c, waiting); serial > 0 {
			c.Reply(m, h.awaitRelay(serial))
		} else {
			c.ReplyInPlace(m, h.echo())
		}
	case attach.KindLeave:
		c.Reply(m, h.awaitRelay(h.noteDeparture(c)))
	}
	return nil
}

// checkKey reports whether a client holds the primary gossip key, and closes the link of
// one that has not followed a rotation. The caller holds mu.
func (h *Hub) checkKey(c *client) bool {
	keys := h.lan.Ring()
	primary := keys.Primary()
	if !attach.RequiresKey(keys) || bytes.Equal(primary, c.provedKey) {
		return true
	}
	if !c.Proves(c.proofs, primary) {
		c.Close(attach.ErrWrongKey)
		return false
	}
	c.provedKey = primary
	return true
}

// noteHeartbeat returns the serial of the news that the heartbeat makes, or zero.
func (h *Hub) noteHeartbeat(c *client, waiting bool) (serial uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.checkKey(c) || c.departed || c.Err() != nil {
		return 0
	}
	if c.lastHeard.IsZero() {
		h.attach(c)
	}
	c.lastHeard = time.Now()
	c.silence.Reset(attach.SilenceTimeout)
	if c.heard && c.member.Waiting == waiting {
		return 0
	}
	c.heard, c.member.Waiting = true, waiting
	return h.publish(c.news())
}

// attach takes a client on at its first heartbeat. The caller holds mu.
func (h *Hub) attach(c *client) {
	if old := h.clients[c.member.Boot]; old != nil {
		old.heard = false // its end is no news
		old.Close(errors.New("it attached again"))
	}
	h.clients[c.member.Boot] = c
	c.Send(attach.NewFrame(attach.KindServers, h.servers)) // they may have changed since the welcome
	for _, event := range h.events {
		if event.at.After(c.eventsAt) {
			c.Send(event.frame)
		}
	}
}

func (c *client) news() news {
	return news{Boot: c.member.Boot, Member: new(c.member), Age: time.Since(c.started)}
}

// lose tells the other servers that a client is no longer heard. The caller holds mu.
func (h *Hub) lose(c *client, loss lifecycle.Loss) (serial uint64) {
	if !c.heard {
		return 0
	}
	c.heard = false
	lost := news{Boot: c.member.Boot, Loss: loss}
	if loss == lifecycle.Silent {
		lost.Age = time.Since(c.lastHeard)
	}
	return h.publish(lost)
}

func (h *Hub) noteSilence(c *client) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch silence := time.Since(c.lastHeard); {
	case silence < attach.SilenceTimeout: // a heartbeat came while this waited for the lock
	case silence < abandonTimeout && c.Err() == nil:
		h.lose(c, lifecycle.Silent)
		c.silence.Reset(abandonTimeout)
	default:
		c.Close(errors.New("it sends no heartbeat"))
	}
}

func (h *Hub) noteDeparture(c *client) (serial uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.departed {
		return 0
	}
	if !c.heard { // the others take a loss only of a client that this server holds
		c.heard = true
		h.publish(c.news())
	}
	c.departed = true
	return h.lose(c, lifecycle.Departed)
}

func (h *Hub) detach(c *client) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.silence.Stop()
	if h.clients[c.member.Boot] == c {
		delete(h.clients, c.member.Boot)
	}
	h.lose(c, lossOf(c.Err()))
}

// lossOf tells a close by the client's end from one by this server, as at its shutdown.
func lossOf(err error) lifecycle.Loss {
	for _, theirs := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, theirs) {
			return lifecycle.Closed
		}
	}
	return lifecycle.Orphaned
}
