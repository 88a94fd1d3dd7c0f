package consensus

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// askTimeout is how long a server has to answer a status request.
const askTimeout = time.Second

// A controlConn is a connection to another server that carries the requests of wire.go.
type controlConn struct {
	net.Conn
	host      string
	challenge string // sent by the other server; each request's proof signs it
}

func (n *Node) connect(ctx context.Context, host string) (*controlConn, error) {
	conn, err := n.opts.Dialer.Dial(ctx, n.opts.Dialer.Datacenter, host, Protocol)
	if err != nil {
		return nil, err
	}
	c := &controlConn{Conn: conn, host: host}
	err = c.runExchange(ctx, func() error { return receive(c, &c.challenge) })
	return c, err
}

// runExchange calls exchange, and closes the connection if it fails or ctx ends first.
func (c *controlConn) runExchange(ctx context.Context, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err := exchange()
	interrupted := !stop()
	if interrupted {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
		return model.ErrUnreachable.Errorf("server %s did not answer: %w", c.host, err)
	}
	return nil
}

// exchange sends a request and reads the reply. It fails only if no reply came; a refusal
// is in the reply.
func (n *Node) exchange(ctx context.Context, c *controlConn, req request) (answer reply, err error) {
	rec := n.record.Load()
	req.From, req.Lineage, req.Proof = n.id(), rec.Lineage, rec.Secret.proof(c.challenge)
	req.At = n.gossip.Self().RPCAddr().String()
	err = c.runExchange(ctx, func() error {
		if err := send(c, req); err != nil {
			return err
		}
		return receive(c, &answer)
	})
	n.observeLineage(answer.Lineage)
	return answer, err
}

// refusal returns an error if the reply came from another server than the one wanted, or if
// that server refused the request.
func (r reply) refusal(want raft.ServerID, host string) error {
	wantNode, _ := splitID(want)
	switch gotNode, _ := splitID(r.ID); {
	case gotNode != wantNode:
		return model.ErrUnreachable.Errorf("another node, %s, answers at %s", gotNode, host)
	case r.ID != want:
		return model.ErrUnreachable.Errorf("the server at %s has a new disk", host)
	case r.Err != nil:
		return r.Err.Kind.Errorf("the server at %s refused: %s", host, r.Err.Text)
	}
	return nil
}

// ask sends one request. It fails with model.ErrUnreachable unless that very server answered.
func (n *Node) ask(ctx context.Context, server raft.Server, req request) (reply, error) {
	if rec := n.record.Load(); server.ID == n.id() && rec.Secret != "" {
		req.Lineage = rec.Lineage
		answer := n.reply(req, nil)
		return answer, answer.refusal(server.ID, hostOf(server.Address))
	}
	return n.askAt(ctx, server.ID, n.members.locate(server.Address), req)
}

func (n *Node) askAt(ctx context.Context, id raft.ServerID, host string, req request) (reply, error) {
	req.To = id
	// An idle connection may have died, and the request must then be sent again on a new
	// one. Only a status request is safe to send twice, so only it uses the pool.
	if req.Verb == verbStatus {
		if c := n.idleConns.take(host); c != nil {
			if answer, err := n.exchange(ctx, c, req); err == nil {
				n.idleConns.put(c)
				return answer, answer.refusal(id, host)
			}
		}
	}
	c, err := n.connect(ctx, host)
	if err != nil {
		return reply{}, err
	}
	answer, err := n.exchange(ctx, c, req)
	if err != nil {
		return reply{}, err
	}
	n.idleConns.put(c)
	return answer, answer.refusal(id, host)
}

// A response is one server's reply to askAll, or the reason that there is none.
type response struct {
	reply
	server raft.Server
	err    error
}

// askAll asks servers concurrently, and returns their responses in the same order.
func (n *Node) askAll(ctx context.Context, servers []raft.Server, req request) []response {
	responses := make([]response, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() {
			answer, err := n.ask(ctx, server, req)
			responses[i] = response{answer, server, err}
		})
	}
	asking.Wait()
	return responses
}

// poll asks servers for their status.
func (n *Node) poll(ctx context.Context, servers []raft.Server) []response {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return n.askAll(ctx, servers, request{Verb: verbStatus})
}

func (n *Node) firstError(responses []response) error {
	for _, r := range responses {
		if r.err != nil {
			return fmt.Errorf("%s: %w", n.label(r.server), r.err)
		}
	}
	return nil
}

// label names a server in a message.
func (n *Node) label(server raft.Server) string {
	if name := n.nameOf(server.ID); name != "" {
		return name
	}
	return hostOf(server.Address)
}

// connPool keeps one idle connection to each host.
type connPool struct {
	mu     sync.Mutex
	idle   map[string]*controlConn
	closed bool
}

func (p *connPool) take(host string) *controlConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.idle[host]
	delete(p.idle, host)
	return c
}

func (p *connPool) put(c *controlConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.idle[c.host] != nil {
		c.Close()
		return
	}
	if p.idle == nil {
		p.idle = map[string]*controlConn{}
	}
	p.idle[c.host] = c
}

// retain closes the connections to hosts that are no longer wanted.
func (p *connPool) retain(wanted func(host string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for host, c := range p.idle {
		if !wanted(host) {
			c.Close()
			delete(p.idle, host)
		}
	}
}

func (p *connPool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.retain(func(string) bool { return false })
}
