package check

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"

	"muster/internal/model"
)

// dial connects, over TLS if there is a config. Reads and writes on the
// connection fail with os.ErrDeadlineExceeded once ctx has ended.
func dial(ctx context.Context, network, address string, config *tls.Config) (net.Conn, error) {
	connect := new(net.Dialer).DialContext
	if config != nil {
		connect = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := connect(ctx, network, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	return conn, nil
}

func (p Prober) probeTCP(ctx context.Context, def model.CheckDefinition) Result {
	label, config := "TCP", (*tls.Config)(nil)
	if def.TCPUseTLS {
		label, config = "TCP+TLS", p.tlsConfig(def)
	}
	conn, err := dial(ctx, "tcp", def.TCP, config)
	if err != nil {
		return failed("%v", err)
	}
	defer conn.Close()
	return passed("%s connect %s: Success", label, def.TCP)
}

// probeUDP passes on silence as well as on a reply, because many UDP services
// never answer. Only a refusal shows that nothing is listening.
func probeUDP(ctx context.Context, def model.CheckDefinition) Result {
	conn, err := dial(ctx, "udp", def.UDP, nil)
	if err != nil {
		return failed("%v", err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte(userAgent)); err != nil {
		return failed("%v", err)
	}
	// Windows fails a read into a buffer that is smaller than the datagram.
	if _, err := conn.Read(make([]byte, 64<<10)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return failed("%v", err)
	}
	return passed("UDP connect %s: Success", def.UDP)
}
