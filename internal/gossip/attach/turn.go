package attach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"muster/internal/lib/pace"
)

// A Turn is a byte that a server sends before the handshake: any number of TurnWait, and
// then TurnGo. A client that waits in line costs both ends far less than one that is turned
// away, and then calls every other server.
type Turn byte

// The turns. TurnWait comes at least every HeartbeatInterval.
const (
	TurnWait Turn = iota + 1
	TurnGo
)

const (
	// MaxLineWait bounds the wait in a line that moves. The client keeps to it too, since
	// whoever sends TurnWait has not yet proved to be one of its servers.
	MaxLineWait = time.Minute
	// maxNeedlessWait is how long a client waits in line while it has a server that works.
	maxNeedlessWait = 3 * time.Second
)

var errLongLine = errors.New("it is admitting many other clients")

// SendTurn tells a client whether it may begin its handshake.
func SendTurn(conn net.Conn, turn Turn) error {
	_ = conn.SetWriteDeadline(time.Now().Add(HandshakeTimeout)) // the write reports a closed connection
	_, err := conn.Write([]byte{byte(turn)})
	return errors.Join(err, conn.SetWriteDeadline(time.Time{}))
}

// ReadTurn waits for the server's next Turn. It closes the connection if none comes in time.
func ReadTurn(ctx context.Context, conn net.Conn) (Turn, error) {
	ctx, cancel := pace.WithPeerTimeout(ctx, HandshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	var data [1]byte
	_, err := io.ReadFull(conn, data[:])
	switch turn := Turn(data[0]); {
	case !stop():
		return 0, context.Cause(ctx)
	case err != nil:
		return 0, err
	case turn != TurnWait && turn != TurnGo:
		return 0, fmt.Errorf("it sent the unknown turn %d", turn)
	default:
		return turn, nil
	}
}

// waitInLine is called after a first TurnWait, and returns at TurnGo.
func (c *Client) waitInLine(ctx context.Context, conn net.Conn) error {
	began := time.Now()
	for {
		if turn, err := ReadTurn(ctx, conn); turn != TurnWait {
			return err
		}
		waited := time.Since(began)
		if waited >= MaxLineWait || waited >= maxNeedlessWait && c.need() != needAny {
			return errLongLine
		}
	}
}
