// Package server answers operations on a server. One path routes,
// authorises and serves them all; a feature has a file here only for its actions.
package server

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/audit"
	"muster/internal/state"
)

// Log is the replicated log, as serving requests needs it.
type Log interface {
	state.Proposer
	// Leading is true once this server leads and has applied all earlier entries.
	Leading() bool
	Leader() (rpcAddr string, known bool)
	// LastContact is how long ago this server held all that the leader had committed.
	LastContact() time.Duration
	// Behind is true while this server's state is too old even for stale reads.
	Behind() bool
	// Refusal is why this server must serve nothing, or nil.
	Refusal() error
	// ConfirmLead returns nil if no other server had been elected when the call began.
	ConfirmLead(context.Context) error
	// Barrier returns once the state holds every write acknowledged before the call.
	Barrier(context.Context) error
	ClusterID() string
}

// Options configure a Server.
type Options struct {
	Store  *state.Store
	Log    Log
	Router *rpc.Router
	// Rights resolves a token. Its failures are of kind model.ErrDenied.
	Rights func(s *state.Snapshot, token string) (*acl.Rights, error)
	// LeadersRights resolves a token as the leader does, for a server that is behind.
	LeadersRights func(ctx context.Context, token string) (*acl.Rights, error)
	// Exposes reports whether serving a state would show its tokens to anyone. It may be nil.
	Exposes func(*state.Snapshot) bool
	// Admit may refuse an operation that this server is about to serve. It may be nil.
	Admit func(op.Info) error
	Audit *audit.Log // may be nil
	// WhyNoLeader, if set, gives the reason that follows "No cluster leader".
	WhyNoLeader func() string
	Logger      *slog.Logger
}

// Server implements rpc.Handler.
type Server struct {
	Options
	actions map[string]actionFunc
	role    roleWatch
	blocked atomic.Int64
	answers sharedAnswers
	acls    ACLOptions
	primary string // the primary datacenter; empty in that datacenter
}

// New returns a server for every read and write. Add its actions with Handle,
// then call Run.
func New(opts Options) *Server {
	s := &Server{Options: opts, actions: map[string]actionFunc{}}
	s.role.announce()
	Handle(s, op.ConfirmReads, s.confirmReads)
	return s
}

// Serve answers a request here, or passes it to the server that can.
func (s *Server) Serve(ctx context.Context, request rpc.Request) (rpc.Reply, error) {
	if reason := s.Log.Refusal(); reason != nil && !isDiagnostic(request.Op) {
		return s.refuse(ctx, request, reason)
	}
	if request.Datacenter != "" && request.Datacenter != s.Router.Datacenter() {
		return s.Router.ForwardRemote(ctx, s.withoutLocalToken(request))
	}
	operation := op.Lookup(request.Op)
	if operation == nil {
		return rpc.Reply{}, model.ErrUnsupported.Errorf("operation %q is not supported by this server's version", request.Op)
	}
	info := operation.Info()
	leading := s.Log.Leading()
	before := s.Store.Snapshot()
	if !leading && s.mustForward(info, request.Mode, before) {
		return s.forwardToLeader(ctx, request)
	}

	start := arrival{at: time.Now(), leading: leading, accessor: s.auditedAccessor(request, before)}
	reply, err := s.serveHere(ctx, operation, request)
	if blocked, parked := reply.Parked.(*blockedRead); parked {
		blocked.arrival = start
		return reply, nil
	}
	return s.conclude(ctx, info, request, start, reply, err)
}

// An arrival is how things stood when a request came. It holds no snapshot, since each
// blocked query would then keep its own old state in memory.
type arrival struct {
	at       time.Time
	leading  bool
	accessor string // only if the request may be audited
}

// conclude records a request that was served here, and completes its reply. It asks the
// leader after all if this follower's answer cannot be trusted.
func (s *Server) conclude(ctx context.Context, info op.Info, request rpc.Request, start arrival, reply rpc.Reply, err error) (rpc.Reply, error) {
	leading := start.leading
	if ctx.Err() == nil {
		measure(info, start.at, err)
	}
	_, reply.KnownLeader = s.Log.Leader()
	if errors.Is(err, errBehind) {
		return s.forwardToLeader(ctx, request)
	}
	if !leading && errors.Is(err, model.ErrDenied) && reply.KnownLeader && !info.AnyServer {
		// The token or its policy may be newer than this follower's state.
		return s.forwardToLeader(ctx, request)
	}
	if !leading || request.Mode == rpc.Stale {
		reply.LastContact = s.Log.LastContact()
	}
	s.auditReply(info, request, start.accessor, reply, err)
	return reply, err
}

func (s *Server) forwardToLeader(ctx context.Context, request rpc.Request) (rpc.Reply, error) {
	addr, known := s.Log.Leader()
	if !known && s.WhyNoLeader != nil {
		return rpc.Reply{}, model.ErrNoLeader.Errorf("%w: %s", model.ErrNoLeader, s.WhyNoLeader())
	}
	if !known || request.ToLeader {
		return rpc.Reply{}, model.ErrNoLeader
	}
	request.ToLeader = true
	reply, err := s.Router.Forward(ctx, addr, request)
	if errors.Is(err, model.ErrUnreachable) {
		return reply, model.ErrNoLeader.Errorf("%w: %w", model.ErrNoLeader, err)
	}
	reply.Leader = addr
	return reply, err
}

func (s *Server) serveHere(ctx context.Context, operation op.Operation, request rpc.Request) (rpc.Reply, error) {
	if s.Admit != nil {
		if err := s.Admit(operation.Info()); err != nil {
			return rpc.Reply{}, err
		}
	}
	body, err := operation.Decode(request.Body)
	if err != nil {
		return rpc.Reply{}, err
	}
	if reply, routed, err := s.routeToPrimary(ctx, operation, request, body); routed {
		return reply, err
	}
	if err := s.awaitFreshness(ctx, operation.Info(), request.Mode); err != nil {
		return rpc.Reply{}, err
	}
	if query, ok := operation.(op.AnyRead); ok {
		return s.read(ctx, query, request, body)
	}

	call := &Call{Request: request, State: s.Store.Snapshot(), log: s.Log}
	change, isChange := operation.(op.Change)
	if isChange && request.Repeated {
		// What the first attempt did could make this one fail its checks.
		if earlier, done := call.State.Outcome(request.ID); done {
			return rpc.Reply{Body: earlier.Value}, earlier.Err
		}
	}
	if call.Rights, err = s.authorizeCall(ctx, operation, call, body); err != nil {
		return rpc.Reply{}, err
	}
	if isChange {
		result, err := change.Submit(ctx, call, call.State, body)
		return rpc.Reply{Body: result}, err
	}
	return s.act(ctx, call, body)
}

func (s *Server) authorize(operation op.Operation, snapshot *state.Snapshot, token string, body any) (*acl.Rights, error) {
	rights, err := s.Rights(snapshot, token)
	if err != nil && operation.Info().Public != "" {
		// A bad token must not hide what needs no token at all.
		return s.Rights(snapshot, "")
	}
	if err != nil {
		return nil, err
	}
	err = operation.Authorize(rights, snapshot, body)
	if err == nil && rights.Unverified() && needsVerifiedToken(operation.Info()) {
		return nil, errUnverified // an empty result would say that nothing exists
	}
	return rights, err
}

// needsVerifiedToken reports whether an operation may filter its result by the caller's rights.
func needsVerifiedToken(info op.Info) bool {
	return info.ReadOnly && info.Public == "" && !info.AllowsUnverified
}

var errUnverified = model.ErrFailed.Errorf("the anonymous token cannot be checked, since the primary datacenter does not answer")
