package grpcapi

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"muster/internal/model"
	"muster/internal/security/audit"
)

// tokenKey is the metadata in which Consul's clients send their token.
const tokenKey = "x-consul-token"

// callSize is about the most memory that an open call holds: its request, its headers and its goroutines.
const callSize = maxMessageSize + 2*maxHeaderSize

var callTimer = []string{"api", "grpc"}

// A call is one gRPC call on its way through a method.
type call struct {
	method
	name      string
	socket    net.Conn
	token     string // the agent's default if it brought none
	hasToken  bool
	userAgent string
	// arrived says that the request has been read, so that the read timeout no longer applies.
	arrived func()
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// open takes a call in, before its request is read. It runs on the connection's reader, so it must not block.
func (s *Server) open(ctx context.Context, info *tap.Info) (context.Context, error) {
	declared, known := methods[info.FullMethodName]
	if !known {
		return nil, unknownMethod(info.FullMethodName)
	}
	from, _ := peer.FromContext(ctx)
	conn := from.AuthInfo.(connInfo)
	if conn.excess != nil {
		return nil, toStatus(conn.excess)
	}
	quota := s.Limits.Open(declared.stream)
	if err := quota.Take(callSize); err != nil {
		return nil, toStatus(err)
	}
	header := func(name string) string { return cmp.Or(info.Header.Get(name)...) }
	c := &call{
		method: declared, name: info.FullMethodName, socket: conn.socket, userAgent: header("user-agent"),
		token: cmp.Or(header(tokenKey), s.DefaultToken()), hasToken: header(tokenKey) != "", arrived: func() {},
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, callKey{}, c))
	if s.Timeouts.Read > 0 {
		timer := time.AfterFunc(s.Timeouts.Read, cancel)
		c.arrived = func() { timer.Stop() }
	}
	context.AfterFunc(ctx, func() {
		cancel()
		c.arrived()
		quota.Release(callSize)
	})
	return ctx, nil
}

func unknownMethod(name string) error {
	if strings.HasPrefix(name, "/envoy.") || strings.HasPrefix(name, "/hashicorp.consul.dataplane.") {
		return status.Error(codes.Unimplemented, "Muster does not configure Envoy: run `muster connect proxy` in its place, or `muster connect grpc-bootstrap` for a gRPC application")
	}
	return status.Errorf(codes.Unimplemented, "Muster has no gRPC method %q", audit.Clip(name))
}

func (s *Server) serveUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	c := callOf(ctx)
	c.arrived()
	if named, ok := request.(interface{ GetToken() string }); ok { // a logout acts under the token that it ends
		c.token = named.GetToken()
	}
	err = s.serve(ctx, c, func() (err error) {
		reply, err = handle(ctx, request)
		return err
	})
	return reply, err
}

func (s *Server) serveStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	c := callOf(stream.Context())
	return s.serve(stream.Context(), c, func() error { return handle(service, timedStream{stream, c, s.Timeouts.Write}) })
}

// serve takes a call through the checks that all methods share.
func (s *Server) serve(ctx context.Context, c *call, handle func() error) error {
	defer metrics.MeasureSinceWithLabels(callTimer, time.Now(), []metrics.Label{{Name: "method", Value: c.name}})
	record := s.beginAudit(ctx, c)
	err := s.settings.Load().admit(c)
	if err == nil {
		err = s.recovering(c, handle)
	}
	record(err)
	if err != nil && ctx.Err() == nil {
		s.logFailure(c, err)
	}
	return toStatus(err)
}

// recovering keeps a panic from ending the agent, as net/http does.
func (s *Server) recovering(c *call, handle func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			s.Logger.Error("a call caused a panic", "method", c.name, "panic", fmt.Sprint(fault), "stack", string(debug.Stack()))
			err = model.ErrFailed.Errorf("internal error: see the agent's log")
		}
	}()
	return handle()
}

func (s *Server) logFailure(c *call, err error) {
	code := status.Code(toStatus(err))
	log := s.Logger.Debug
	if slices.Contains([]codes.Code{codes.Internal, codes.Unavailable, codes.PermissionDenied, codes.Unauthenticated}, code) {
		log = s.Logger.Warn
	}
	log("call failed", "method", c.name, "from", c.remoteAddr(), "status", code.String(), "error", audit.Clip(err.Error()))
}

// admit applies the restrictions that need no token.
func (s *Settings) admit(c *call) error {
	if c.route != "" && slices.ContainsFunc(s.BlockEndpoints, func(prefix string) bool { return strings.HasPrefix(c.route, prefix) }) {
		return model.ErrDenied.Errorf("Endpoint is blocked by agent configuration")
	}
	// A Unix socket has no address: file permissions decide.
	if ip := c.ip(); c.write && ip.IsValid() && len(s.AllowWritesFrom) > 0 &&
		!slices.ContainsFunc(s.AllowWritesFrom, func(p netip.Prefix) bool { return p.Contains(ip) }) {
		return model.ErrDenied.Errorf("Access is restricted")
	}
	return nil
}

func (c *call) remoteAddr() string { return c.socket.RemoteAddr().String() }

// ip returns the caller's address, which is not valid on a Unix socket.
func (c *call) ip() netip.Addr {
	tcp, _ := c.socket.RemoteAddr().(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}

// A timedStream disconnects a caller who stops reading.
type timedStream struct {
	grpc.ServerStream
	call    *call
	timeout time.Duration
}

func (s timedStream) RecvMsg(message any) error {
	defer s.call.arrived()
	return s.ServerStream.RecvMsg(message)
}

func (s timedStream) SendMsg(message any) error {
	if s.timeout > 0 {
		// Ending only the stream would leave its messages queued on the connection.
		timer := time.AfterFunc(s.timeout, func() { s.call.socket.Close() })
		defer timer.Stop()
	}
	return s.ServerStream.SendMsg(message)
}
