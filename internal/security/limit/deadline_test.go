package limit

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAWriteGoesByTheLatestDeadline(t *testing.T) {
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer plain.Close()
	peer, err := net.Dial("tcp", plain.Addr().String())
	require.NoError(t, err)
	defer peer.Close()
	accepted, err := NewConns("").Watch(plain).Accept()
	require.NoError(t, err)
	defer accepted.Close()

	past, future, none := time.Unix(1, 0), time.Now().Add(time.Hour), time.Time{}
	for _, set := range []func(time.Time) error{accepted.SetWriteDeadline, accepted.SetDeadline} {
		for _, deadlines := range [][]time.Time{{past}, {past, none}, {past, none, past}, {past, future}, {future, past}, {none}} {
			for _, at := range deadlines {
				require.NoError(t, set(at))
			}
			_, err := accepted.Write([]byte("x"))
			if deadlines[len(deadlines)-1].Equal(past) {
				require.ErrorIs(t, err, os.ErrDeadlineExceeded, deadlines)
			} else {
				require.NoError(t, err, deadlines)
			}
		}
	}
}
