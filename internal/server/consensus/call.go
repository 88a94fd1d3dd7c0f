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

// askTimeout is how long a server has to say how it is.
const askTimeout = time.Second

// A line is a connection to another server, between requests.
type line struct {
	net.Conn
	host      string
	challenge string
}

func (n *Node) connect(ctx context.Context, host string) (*line, error) {
	conn, err := n.opts.Dialer.Dial(ctx, n.opts.Dialer.Datacenter, host, Protocol)
	if err != nil {
		return nil, err
	}
	l := &line{Conn: conn, host: host}
	return l, l.within(ctx, func() error { return receive(l, &l.challenge) })
}

// within runs an exchange, and closes the line if that fails or outlasts ctx.
func (l *line) within(ctx context.Context, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { l.Close() })
	err := exchange()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		l.Close()
		return model.ErrUnreachable.Errorf("server %s did not answer: %w", l.host, err)
	}
	return nil
}

// exchange fails only if no reply came.
func (n *Node) exchange(ctx context.Context, l *line, req request) (answer reply, err error) {
	rec := n.record.Load()
	req.From, req.Lineage, req.Proof = n.id(), rec.Lineage, rec.Secret.proof(l.challenge)
	req.At = n.gossip.Self().RPCAddr().String()
	err = l.within(ctx, func() error {
		if err := send(l, req); err != nil {
			return err
		}
		return receive(l, &answer)
	})
	n.meet(answer.Lineage)
	return answer, err
}

// refusal returns why a reply from host is not a yes from the server that was wanted.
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
	return n.askAt(ctx, server.ID, n.peers.locate(server.Address), req)
}

func (n *Node) askAt(ctx context.Context, id raft.ServerID, host string, req request) (reply, error) {
	req.To = id
	// Only a question may be sent twice, as it must be if an idle line has died.
	if req.Verb == verbStatus {
		if l := n.calls.take(host); l != nil {
			if answer, err := n.exchange(ctx, l, req); err == nil {
				n.calls.keep(l)
				return answer, answer.refusal(id, host)
			}
		}
	}
	l, err := n.connect(ctx, host)
	if err != nil {
		return reply{}, err
	}
	answer, err := n.exchange(ctx, l, req)
	if err != nil {
		return reply{}, err
	}
	n.calls.keep(l)
	return answer, answer.refusal(id, host)
}

// A response is one server's part in askAll.
type response struct {
	reply
	server raft.Server
	err    error
}

// askAll asks servers side by side, and returns their responses in order.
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

// poll asks servers how they are.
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

// callers keeps one idle line to each host.
type callers struct {
	mu     sync.Mutex
	idle   map[string]*line
	closed bool
}

func (c *callers) take(host string) *line {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.idle[host]
	delete(c.idle, host)
	return l
}

func (c *callers) keep(l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.idle[l.host] != nil {
		l.Close()
		return
	}
	if c.idle == nil {
		c.idle = map[string]*line{}
	}
	c.idle[l.host] = l
}

// retain closes the lines to hosts that are no longer wanted.
func (c *callers) retain(wanted func(host string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for host, l := range c.idle {
		if !wanted(host) {
			l.Close()
			delete(c.idle, host)
		}
	}
}

func (c *callers) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.retain(func(string) bool { return false })
}
