package check

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"

	"golang.org/x/net/http2"

	"muster/internal/model"
)

// maxFrameBytes is the largest frame that HTTP/2 lets a peer send unasked.
const maxFrameBytes = 16 << 10

func (p Prober) probeH2Ping(ctx context.Context, def model.CheckDefinition) Result {
	var config *tls.Config
	if def.H2PingUseTLS == nil || *def.H2PingUseTLS {
		config = p.tlsConfig(def)
		config.NextProtos = []string{http2.NextProtoTLS}
	}
	conn, err := dial(ctx, "tcp", def.H2PING, config)
	if err != nil {
		return failed("%v", err)
	}
	defer conn.Close()
	if err := ping(conn); err != nil {
		return failed("HTTP2 ping failed: %v", err)
	}
	return passed("HTTP2 ping was successful")
}

// ping works in frames because net/http has no call that sends one.
func ping(conn net.Conn) error {
	framer := http2.NewFramer(conn, conn)
	framer.SetMaxReadFrameSize(maxFrameBytes)
	if _, err := io.WriteString(conn, http2.ClientPreface); err != nil {
		return err
	}
	if err := framer.WriteSettings(); err != nil {
		return err
	}
	if err := framer.WritePing(false, [8]byte{}); err != nil {
		return err
	}
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return err
		}
		switch frame := frame.(type) {
		case *http2.PingFrame:
			if frame.IsAck() {
				return nil
			}
		case *http2.GoAwayFrame:
			return fmt.Errorf("the server is closing the connection: %v", frame.ErrCode)
		}
	}
}
