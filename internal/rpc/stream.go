package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/op"
)

// StreamProtocol names the connections that each carry one action with an op.Upload.
//
// After the request, the server pulls the upload a chunk at a time, so it can
// refuse at any point without reading the rest. A reply with no body is followed
// by the chunks of a download. An empty chunk ends either.
const StreamProtocol = "stream/1"

const (
	chunkSize = 1 << 20
	// stallTimeout cuts off a side that has stopped in the middle of its data.
	stallTimeout = 2 * time.Minute
)

type stream struct{ conn net.Conn }

func (s stream) send(f frame) error {
	_ = s.conn.SetWriteDeadline(time.Now().Add(stallTimeout)) // the write reports a closed connection
	_, err := s.conn.Write(f.appendTo(nil))
	return err
}

// Write sends p as chunks.
func (s stream) Write(p []byte) (n int, _ error) {
	for n < len(p) {
		chunk := p[n:min(n+chunkSize, len(p))]
		if err := s.send(frame{typ: frameChunk, body: chunk}); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

func (s stream) expect(typ frameType) (frame, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(stallTimeout)) // the read reports a closed connection
	f, err := readFrame(s.conn, chunkSize)
	if errors.Is(err, io.EOF) {
		return f, io.ErrUnexpectedEOF // only an empty chunk is a proper end
	}
	if err == nil && f.typ != typ {
		return f, fmt.Errorf("unexpected frame type %d", f.typ)
	}
	return f, err
}

// stream sends a request whose body is an upload, on a new connection.
func (p *pool) stream(ctx context.Context, to destination, request Request, upload op.Upload) (Reply, error) {
	conn, err := p.dialer.Dial(ctx, to.datacenter, to.addr, StreamProtocol)
	if err != nil {
		return Reply{}, err
	}
	// The connection outlives this call if a download follows.
	ctx, hangUp := context.WithCancel(ctx)
	unhook := context.AfterFunc(p.ctx, hangUp)
	context.AfterFunc(ctx, func() {
		unhook()
		conn.Close()
	})
	s := stream{conn}
	reply, err := s.request(request, upload)
	if err != nil || reply.Body != nil {
		hangUp()
		return reply, err
	}
	reply.Body = op.Download(func(w io.Writer) error {
		defer hangUp()
		return s.download(w)
	})
	return reply, nil
}

func (s stream) request(request Request, upload op.Upload) (Reply, error) {
	next, err := newFrame(frameRequest, &request, nil, chunkSize)
	if err != nil {
		return Reply{}, err
	}
	chunk := make([]byte, chunkSize)
	for {
		var answer frame
		if err = s.send(next); err == nil {
			answer, err = readFrame(s.conn, maxReplySize)
		}
		if err != nil {
			return Reply{}, model.ErrUncertain.Errorf("lost the connection to server %s: %w", s.conn.RemoteAddr(), err)
		}
		if answer.typ != framePull {
			return decodeReply(answer)
		}
		n, err := fill(chunk, upload)
		if err != nil {
			return Reply{}, model.ErrInvalid.Errorf("the upload broke off: %w", err)
		}
		next = frame{typ: frameChunk, body: chunk[:n]}
	}
}

// fill reads until chunk is full or the upload ends. io.ReadFull would not do: it reports
// a short last chunk as io.ErrUnexpectedEOF, the same as an upload that broke off.
func fill(chunk []byte, upload io.Reader) (n int, err error) {
	for n < len(chunk) && err == nil {
		var more int
		more, err = upload.Read(chunk[n:])
		n += more
	}
	if errors.Is(err, io.EOF) {
		return n, nil
	}
	return n, err
}

func (s stream) download(w io.Writer) error {
	for {
		f, err := s.expect(frameChunk)
		if err != nil {
			return fmt.Errorf("lost the connection to server %s: %w", s.conn.RemoteAddr(), err)
		}
		if len(f.body) == 0 {
			return nil
		}
		if _, err := w.Write(f.body); err != nil {
			return err
		}
	}
}

// ServeStream serves the one request on a connection of StreamProtocol. Its own
// failures reach the caller as a broken connection.
func ServeStream(conn net.Conn, handler Handler) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s := stream{conn}
	request := Request{Body: s.upload(), From: conn.RemoteAddr().String()}
	if f, err := s.expect(frameRequest); err != nil || codec.Unmarshal(f.head, &request) != nil {
		return
	}
	reply, err := handler.Serve(ctx, request)
	if err != nil {
		reply = Reply{Err: model.Flatten(err), Leader: reply.Leader}
	}
	download, _ := reply.Body.(op.Download)
	if download != nil {
		reply.Body = nil
	}
	f, err := newFrame(frameReply, &reply, reply.Body, maxReplySize)
	if err == nil && s.send(f) == nil && download != nil && download(s) == nil {
		_ = s.send(frame{typ: frameChunk})
	}
}

func (s stream) upload() op.Upload {
	var chunk []byte
	var err error
	return func(p []byte) (int, error) {
		if len(chunk) == 0 && err == nil {
			chunk, err = s.pull()
		}
		n := copy(p, chunk)
		chunk = chunk[n:]
		return n, err
	}
}

func (s stream) pull() ([]byte, error) {
	if err := s.send(frame{typ: framePull}); err != nil {
		return nil, err
	}
	f, err := s.expect(frameChunk)
	if err != nil {
		return nil, err
	}
	if len(f.body) == 0 {
		return nil, io.EOF
	}
	return f.body, nil
}
