package consensus

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
	"muster/internal/state"
)

// SuccessionProtocol is the name under which the server port passes connections to ServeSuccession.
const SuccessionProtocol = "succession/1"

// A successionRequest is one step of a take-over that one server asks of another. A
// connection carries a challenge, one request and its reply.
type successionRequest struct {
	Proof []byte // that the caller holds the cluster's secret

	// Permit lists the clusters that an operator has given up. Like an offer, it
	// needs no proof: it only matters to a server that has no cluster.
	Permit       []string
	Predecessors []string
	// Renew asks the leader to start a new history. With Restore, that history starts from
	// a state which follows the request in pieces, ending with an empty one.
	Renew, Restore bool
}

type successionReply struct {
	Remembered []string
	Err        *model.Error
}

// ServeSuccession answers one successionRequest from another server.
func (n *Node) ServeSuccession(conn net.Conn) {
	defer conn.Close()
	select {
	case <-n.started:
	case <-n.ctx.Done():
		return
	}
	var req successionRequest
	challenge := rand.Text()
	if err := conn.SetDeadline(time.Now().Add(idleTimeout)); err != nil {
		return
	}
	if err := send(conn, challenge); err != nil {
		return
	}
	if err := receive(conn, &req); err != nil {
		return
	}
	key := n.record.Load().Secret
	var err error
	switch {
	case !req.Renew && len(req.Predecessors) == 0:
		n.storePermit(req.Permit)
	case key == "" || !hmac.Equal(req.Proof, key.proof(challenge)):
		err = errors.New("it does not know the caller as a server of its cluster")
	case req.Restore:
		err = n.restoreFrom(conn)
	case req.Renew:
		err = n.startHistory(n.ctx, nil)
	default:
		_, err = n.addPredecessors(req.Predecessors)
	}
	if err := conn.SetDeadline(time.Now().Add(idleTimeout)); err != nil {
		return
	}
	answer := successionReply{Remembered: clustersOf(n.Remembered()), Err: model.Flatten(err)}
	_ = send(conn, answer) // the caller reports a lost reply
}

func (n *Node) restoreFrom(conn net.Conn) error {
	pieces := &pieceReceiver{conn: conn}
	snapshot, err := state.Load(pieces)
	if err == nil {
		_, err = io.Copy(io.Discard, pieces)
	}
	if err != nil {
		return err
	}
	return n.Restore(n.ctx, snapshot)
}

// askSuccession sends a request to the server at host, followed by the state if there is
// one.
func (n *Node) askSuccession(ctx context.Context, host string, message successionRequest, snapshot *state.Snapshot) (answer successionReply, _ error) {
	conn, err := n.opts.Dialer.Dial(ctx, n.opts.Dialer.Datacenter, host, SuccessionProtocol)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	c := &controlConn{Conn: conn, host: host}
	err = c.runExchange(ctx, func() error {
		if err := receive(c, &c.challenge); err != nil {
			return err
		}
		message.Proof, message.Restore = n.record.Load().Secret.proof(c.challenge), snapshot != nil
		if err := send(c, message); err != nil {
			return err
		}
		if snapshot != nil {
			if err := sendPieces(c, snapshot); err != nil {
				return err
			}
		}
		return receive(c, &answer)
	})
	if err == nil && answer.Err != nil {
		err = answer.Err.Kind.Errorf("the server at %s refused: %s", host, answer.Err.Text)
	}
	return answer, err
}

// askSuccessionAll sends a request to the other servers concurrently. The replies are in
// the order of servers, and this server's own is empty.
func (n *Node) askSuccessionAll(ctx context.Context, servers []raft.Server, message successionRequest) []successionReply {
	ctx, cancel := context.WithTimeout(ctx, bootstrapTimeout)
	defer cancel()
	replies := make([]successionReply, len(servers))
	var sending sync.WaitGroup
	for i, server := range servers {
		if server.ID == n.id() {
			continue
		}
		sending.Go(func() {
			answer, err := n.askSuccession(ctx, hostOf(server.Address), message, nil)
			replies[i] = successionReply{answer.Remembered, model.Flatten(err)}
		})
	}
	sending.Wait()
	return replies
}

func sendPieces(w io.Writer, snapshot *state.Snapshot) error {
	if err := snapshot.Save(pieceSender{w}); err != nil {
		return err
	}
	return send(w, []byte{})
}

type pieceSender struct{ conn io.Writer }

func (s pieceSender) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, pieceSize) {
		if err := send(s.conn, piece); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

type pieceReceiver struct {
	conn  net.Conn
	piece []byte
	ended bool
}

func (r *pieceReceiver) Read(p []byte) (int, error) {
	if len(r.piece) == 0 && !r.ended {
		if err := errors.Join(r.conn.SetDeadline(time.Now().Add(idleTimeout)), receive(r.conn, &r.piece)); err != nil {
			return 0, err
		}
		r.ended = len(r.piece) == 0
	}
	if r.ended {
		return 0, io.EOF
	}
	n := copy(p, r.piece)
	r.piece = r.piece[n:]
	return n, nil
}
