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
	for err := send(conn, challenge); err == nil; {
		var req request
		if conn.SetDeadline(time.Now().Add(idleTimeout)) != nil || receive(conn, &req) != nil || n.ctx.Err() != nil {
			return
		}
		e := n.engine.Load() // before the checks, so that it is never newer than the record they see
		answer := n.reply(req, n.admit(req, challenge))
		err = send(conn, answer)
		if req.Verb == verbRaft && answer.Err == nil && err == nil {
			if e != nil && conn.SetDeadline(time.Time{}) == nil {
				e.links.serve(conn)
			}
			return
		}
	}
}

// reply carries out a request unless it has been refused already.
func (n *Node) reply(req request, err error) (answer reply) {
	if err == nil {
		err = n.obey(req)
	}
	if err == nil && (req.Verb == verbTestify || req.Verb == verbFreeze) {
		answer.Announced, err = n.announced()
	}
	rec := n.record.Load()
	answer.ID, answer.Lineage, answer.Err = serverID(n.opts.NodeID, rec.DiskID), rec.Lineage, model.Flatten(err)
	if req.Verb != verbRaft {
		answer.Status, answer.Leading = n.Status(), n.Leading()
	}
	return answer
}

// admit checks that the caller may make the request.
func (n *Node) admit(req request, challenge string) error {
	n.meet(req.Lineage)
	switch rec := n.record.Load(); {
	case req.To != serverID(n.opts.NodeID, rec.DiskID):
		return errors.New("it was meant for another server") // the caller says more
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
	if m := n.peers.servers()[req.From]; m.Status == model.MemberAlive && m.RPCAddr().String() != req.At {
		return fmt.Errorf("the caller has moved or is a clone: server %s is alive at %s with its ID and disk", m.Name, m.RPCAddr())
	}
	return nil
}

func (n *Node) obey(req request) error {
	switch req.Verb {
	case verbStatus, verbTestify:
		return nil
	case verbReserve, verbEnlist:
		return n.consider(req)
	case verbRaft:
		return n.callBack(req.From, req.At)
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

// callBack checks the address of a peer that has moved. One that nobody can
// reach could otherwise still win an election.
func (n *Node) callBack(id raft.ServerID, host string) error {
	e := n.engine.Load()
	if e == nil {
		return errCut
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
