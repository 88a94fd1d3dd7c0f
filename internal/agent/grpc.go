package agent

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc"

	"muster/internal/api/grpcapi"
	"muster/internal/config"
)

// grpcPorts are the gRPC ports that the agent has opened.
type grpcPorts struct {
	open      config.GRPC // the configuration, less a default port that was taken
	listeners []net.Listener
}

// listenGRPC comes before the HTTP API starts, so that its first answer reports the right ports.
func (a *Agent) listenGRPC() error {
	a.grpc.open = a.cfg.GRPC
	if err := a.openGRPCPort(&a.grpc.open.Plain, "ports.grpc", nil); err != nil {
		return err
	}
	if err := a.openGRPCPort(&a.grpc.open.TLS, "ports.grpc_tls", a.tls.GRPC()); err != nil {
		return err
	}
	a.advertisePeering()
	return nil
}

func (a *Agent) openGRPCPort(port *config.GRPCPort, key string, secure *tls.Config) error {
	var opened []config.Listener
	for _, address := range port.Listeners {
		listener, err := listen(address, a.cfg.HTTP.UnixSockets)
		if err != nil && port.Optional {
			a.logger.Warn("going on without a default gRPC port: set "+key+" to another, or to -1", "error", err)
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot serve gRPC on %s: %w", key, err)
		}
		a.onStop(func() { listener.Close() }) // in case the agent stops before it is served
		counted := a.limits.httpConns.Watch(listener)
		if secure != nil {
			counted = tls.NewListener(a.shareWithPeers(counted), secure)
		}
		opened = append(opened, address)
		a.grpc.listeners = append(a.grpc.listeners, counted)
	}
	port.Listeners = opened
	return nil
}

func (a *Agent) serveGRPC() error {
	if len(a.grpc.listeners) == 0 {
		return nil
	}
	http := a.cfg.HTTP
	server := grpcapi.New(grpcapi.Options{
		Datacenter:   a.cfg.Datacenter,
		Logger:       a.named("grpc"),
		Router:       a.router,
		DNS:          a.dns,
		HTTP:         a.api,
		Limits:       a.limits.http,
		Audit:        a.audit,
		Rights:       a.rights,
		DefaultToken: a.defaultToken,
		ACLsEnabled:  a.cfg.ACL.Enabled,
		CAEnabled:    a.cfg.CA.Enabled,
		Timeouts: grpcapi.Timeouts{
			Handshake: a.cfg.Limits.HTTPSHandshakeTimeout, Preface: http.ReadHeaderTimeout,
			Read: http.ReadTimeout, Write: http.WriteTimeout, Idle: http.IdleTimeout,
			KeepaliveInterval: a.cfg.GRPC.KeepaliveInterval, KeepaliveTimeout: a.cfg.GRPC.KeepaliveTimeout,
		},
	}, grpcSettings(a.cfg))
	a.onReload(func(cfg *config.Config) { server.Reload(grpcSettings(cfg)) })
	a.onStop(func() { server.Close(drainTime) })
	for _, listener := range a.grpc.listeners {
		go func() {
			if err := server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
				a.end(fmt.Errorf("serving gRPC on %s: %w", listener.Addr(), err))
			}
		}()
	}
	return nil
}

func grpcSettings(cfg *config.Config) grpcapi.Settings {
	return grpcapi.Settings{BlockEndpoints: cfg.HTTP.BlockEndpoints, AllowWritesFrom: cfg.HTTP.AllowWriteFrom}
}

// GRPC returns the gRPC ports that the agent listens on.
func (a *Agent) GRPC() config.GRPC { return a.grpc.open }

// openGRPC returns the gRPC addresses beyond loopback that a caller with no certificate can use.
func (a *Agent) openGRPC() []string {
	open, settings := a.GRPC().Plain.Exposed(), a.Config().TLS
	if !settings.GRPC.VerifyIncoming && (settings.GRPC.CertFile != "" || settings.GRPCAutoCert) {
		open = append(open, a.GRPC().TLS.Exposed()...)
	}
	return open
}
