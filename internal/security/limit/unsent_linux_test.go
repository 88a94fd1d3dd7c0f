package limit

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/rpc/budget"
)

func TestTheKernelQueuesLittleForAPeerThatDoesNotRead(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	peer, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer peer.Close()
	require.NoError(t, peer.(*net.TCPConn).SetReadBuffer(budget.Small))
	accepted, err := NewConns("setting").Watch(listener).Accept()
	require.NoError(t, err)
	defer accepted.Close()

	require.NoError(t, accepted.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
	queued, err := accepted.Write(make([]byte, 64*budget.Piece))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Less(t, queued, 3*budget.Piece)
}
