// Package grpcapi serves the gRPC ports: Consul's public services, and the plans of
// Muster's proxies.
//
// A connection is set up in conn.go. Each call then passes the HTTP API's limits and
// restrictions (call.go) and is audited (audit.go).
package grpcapi

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"muster/internal/acl"
	"muster/internal/api/dnsapi"
	"muster/internal/rpc"
	"muster/internal/security/audit"
	"muster/internal/security/limit"
)

const (
	// maxMessageSize bounds a request. The largest is a login.
	maxMessageSize = 80 << 10
	maxHeaderSize  = 16 << 10
	// maxCallsPerConn is what net/http allows on one HTTP/2 connection.
	maxCallsPerConn = 250
	// minPingInterval is half of the least that gRPC's client libraries can be set to.
	minPingInterval = 5 * time.Second
)

// Options are the parts of the agent that the services use.
type Options struct {
	Datacenter string
	Logger     *slog.Logger
	Router     *rpc.Router
	DNS        *dnsapi.Server // may be nil
	HTTP       http.Handler   // the HTTP API, which serves plans
	Limits     *limit.HTTP
	Audit      *audit.Log // may be nil
	// Rights resolves a token.
	Rights func(ctx context.Context, token string) (*acl.Rights, error)
	// DefaultToken is used for a call that brings none.
	DefaultToken func() string
	ACLsEnabled  bool
	CAEnabled    bool
	Timeouts     Timeouts
}

// Timeouts bound how long a caller may take. Zero means no limit.
type Timeouts struct {
	Handshake time.Duration // for TLS
	Preface   time.Duration // for HTTP/2's greeting
	Read      time.Duration // to send a call's request
	Write     time.Duration // to take a message of a stream
	Idle      time.Duration // between calls

	KeepaliveInterval, KeepaliveTimeout time.Duration
}

// Settings are the HTTP API's restrictions, which a reload may change.
type Settings struct {
	BlockEndpoints  []string       // path prefixes
	AllowWritesFrom []netip.Prefix // empty allows all
}

// Server answers calls on any number of listeners.
type Server struct {
	Options
	settings atomic.Pointer[Settings]
	grpc     *grpc.Server
}

// New returns a server that does not listen yet.
func New(opts Options, settings Settings) *Server {
	s := &Server{Options: opts}
	s.Reload(settings)
	timeouts := opts.Timeouts
	setup := time.Duration(math.MaxInt64)
	if timeouts.Preface > 0 {
		setup = max(timeouts.Preface, timeouts.Handshake)
	}
	s.grpc = grpc.NewServer(
		grpc.Creds(newHandshaker(timeouts.Handshake)),
		grpc.ConnectionTimeout(setup),
		grpc.MaxRecvMsgSize(maxMessageSize),
		grpc.MaxHeaderListSize(maxHeaderSize),
		grpc.MaxConcurrentStreams(maxCallsPerConn),
		// A window that grew would let a caller queue megabytes for each call.
		grpc.StaticStreamWindowSize(maxMessageSize),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			MaxConnectionIdle: timeouts.Idle, Time: timeouts.KeepaliveInterval, Timeout: timeouts.KeepaliveTimeout,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
		grpc.InTapHandle(s.open),
		grpc.UnaryInterceptor(s.serveUnary),
		grpc.StreamInterceptor(s.serveStream),
		grpc.WaitForHandlers(true),
	)
	for _, service := range services {
		service(s)
	}
	return s
}

// Reload applies new settings to the calls that follow.
func (s *Server) Reload(settings Settings) { s.settings.Store(&settings) }

// Serve answers on a listener until Close. Its connections may be TLS.
func (s *Server) Serve(listener net.Listener) error { return s.grpc.Serve(listener) }

// Close gives calls some time to finish, and then ends them.
func (s *Server) Close(grace time.Duration) {
	timer := time.AfterFunc(grace, s.grpc.Stop)
	defer timer.Stop()
	s.grpc.GracefulStop()
}

// datacenter returns the datacenter that a request names, or else the agent's.
func (s *Server) datacenter(named string) string { return strings.ToLower(cmp.Or(named, s.Datacenter)) }
