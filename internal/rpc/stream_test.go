package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
)

type streamHandler func(context.Context, Request) (Reply, error)

func (h streamHandler) Serve(ctx context.Context, request Request) (Reply, error) {
	return h(ctx, request)
}

// relayedStream returns a way to reach the handler through a server that only forwards.
func relayedStream(t *testing.T, handler streamHandler) func(upload io.Reader) (Reply, error) {
	noCluster := func() string { return "" }
	p := newPool(&Dialer{Datacenter: "dc1", ClusterID: noCluster})
	t.Cleanup(func() { p.close(errShutdown) })
	listen := func(handler streamHandler) destination {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		mux := NewMux(MuxOptions{Datacenter: "dc1", ClusterID: noCluster, Logger: testutil.Logger(t)})
		mux.Handle(StreamProtocol, func(conn net.Conn) { ServeStream(conn, handler) })
		mux.Serve(listener)
		t.Cleanup(mux.Close)
		return destination{"dc1", listener.Addr().String()}
	}
	last := listen(handler)
	first := listen(func(ctx context.Context, request Request) (Reply, error) { return p.call(ctx, last, request) })
	return func(upload io.Reader) (Reply, error) {
		return p.call(t.Context(), first, Request{Op: "Test", Body: op.Upload(upload.Read)})
	}
}

func TestStreamCarriesDataBothWays(t *testing.T) {
	call := relayedStream(t, func(_ context.Context, request Request) (Reply, error) {
		data, err := io.ReadAll(request.Body.(op.Upload))
		return Reply{Body: op.Download(func(w io.Writer) error {
			_, err := w.Write(data)
			return err
		})}, err
	})
	for _, size := range []int{0, 1, chunkSize, 2*chunkSize + 1} {
		sent := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		reply, err := call(bytes.NewReader(sent))
		if err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if err := reply.Body.(op.Download)(&got); err != nil || !bytes.Equal(got.Bytes(), sent) {
			t.Errorf("sent %d bytes, and got %d back: %v", size, got.Len(), err)
		}
	}
}

func TestRefusedStreamLeavesItsUploadUnread(t *testing.T) {
	call := relayedStream(t, func(context.Context, Request) (Reply, error) { return Reply{}, model.ErrNoLeader })
	upload := strings.NewReader("data")
	if _, err := call(upload); !errors.Is(err, model.ErrNoLeader) || upload.Len() != len("data") {
		t.Errorf("got %v with %d bytes left", err, upload.Len())
	}
}

func TestBrokenUploadDoesNotPassForAWholeOne(t *testing.T) {
	seen := make(chan error, 1)
	call := relayedStream(t, func(_ context.Context, request Request) (Reply, error) {
		_, err := io.ReadAll(request.Body.(op.Upload))
		seen <- err
		return Reply{}, err
	})
	_, err := call(io.MultiReader(bytes.NewReader(make([]byte, chunkSize+1)), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if handled := <-seen; !errors.Is(err, model.ErrInvalid) || handled == nil {
		t.Errorf("the caller got %v, and the handler %v", err, handled)
	}
}

func TestBrokenDownloadDoesNotPassForAWholeOne(t *testing.T) {
	call := relayedStream(t, func(context.Context, Request) (Reply, error) {
		return Reply{Body: op.Download(func(w io.Writer) error {
			_, _ = w.Write([]byte("half"))
			return errors.New("broken")
		})}, nil
	})
	reply, err := call(strings.NewReader(""))
	if err != nil {
		t.Fatal(err)
	}
	if err := reply.Body.(op.Download)(io.Discard); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
