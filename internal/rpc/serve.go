package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/rpc/budget"
)

// Protocol names the connections that carry operations.
const Protocol = "rpc/1"

// maxCallsPerConn bounds the goroutines that one agent can hold on a server.
const maxCallsPerConn = 1 << 16

// ServeConn serves the requests on one connection until it ends, which cancels them.
func ServeConn(conn net.Conn, handler Handler) {
	s := &serverConn{
		link: newLink(conn), handler: handler, from: conn.RemoteAddr().String(),
		replies: budget.NewPeerAnswers(), calls: map[uint64]context.CancelFunc{},
	}
	s.workers = newWorkers(s.link.ctx)
	s.link.receive(s.receive)
	s.workers.running.Wait()
}

type serverConn struct {
	link    *link
	handler Handler
	from    string
	workers *workers
	replies budget.Answers

	mu    sync.Mutex
	calls map[uint64]context.CancelFunc
}

func (s *serverConn) receive() error {
	p, err := readPrefix(s.link.in, maxRequestSize)
	switch {
	case err != nil:
		return err
	case p.typ == frameRequest:
		return s.receiveRequest(p)
	case p.typ == frameCancel && p.size == 0:
		s.end(p.call)
	case p.typ == framePing && p.size == 0:
		s.link.awaitRoom()
		s.link.send(frame{typ: framePong})
	default:
		return fmt.Errorf("unexpected frame of type %d and %d bytes", p.typ, p.size)
	}
	return nil
}

// receiveRequest reads a request and starts or refuses it. An error ends the connection.
func (s *serverConn) receiveRequest(p prefix) error {
	in := io.Reader(s.link.in)
	var share *budget.Share
	if p.size > budget.Small {
		// The deadline is for a peer that sends half of a frame.
		_ = s.link.conn.SetReadDeadline(time.Now().Add(stallTimeout)) // the read reports a closed connection
		defer func() { _ = s.link.conn.SetReadDeadline(time.Time{}) }()
		in = s.link.reading.Reader(in)
		var refusal error
		share, refusal = memory().requests.Take(s.link.ctx, p.size, &s.link.reading)
		if refusal != nil {
			s.refuse(p.call, refusal)
			_, err := io.CopyN(io.Discard, in, p.size) // skip to the next frame
			return err
		}
	}
	f, err := p.readRest(in)
	if err != nil {
		share.Release()
		return err
	}
	return s.start(f, share)
}

// start runs a request on a worker. The share is the memory under which the frame was
// read, or nil, and start sees to its release.
func (s *serverConn) start(f frame, share *budget.Share) error {
	request := Request{Body: f.payload(), From: s.from}
	if err := codec.Unmarshal(f.head, &request); err != nil {
		share.Release()
		return err
	}
	held, refusal := reserve(f, request.Wait > 0, share)
	if refusal != nil {
		s.refuse(f.call, refusal)
		return nil
	}
	ctx, err := s.begin(f.call)
	if err != nil {
		held.release()
		if errors.Is(err, model.ErrRateLimited) {
			s.refuse(f.call, err)
			return nil
		}
		return err
	}
	call := f.call
	s.workers.run(func() {
		defer held.release()
		defer s.end(call)
		reply, err := s.handler.Serve(ctx, request)
		if ctx.Err() == nil {
			s.reply(ctx, call, sizeReply(reply, err, request.MaxReply))
		}
	})
	return nil
}

func (s *serverConn) begin(call uint64) (context.Context, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[call] != nil {
		return nil, errors.New("call number is in use")
	}
	if len(s.calls) >= maxCallsPerConn {
		return nil, model.ErrRateLimited.Errorf("rate limit exceeded: %d calls are open from this agent", len(s.calls))
	}
	ctx, cancel := context.WithCancel(s.link.ctx)
	s.calls[call] = cancel
	return ctx, nil
}

func (s *serverConn) end(call uint64) {
	s.mu.Lock()
	cancel := s.calls[call]
	delete(s.calls, call)
	s.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}
