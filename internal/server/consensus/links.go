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

// links is the raft.StreamLayer of one engine. It knows every connection, so
// that it can cut them.
type links struct {
	node     *Node
	engine   *engine
	incoming chan net.Conn
	closed   chan struct{}

	mu   sync.Mutex
	open map[*link]struct{}
	thaw time.Time // no link is made before it
}

// A link is one of Raft's connections.
type link struct {
	net.Conn
	to     raft.ServerID // empty if it came in
	boot   model.Boot    // of that server, as gossip had it
	owner  *links
	closed chan struct{}

	// These belong to the call that is using the link.
	timeout  time.Duration // zero if it has no deadline
	extended time.Time
}

const (
	// writeChunk is the progress for which a call's deadline is extended.
	writeChunk = 32 << 10
	// maxIncoming bounds the calls that pile up while Raft waits for the disk. Their
	// callers give up and dial again, but each holds its link until Raft answers.
	maxIncoming = 64
)

var errCut = errors.New("Raft is stopped or frozen for a recovery")

func newLinks(n *Node, e *engine) *links {
	return &links{node: n, engine: e, incoming: make(chan net.Conn), closed: make(chan struct{}), open: map[*link]struct{}{}}
}

func (ls *links) add(conn net.Conn, to raft.ServerID) (*link, error) {
	l := &link{Conn: conn, to: to, boot: ls.node.peers.servers()[to].Boot, owner: ls, closed: make(chan struct{})}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.engine.ctx.Err() != nil || time.Now().Before(ls.thaw) || to == "" && ls.countIncoming() >= maxIncoming {
		conn.Close()
		return nil, errCut
	}
	ls.open[l] = struct{}{}
	return l, nil
}

// countIncoming needs mu.
func (ls *links) countIncoming() (n int) {
	for l := range ls.open {
		if l.to == "" {
			n++
		}
	}
	return n
}

// SetDeadline is how Raft begins a call. Write moves the deadline as the call is sent.
func (l *link) SetDeadline(deadline time.Time) error {
	l.extended = time.Now()
	l.timeout = max(0, deadline.Sub(l.extended))
	return l.Conn.SetDeadline(deadline)
}

// Write lets a large call take as long as a slow network needs.
func (l *link) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		n, err := l.Conn.Write(chunk)
		written += n
		if err == nil && l.timeout > 0 && time.Since(l.extended) > l.timeout/10 {
			err = l.SetDeadline(time.Now().Add(l.timeout))
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Read reports a link that was cut as one that ended, which Raft does not log.
func (l *link) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) || errors.Is(err, io.ErrClosedPipe) {
		err = io.EOF
	}
	return n, err
}

func (l *link) Close() error {
	l.owner.mu.Lock()
	if _, open := l.owner.open[l]; open {
		delete(l.owner.open, l)
		close(l.closed)
	}
	l.owner.mu.Unlock()
	return l.Conn.Close()
}

func (ls *links) cut(which func(*link) bool) {
	var doomed []*link
	ls.mu.Lock()
	for l := range ls.open {
		if which(l) {
			doomed = append(doomed, l)
		}
	}
	ls.mu.Unlock()
	for _, l := range doomed {
		l.Close()
	}
}

// freeze cuts every link and makes none for a while. Whatever this server has
// acknowledged is in its log by the time that it returns.
func (ls *links) freeze(d time.Duration) {
	ls.mu.Lock()
	ls.thaw = time.Now().Add(d)
	ls.mu.Unlock()
	ls.cutAll()
}

func (ls *links) cutAll() { ls.cut(func(*link) bool { return true }) }

func (ls *links) frozen() bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return time.Now().Before(ls.thaw)
}

// dropStale cuts the links to servers that have restarted. If one moved, Raft
// would otherwise wait out a timeout on each.
func (ls *links) dropStale() {
	for {
		changed, members := ls.node.gossip.Changed(), ls.node.peers.servers()
		ls.cut(func(l *link) bool {
			m, known := members[l.to]
			return known && l.boot != model.Boot{} && l.boot != m.Boot
		})
		select {
		case <-changed:
		case <-ls.engine.ctx.Done():
			return
		}
	}
}

// serve gives conn to Raft, and returns when it is closed.
func (ls *links) serve(conn net.Conn) {
	l, err := ls.add(conn, "")
	if err != nil {
		return
	}
	select {
	case ls.incoming <- l:
		<-l.closed
	case <-l.closed:
	}
}

func (ls *links) Accept() (net.Conn, error) {
	select {
	case conn := <-ls.incoming:
		return conn, nil
	case <-ls.closed:
		return nil, net.ErrClosed
	}
}

func (ls *links) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id, _ := splitAddress(address)
	if id == ls.engine.self.ID {
		near, far := net.Pipe()
		go ls.serve(far)
		return ls.add(near, id)
	}
	ctx, cancel := context.WithTimeout(ls.engine.ctx, timeout)
	defer cancel()
	l, err := ls.node.connect(ctx, ls.node.peers.locate(address))
	if err != nil {
		return nil, err
	}
	answer, err := ls.node.exchange(ctx, l, request{Verb: verbRaft, To: id})
	if err == nil {
		err = answer.refusal(id, l.host)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return ls.add(l.Conn, id)
}

// Close is called once, by the transport.
func (ls *links) Close() error {
	close(ls.closed)
	ls.cutAll()
	return nil
}

func (ls *links) Addr() net.Addr { return ownAddress(ls.engine.self.Address) }

type ownAddress string

func (ownAddress) Network() string  { return "tcp" }
func (a ownAddress) String() string { return string(a) }
