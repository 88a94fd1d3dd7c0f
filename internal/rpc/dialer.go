package rpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

const dialTimeout = 3 * time.Second

// hello opens every connection to the server port, inside TLS if that is on.
type hello struct {
	Protocol   string // what the connection will carry
	Datacenter string // the one the caller means to reach
	ClusterID  string // the cluster that the caller takes that datacenter for, if any
}

// welcome answers a hello.
type welcome struct{ Refusal string }

// Dialer connects to the server port of other agents.
type Dialer struct {
	Datacenter string
	ClusterID  func() string
	// RemoteClusterID returns the cluster that another datacenter is known as, or "". It may be nil.
	RemoteClusterID func(datacenter string) string
	// Source is the address that connections start from, unless it is unset or a wildcard.
	Source netip.Addr
	// TLS returns the settings for reaching a server, or nil for plain TCP. It may be nil.
	TLS func(datacenter, addr string) *tls.Config
}

// Dial opens a connection that the Mux at addr hands to its handler of protocol.
// It fails with model.ErrUnreachable.
func (d *Dialer) Dial(ctx context.Context, datacenter, addr, protocol string) (net.Conn, error) {
	ctx, cancel := pace.WithPeerTimeout(ctx, dialTimeout)
	defer cancel()
	var dialer net.Dialer
	if _, err := netip.ParseAddrPort(addr); err != nil {
		dialer.Timeout = dialTimeout // which it shares between the addresses of a name
	}
	if d.Source.IsValid() && !d.Source.IsUnspecified() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(d.Source, 0))
	}
	tcp, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, model.ErrUnreachable.Errorf("server %s is unreachable: %w", addr, cmp.Or(context.Cause(ctx), err))
	}
	conn := tcp
	if d.TLS != nil {
		if config := d.TLS(datacenter, addr); config != nil {
			conn = tls.Client(tcp, config)
		}
	}
	greeting := hello{Protocol: protocol, Datacenter: datacenter}
	if datacenter == d.Datacenter {
		greeting.ClusterID = d.ClusterID()
	} else if d.RemoteClusterID != nil {
		greeting.ClusterID = d.RemoteClusterID(datacenter)
	}
	stop := context.AfterFunc(ctx, func() { tcp.Close() })
	err = greet(conn, greeting)
	if !stop() {
		err = fmt.Errorf("no handshake: %w", context.Cause(ctx))
	}
	if err != nil {
		tcp.Close()
		return nil, model.ErrUnreachable.Errorf("server %s is unreachable: %w", addr, err)
	}
	return conn, nil
}

func greet(conn net.Conn, greeting hello) error {
	if err := writeHandshake(conn, greeting); err != nil {
		return err
	}
	var answer welcome
	if err := readHandshake(conn, &answer); err != nil {
		return err
	}
	if answer.Refusal != "" {
		return fmt.Errorf("it refused the connection: %s", answer.Refusal)
	}
	return nil
}

func writeHandshake(conn net.Conn, message any) error {
	f, err := newFrame(frameHello, message, nil, maxHelloSize)
	if err == nil {
		_, err = conn.Write(f.appendTo(nil))
	}
	return err
}

func readHandshake(conn net.Conn, message any) error {
	f, err := readFrame(conn, maxHelloSize)
	if errors.Is(err, model.ErrTooLarge) || err == nil && f.typ != frameHello {
		return errors.New("the other side does not speak Muster's RPC")
	}
	if err != nil {
		return err
	}
	return codec.Unmarshal(f.head, message)
}
