package rpc

import (
	"context"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc/budget"
)

// unaskedReply is the largest body, in bytes, that an HTTP caller's read brings before
// that caller has its turn. It is above the default limit on a value.
const unaskedReply = 1 << 20

// inTurn sends a request. If it is an HTTP caller's read with a large result, the
// server first gives only the size, and is asked again once this agent has memory
// for it. Callers that wait hold nothing meanwhile.
func (r *Router) inTurn(ctx context.Context, info op.Info, request Request) (Reply, error) {
	if !info.ReadOnly || !budget.TakesTurns(ctx) {
		return r.persist(ctx, info, request)
	}
	request.MaxReply = unaskedReply
	reply, err := r.persist(ctx, info, request)
	if err != nil {
		return reply, err
	}
	size := reply.Withheld
	if size == 0 {
		// This agent's own server withholds nothing, and nor does one of release 0.1.0.
		size = budget.SizeOf(reply.Body)
		if size <= unaskedReply || budget.TryTurn(ctx, size) {
			return reply, nil
		}
	}
	if err := budget.AwaitTurn(ctx, size); err != nil {
		return Reply{}, err
	}
	if request.Have == (Version{}) { // a result that replaces a copy adds none
		if err := budget.AdmitWatch(ctx, size, false); err != nil {
			return Reply{}, err
		}
	}
	request.MaxReply = 0
	return r.persist(ctx, info, request)
}

// A sizedReply is ready to be encoded.
type sizedReply struct {
	Reply
	size int64
}

// fit makes a reply of what a handler returned, for a caller who takes maxReply bytes.
func fit(reply Reply, err error, maxReply int64) sizedReply {
	if err != nil {
		return sizedReply{Reply{Err: model.Flatten(err), Leader: reply.Leader}, int64(len(err.Error()))}
	}
	size := budget.SizeOf(reply.Body)
	if maxReply > 0 && size > maxReply {
		reply.Body, reply.Withheld = nil, size
		return sizedReply{Reply: reply}
	}
	return sizedReply{reply, size}
}

func (s *serverConn) refuse(call uint64, err error) { s.reply(s.link.ctx, call, fit(Reply{}, err, 0)) }

// reply encodes a large reply only in its turn, which lasts until the peer has read it.
func (s *serverConn) reply(ctx context.Context, call uint64, reply sizedReply) {
	s.link.awaitRoom()
	own, shared, err := s.awaitTurn(ctx, reply)
	defer own.Release()
	defer shared.Release()
	var f frame
	if err == nil {
		f, err = reply.encode()
	}
	if err != nil {
		if ctx.Err() == nil {
			s.refuse(call, err)
		}
		return
	}
	f.call = call
	if written := s.link.send(f); written != nil {
		select {
		case <-written:
		case <-s.link.ctx.Done():
		}
	}
}

// awaitTurn takes a share of the connection's budget and then of the server's. Either
// may be nil.
func (s *serverConn) awaitTurn(ctx context.Context, reply sizedReply) (own, shared *budget.Share, err error) {
	size := reply.size
	if size <= budget.Small {
		return nil, nil, nil
	}
	// A reply that is passed on is in memory already, so it waits where a stalled peer is dropped.
	if _, passedOn := reply.Body.(codec.Raw); !passedOn {
		own, err = s.replies.For(size).Take(ctx, size, nil)
	}
	if err == nil {
		shared, err = memory().replies.For(size).Take(ctx, size, &s.link.writing)
	}
	if err != nil {
		// The handler has run, so a write must not be taken for refused.
		err = model.ErrUncertain.Errorf("the reply found no memory: %w", err)
	}
	return own, shared, err
}

func (r *sizedReply) encode() (_ frame, err error) {
	body := r.Body
	if r.size > budget.Small && body != nil {
		if body, err = encodeSized(body, r.size); err != nil {
			return frame{}, err
		}
	}
	return newFrame(frameReply, &r.Reply, body, maxReplySize)
}
