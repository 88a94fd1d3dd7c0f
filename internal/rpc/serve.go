package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/rpc/budget"
)

// Protocol names the connections that carry operations.
const Protocol = "rpc/1"

// maxCallsPerConn bounds the calls that one agent can hold open on a server.
const maxCallsPerConn = 1 << 16

// A Server serves the connections that carry operations.
type Server struct {
	handler   Handler
	fleetSize func() int
	workers   *workers
}

// NewServer returns a Server. The function gives the number of nodes in the datacenter, by
// which agents pace their retries. It must be cheap, and may be nil.
func NewServer(handler Handler, fleetSize func() int) *Server {
	return &Server{handler: handler, fleetSize: fleetSize, workers: newWorkers()}
}

// ServeConn serves the requests on one connection until it ends, which cancels them.
func (server *Server) ServeConn(conn net.Conn) {
	s := &serverConn{
		Server: server, link: newLink(conn), from: conn.RemoteAddr().String(),
		replies: sync.OnceValue(budget.NewPeerAnswers), calls: map[uint64]*serverCall{},
	}
	s.link.receive(s.receive)
	s.mu.Lock()
	for _, call := range s.calls {
		call.abandon()
	}
	s.mu.Unlock()
	s.open.Wait()
}

type serverConn struct {
	*Server
	link      *link
	from      string
	replies   func() budget.Answers // made at the first large reply
	announced int                   // the fleet's size, as the agent was last told
	running   atomic.Int64          // open calls that are not parked

	mu    sync.Mutex
	calls map[uint64]*serverCall
	open  sync.WaitGroup // of the calls
}

func (s *serverConn) receive() error {
	p, err := readPrefix(s.link.in, maxRequestSize)
	switch {
	case err != nil:
		return err
	case p.typ == frameRequest:
		s.announceFleet()
		return s.receiveRequest(p)
	case p.typ == frameCancel && p.size == 0:
		s.cancel(p.call)
	case p.typ == framePing && p.size == 0:
		s.link.awaitRoom()
		s.announceFleet()
		s.link.sendAlone(frame{typ: framePong})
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
	call := &serverCall{conn: s, number: f.call, held: held, maxReply: request.MaxReply, running: true}
	if err := s.begin(call); err != nil {
		held.release()
		if errors.Is(err, model.ErrRateLimited) {
			s.refuse(f.call, err)
			return nil
		}
		return err
	}
	s.workers.run(func() { call.serve(request) })
	return nil
}

func (s *serverConn) begin(call *serverCall) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls[call.number] != nil {
		return errors.New("call number is in use")
	}
	if len(s.calls) >= maxCallsPerConn {
		return model.ErrRateLimited.Errorf("rate limit exceeded: %d calls are open from this agent", len(s.calls))
	}
	// ServeConn cancels it when the link closes, which costs less than a child of the link's context.
	call.ctx, call.cancel = context.WithCancel(context.Background())
	call.light = len(s.calls) < maxLightCalls
	s.calls[call.number] = call
	s.open.Add(1)
	s.running.Add(1)
	return nil
}

func (s *serverConn) cancel(number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call := s.calls[number]; call != nil {
		call.abandon()
	}
}

func (s *serverConn) end(call *serverCall) {
	s.mu.Lock()
	delete(s.calls, call.number)
	s.mu.Unlock()
	call.cancel()
	call.held.release()
	s.running.Add(-1)
	s.open.Done()
}
