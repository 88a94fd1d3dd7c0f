package consensus

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// streamLayer is the raft.StreamLayer of one engine. It tracks every connection, so that it
// can close them for a freeze or when a server restarts.
type streamLayer struct {
	node     *Node
	engine   *engine
	incoming chan net.Conn
	closed   chan struct{}

	mu          sync.Mutex
	open        map[*raftConn]struct{}
	frozenUntil time.Time // no connection is made or accepted before this
}

// A raftConn is one of Raft's connections.
type raftConn struct {
	net.Conn
	to     raft.ServerID // empty for an incoming connection
	boot   model.Boot    // of that server, as gossip had it
	owner  *streamLayer
	closed chan struct{}

	// These belong to the call that is using the connection.
	timeout  time.Duration // zero if it has no deadline
	extended time.Time
}

const (
	// writeChunk is how many bytes count as progress, which extends a call's deadline.
	writeChunk = 32 << 10
	// maxIncoming bounds the calls that pile up while Raft waits for the disk. Their
	// callers give up and dial again, but each holds its connection until Raft answers.
	maxIncoming = 64
)

var errRaftUnavailable = errors.New("Raft is stopped or frozen for a recovery")

func newStreamLayer(n *Node, e *engine) *streamLayer {
	return &streamLayer{node: n, engine: e, incoming: make(chan net.Conn), closed: make(chan struct{}), open: map[*raftConn]struct{}{}}
}

func (s *streamLayer) add(conn net.Conn, to raft.ServerID) (*raftConn, error) {
	c := &raftConn{Conn: conn, to: to, boot: s.node.members.servers()[to].Boot, owner: s, closed: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	stopped := s.engine.ctx.Err() != nil
	frozen := time.Now().Before(s.frozenUntil)
	tooMany := to == "" && s.countIncoming() >= maxIncoming
	if stopped || frozen || tooMany {
		conn.Close()
		return nil, errRaftUnavailable
	}
	s.open[c] = struct{}{}
	return c, nil
}

// countIncoming counts the incoming connections. The caller holds mu.
func (s *streamLayer) countIncoming() (n int) {
	for c := range s.open {
		if c.to == "" {
			n++
		}
	}
	return n
}

// SetDeadline is how Raft begins a call. Write moves the deadline as the call is sent.
func (c *raftConn) SetDeadline(deadline time.Time) error {
	c.extended = time.Now()
	c.timeout = max(0, deadline.Sub(c.extended))
	return c.Conn.SetDeadline(deadline)
}

// Write lets a large call take as long as a slow network needs.
func (c *raftConn) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		n, err := c.Conn.Write(chunk)
		written += n
		if err == nil && c.timeout > 0 && time.Since(c.extended) > c.timeout/10 {
			err = c.SetDeadline(time.Now().Add(c.timeout))
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Read reports a connection that was closed here as io.EOF, which Raft does not log.
func (c *raftConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) || errors.Is(err, io.ErrClosedPipe) {
		err = io.EOF
	}
	return n, err
}

func (c *raftConn) Close() error {
	c.owner.mu.Lock()
	if _, open := c.owner.open[c]; open {
		delete(c.owner.open, c)
		close(c.closed)
	}
	c.owner.mu.Unlock()
	return c.Conn.Close()
}

func (s *streamLayer) closeMatching(matches func(*raftConn) bool) {
	var matching []*raftConn
	s.mu.Lock()
	for c := range s.open {
		if matches(c) {
			matching = append(matching, c)
		}
	}
	s.mu.Unlock()
	for _, c := range matching {
		c.Close()
	}
}

// freeze closes every connection and allows no new one for d. Raft stores entries before it
// acknowledges them, so once this returns the log holds everything that this server has
// acknowledged, and it can acknowledge nothing more.
func (s *streamLayer) freeze(d time.Duration) {
	s.mu.Lock()
	s.frozenUntil = time.Now().Add(d)
	s.mu.Unlock()
	s.closeAll()
}

func (s *streamLayer) closeAll() { s.closeMatching(func(*raftConn) bool { return true }) }

func (s *streamLayer) frozen() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.frozenUntil)
}

// dropStale closes the connections to servers that have restarted. If one has moved, Raft
// would otherwise wait out a timeout on each.
func (s *streamLayer) dropStale() {
	for {
		changed, members := s.node.gossip.Changed(), s.node.members.servers()
		s.closeMatching(func(c *raftConn) bool {
			m, known := members[c.to]
			return known && c.boot != model.Boot{} && c.boot != m.Boot
		})
		select {
		case <-changed:
		case <-s.engine.ctx.Done():
			return
		}
	}
}

// serve gives conn to Raft, and returns when it is closed.
func (s *streamLayer) serve(conn net.Conn) {
	c, err := s.add(conn, "")
	if err != nil {
		return
	}
	select {
	case s.incoming <- c:
		<-c.closed
	case <-c.closed:
	}
}

func (s *streamLayer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id, _ := splitAddress(address)
	if id == s.engine.self.ID {
		near, far := net.Pipe()
		go s.serve(far)
		return s.add(near, id)
	}
	ctx, cancel := context.WithTimeout(s.engine.ctx, timeout)
	defer cancel()
	c, err := s.node.connect(ctx, s.node.members.locate(address))
	if err != nil {
		return nil, err
	}
	answer, err := s.node.exchange(ctx, c, request{Verb: verbRaft, To: id})
	if err == nil {
		err = answer.refusal(id, c.host)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return s.add(c.Conn, id)
}

// Close is called once, by the transport.
func (s *streamLayer) Close() error {
	close(s.closed)
	s.closeAll()
	return nil
}

func (s *streamLayer) Addr() net.Addr { return ownAddress(s.engine.self.Address) }

type ownAddress string

func (ownAddress) Network() string  { return "tcp" }
func (a ownAddress) String() string { return string(a) }
