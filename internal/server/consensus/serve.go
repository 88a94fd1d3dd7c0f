package consensus

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// idleTimeout ends a connection on which no request comes.
const idleTimeout = time.Minute

var errOtherEpoch = errors.New("the two servers have been through different recoveries")

// ServeConn answers another server, and returns when it is done with conn.
func (n *Node) ServeConn(conn net.Conn) {
	defer conn.Close()
	select {
	case <-n.started:
	case <-n.ctx.Done():
		return
	}
	challenge := rand.Text()
	if err := send(conn, challenge); err != nil {
		return
	}
	for {
		if err := conn.SetDeadline(time.Now().Add(idleTimeout)); err != nil {
			return
		}
		var req request
		if err := receive(conn, &req); err != nil || n.ctx.Err() != nil {
			return
		}
		// Load the engine before checking the caller. If a recovery comes in between, a
		// caller of the old epoch gets the stopped engine, and never the new one.
		e := n.engine.Load()
		refused := n.authorize(req, challenge)
		answer := n.reply(req, refused)
		if err := send(conn, answer); err != nil {
			return
		}
		if req.Verb != verbRaft || answer.Err != nil {
			continue
		}
		if e == nil {
			return
		}
		if err := conn.SetDeadline(time.Time{}); err == nil {
			e.streamLayer.serve(conn)
		}
		return
	}
}

// reply carries out a request and builds its reply. If err is not nil the request has been
// refused, and the reply only reports that.
func (n *Node) reply(req request, err error) (answer reply) {
	if err == nil {
		err = n.dispatch(req)
	}
	if err == nil && (req.Verb == verbRecoveryStatus || req.Verb == verbFreeze) {
		answer.Announced, err = n.announced()
	}
	rec := n.record.Load()
	answer.ID, answer.Lineage, answer.Err = serverID(n.opts.NodeID, rec.DiskID), rec.Lineage, model.Flatten(err)
	if req.Verb != verbRaft {
		answer.Status, answer.Leading = n.Status(), n.Leading()
	}
	return answer
}

// authorize checks that the caller may make the request. Status requests and offers need no
// secret, since servers use them before they share one.
func (n *Node) authorize(req request, challenge string) error {
	n.observeLineage(req.Lineage)
	switch rec := n.record.Load(); {
	case req.To != serverID(n.opts.NodeID, rec.DiskID):
		return errors.New("it was meant for another server") // reply.refusal gives the caller the details
	case req.Verb == verbStatus || req.Verb == verbReserve || req.Verb == verbEnlist:
		return nil
	case rec.Secret == "":
		return errors.New("it has not entered a cluster yet")
	case !hmac.Equal(req.Proof, rec.Secret.proof(challenge)):
		return errors.New("it does not know the caller as a server of its cluster")
	case !req.Lineage.same(rec.Lineage):
		return errOtherEpoch
	}
	// A copy of a voter's disk must not campaign, or leave, in the voter's name.
	if m := n.members.servers()[req.From]; m.Status == model.MemberAlive && m.RPCAddr().String() != req.At {
		return fmt.Errorf("the caller has moved or is a clone: server %s is alive at %s with its ID and disk", m.Name, m.RPCAddr())
	}
	return nil
}

func (n *Node) dispatch(req request) error {
	switch req.Verb {
	case verbStatus, verbRecoveryStatus:
		return nil
	case verbReserve, verbEnlist:
		return n.handleOffer(req)
	case verbRaft:
		return n.verifyCallerAddress(req.From, req.At)
	case verbLeave:
		return n.remove(n.ctx, req.From, "it is leaving")
	case verbTestDisk:
		return n.testDisk()
	case verbFreeze:
		return n.freeze()
	case verbRecover:
		return n.beginEpoch(req.Lineage, req.Reason)
	}
	return model.ErrUnsupported.Errorf("its version does not know the request %q", req.Verb)
}

// verifyCallerAddress dials a peer that has moved, at its new address. A server that nobody
// can dial could otherwise still win an election over its own outgoing connections.
func (n *Node) verifyCallerAddress(id raft.ServerID, host string) error {
	e := n.engine.Load()
	if e == nil {
		return errRaftUnavailable
	}
	if recorded, isPeer := e.server(id); !isPeer || hostOf(recorded.Address) == host {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, askTimeout)
	defer cancel()
	if _, err := n.askAt(ctx, id, host, request{Verb: verbStatus}); err != nil {
		return fmt.Errorf("it cannot reach the caller at its new advertised address: %w", err)
	}
	return nil
}
