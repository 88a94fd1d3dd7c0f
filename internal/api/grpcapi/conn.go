package grpcapi

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"muster/internal/security/limit"
)

// refusalTime is how long a connection past the limit stays open, so that its caller hears why.
const refusalTime = time.Second

// handshaker finishes TLS where a listener has it, and gives each call its connection.
type handshaker struct {
	credentials.TransportCredentials
	timeout time.Duration
}

func newHandshaker(timeout time.Duration) handshaker {
	return handshaker{insecure.NewCredentials(), timeout}
}

func (h handshaker) ServerHandshake(accepted net.Conn) (net.Conn, credentials.AuthInfo, error) {
	info := connInfo{socket: accepted, excess: limit.Excess(accepted)}
	if info.excess != nil {
		time.AfterFunc(refusalTime, func() { accepted.Close() })
	}
	secure, isTLS := accepted.(*tls.Conn)
	if !isTLS {
		return accepted, info, nil
	}
	info.socket = secure.NetConn()
	ctx := context.Background()
	if h.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.timeout)
		defer cancel()
	}
	return accepted, info, secure.HandshakeContext(ctx)
}

// connInfo is what a call knows of its connection.
type connInfo struct {
	socket net.Conn // below any TLS
	excess error    // set if it came past the limit on connections
}

func (connInfo) AuthType() string { return "muster" }
