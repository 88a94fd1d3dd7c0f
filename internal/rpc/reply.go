package rpc

import (
	"context"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc/budget"
)

// maxUnreservedReply is the largest reply, in bytes, that the agent fetches for an HTTP request
// without first reserving memory. A KV value of the default maximum size fits.
const maxUnreservedReply = 1 << 20

// sendWithinBudget sends a request. For an HTTP request's read with a large result, the
// server first returns only the size. The agent waits until it has that much memory,
// and then asks again. So any number of such requests can wait without holding a result.
func (r *Router) sendWithinBudget(ctx context.Context, info op.Info, request Request) (Reply, error) {
	if !info.ReadOnly || !budget.TakesTurns(ctx) {
		return r.sendWithRetries(ctx, info, request)
	}
	request.MaxReply = maxUnreservedReply
	reply, err := r.sendWithRetries(ctx, info, request)
	if err != nil {
		return reply, err
	}
	size := reply.Withheld
	if size == 0 {
		// This agent's own server withholds nothing, and nor does one of release 0.1.0.
		size = budget.SizeOf(reply.Body)
		if size <= maxUnreservedReply || budget.TryTurn(ctx, size) {
			return reply, nil
		}
	}
	if err := budget.AwaitTurn(ctx, size); err != nil {
		return Reply{}, err
	}
	if request.Have == (Version{}) { // replacing a copy that the agent has takes no more memory
		if err := budget.AdmitWatch(ctx, size, false); err != nil {
			return Reply{}, err
		}
	}
	request.MaxReply = 0
	return r.sendWithRetries(ctx, info, request)
}

// A sizedReply is a reply with an estimate of its encoded size, in bytes.
type sizedReply struct {
	Reply
	size int64
}

// sizeReply makes a reply of what a handler returned. See Request.MaxReply for maxReply.
func sizeReply(reply Reply, err error, maxReply int64) sizedReply {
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

func (s *serverConn) refuse(call uint64, err error) {
	s.reply(s.link.ctx, call, sizeReply(Reply{}, err, 0), false)
}

// reply sends the reply to a call. It reserves memory before it encodes a large one,
// and releases that once the frame is written. Alone says that no other call is running.
func (s *serverConn) reply(ctx context.Context, call uint64, reply sizedReply, alone bool) {
	s.link.awaitRoom()
	own, shared, err := s.reserveReply(ctx, reply)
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
	send := s.link.send
	if alone {
		send = s.link.sendAlone
	}
	if written := send(f); written != nil {
		select {
		case <-written:
		case <-s.link.ctx.Done():
		}
	}
}

// reserveReply takes a share of the connection's budget and then of the server's. The
// first keeps one slow peer from using up the second. Either share may be nil.
func (s *serverConn) reserveReply(ctx context.Context, reply sizedReply) (own, shared *budget.Share, err error) {
	size := reply.size
	if size <= budget.Small {
		return nil, nil, nil
	}
	// A forwarded reply is in memory already, so waiting for the connection's budget would
	// save nothing. It goes straight to the server's, which drops peers that have stalled.
	if _, forwarded := reply.Body.(codec.Raw); !forwarded {
		own, err = s.replies().For(size).Take(ctx, size, nil)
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
