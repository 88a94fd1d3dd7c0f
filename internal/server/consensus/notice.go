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

// A notice is what one server tells another about taking over from an earlier
// cluster. A connection carries a challenge, one notice and its receipt.
type notice struct {
	Proof []byte // that the caller holds the cluster's secret

	// Permit lists the clusters that an operator has given up. Like an offer, it
	// needs no proof: it only matters to a server that has no cluster.
	Permit       []string
	Predecessors []string
	// Renew asks the leader for a new history. With Restore that begins with a
	// state, which follows in pieces of which the last is empty.
	Renew, Restore bool
}

type receipt struct {
	Remembered []string
	Err        *model.Error
}

// ServeSuccession takes one notice from another server.
func (n *Node) ServeSuccession(conn net.Conn) {
	defer conn.Close()
	select {
	case <-n.started:
	case <-n.ctx.Done():
		return
	}
	var got notice
	challenge := rand.Text()
	if conn.SetDeadline(time.Now().Add(idleTimeout)) != nil || send(conn, challenge) != nil || receive(conn, &got) != nil {
		return
	}
	key := n.record.Load().Secret
	var err error
	switch {
	case !got.Renew && len(got.Predecessors) == 0:
		n.takePermit(got.Permit)
	case key == "" || !hmac.Equal(got.Proof, key.proof(challenge)):
		err = errors.New("it does not know the caller as a server of its cluster")
	case got.Restore:
		err = n.restoreFrom(conn)
	case got.Renew:
		err = n.renew(n.ctx, nil)
	default:
		_, err = n.addPredecessors(got.Predecessors)
	}
	if conn.SetDeadline(time.Now().Add(idleTimeout)) == nil {
		_ = send(conn, receipt{Remembered: clustersOf(n.Remembered()), Err: model.Flatten(err)}) // the caller reports a lost receipt
	}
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

// notify sends a notice to the server at host, and after it the state if there is one.
func (n *Node) notify(ctx context.Context, host string, message notice, snapshot *state.Snapshot) (answer receipt, _ error) {
	conn, err := n.opts.Dialer.Dial(ctx, n.opts.Dialer.Datacenter, host, SuccessionProtocol)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	l := &line{Conn: conn, host: host}
	err = l.within(ctx, func() error {
		if err := receive(l, &l.challenge); err != nil {
			return err
		}
		message.Proof, message.Restore = n.record.Load().Secret.proof(l.challenge), snapshot != nil
		if err := send(l, message); err != nil {
			return err
		}
		if snapshot != nil {
			if err := sendPieces(l, snapshot); err != nil {
				return err
			}
		}
		return receive(l, &answer)
	})
	if err == nil && answer.Err != nil {
		err = answer.Err.Kind.Errorf("the server at %s refused: %s", host, answer.Err.Text)
	}
	return answer, err
}

// notifyAll sends a notice to the other servers side by side, and returns a receipt for each server.
func (n *Node) notifyAll(ctx context.Context, servers []raft.Server, message notice) []receipt {
	ctx, cancel := context.WithTimeout(ctx, foundingTimeout)
	defer cancel()
	receipts := make([]receipt, len(servers))
	var sending sync.WaitGroup
	for i, server := range servers {
		if server.ID == n.id() {
			continue
		}
		sending.Go(func() {
			answer, err := n.notify(ctx, hostOf(server.Address), message, nil)
			receipts[i] = receipt{answer.Remembered, model.Flatten(err)}
		})
	}
	sending.Wait()
	return receipts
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
