package rpc

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/rpc/budget"
)

func TestASlowPeerDoesNotHoldUpTheRepliesOfOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := strings.Repeat("v", 2<<20)
		ask := func(calls uint64) net.Conn {
			ours, theirs := net.Pipe()
			go NewServer(handlerFunc(func(context.Context, Request) (Reply, error) { return Reply{Body: body}, nil }), nil).ServeConn(ours)
			request, _ := newFrame(frameRequest, &Request{}, nil, maxRequestSize)
			for request.call = range calls {
				_, err := theirs.Write(request.appendTo(nil))
				require.NoError(t, err)
			}
			synctest.Wait()
			return theirs
		}
		slow := ask(100)
		go func() {
			for err := error(nil); err == nil; _, err = io.CopyN(io.Discard, slow, budget.Piece) {
				time.Sleep(time.Second)
			}
		}()
		began, fast := time.Now(), ask(1)
		reply, err := readFrame(fast, maxReplySize)
		waited := time.Since(began)
		slow.Close()
		fast.Close()
		time.Sleep(2 * time.Second)

		require.NoError(t, err)
		require.Greater(t, len(reply.body), len(body))
		require.Zero(t, waited)
	})
}
