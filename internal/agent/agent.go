// Package agent builds, starts, reloads and stops the parts of an agent. It
// decides nothing: each file passes one part its share of the configuration.
package agent

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"muster/internal/api/dnsapi"
	"muster/internal/api/httpapi"
	"muster/internal/config"
	"muster/internal/gossip"
	"muster/internal/lib/logging"
	"muster/internal/lib/telemetry"
	"muster/internal/mesh/leaf"
	"muster/internal/mesh/plan/feed"
	"muster/internal/node/claim"
	"muster/internal/node/identity"
	"muster/internal/node/local"
	"muster/internal/rpc"
	"muster/internal/security/audit"
	"muster/internal/security/tlsconf"
	"muster/internal/server"
	"muster/internal/server/attached"
	"muster/internal/server/consensus"
	"muster/internal/server/leader"
	"muster/internal/state"
	"muster/internal/view"
)

// Agent is a running client or server.
type Agent struct {
	sources       *config.Sources
	cfg           *config.Config                // as at the start
	reloadFailure atomic.Value                  // a string: why the last reload failed, or ""
	latest        atomic.Pointer[config.Config] // as at the last good reload
	output        io.Writer

	log      *logging.Log
	logger   *slog.Logger
	metrics  *telemetry.Telemetry
	identity *identity.Identity
	tls      *tlsconf.Store
	limits   limits
	audit    *audit.Log // nil if it is off
	access
	certificates

	lan       membership // lanPool, or what stands in for it on a client without gossip
	lanJoiner joiner
	lanPool   *gossip.Pool // nil on such a client
	wan       *gossip.Pool // nil on a client, or with its port off
	dialer    *rpc.Dialer
	router    *rpc.Router
	views     *view.Cache
	leaves    *leaf.Cache
	plans     *feed.Service
	claimer   *claim.Claimer
	local     *local.Registry
	api       *httpapi.API
	dns       *dnsapi.Server // nil if nothing serves DNS
	grpc      grpcPorts
	registry  atomic.Pointer[local.Registry] // local, for the parts that start before it

	// On a server only.
	store     *state.Store
	consensus *consensus.Node
	closeLog  func()
	server    *server.Server
	hub       *attached.Hub
	mux       *rpc.Mux
	duties    []leader.Duty

	stops     []func()
	reloads   []func(*config.Config) error
	reloading sync.Mutex
	leaving   sync.Once

	ended context.Context
	end   context.CancelCauseFunc
}

// Start loads the configuration and starts an agent that logs to output. It
// returns once the agent's ports answer, whether or not any peer does.
func Start(sources *config.Sources, output io.Writer) (*Agent, error) {
	cfg, warnings, err := sources.Load()
	if err != nil {
		return nil, err
	}
	a := &Agent{sources: sources, cfg: cfg, output: output}
	a.latest.Store(cfg)
	a.ended, a.end = context.WithCancelCause(context.Background())
	if err := a.startLog(); err != nil {
		return nil, err
	}
	a.warn(warnings)

	// Each part may use those before it, and is stopped before them.
	for _, start := range []func() error{
		a.openIdentity,
		a.autoConfigure,
		a.openTokens,
		a.startMetrics,
		a.openAudit,
		a.loadTLS,
		a.makeLimits,
		a.makeDialer,
		a.openLog,
		a.openACLFloor,
		a.startGossip,
		a.startRouter,
		a.startACLs,
		a.startServer,
		a.watchReplica,
		a.startJoining,
		a.startAutoEncrypt,
		a.startLeaves,
		a.startClaim,
		a.startLocal,
		a.startPlans,
		a.followTokens,
		a.startGauges,
		a.startReporting,
		a.listenGRPC,
		a.startDNS,
		a.startHTTP,
		a.serveGRPC,
		a.startWatches,
		a.startRemoteExec,
		a.startAutoReload,
		a.writePIDFile,
	} {
		if err := start(); err != nil {
			a.end(err)
			a.Close()
			return nil, err
		}
	}
	return a, nil
}

// Config returns the configuration as it was last loaded.
func (a *Agent) Config() *config.Config { return a.latest.Load() }

// Logger returns the agent's log.
func (a *Agent) Logger() *slog.Logger { return a.logger }

// Done is closed when the agent has left, or cannot go on. Call Close then.
func (a *Agent) Done() <-chan struct{} { return a.ended.Done() }

// Err returns why the agent cannot go on, or nil.
func (a *Agent) Err() error {
	if cause := context.Cause(a.ended); cause != a.ended.Err() { //nolint:errorlint // whether a cause was given
		return cause
	}
	return nil
}

// Close stops every part. Without a Leave first, peers see this agent fail.
func (a *Agent) Close() {
	if err := a.Err(); err != nil && a.stops != nil {
		a.logger.Error("the agent cannot go on", "error", err) // its caller tells only the terminal
	}
	for _, stop := range slices.Backward(a.stops) {
		stop()
	}
	a.stops = nil
}

// onStop registers a function for Close to call.
func (a *Agent) onStop(stop func()) { a.stops = append(a.stops, stop) }

// closeOnStop is onStop for a part whose closing can fail.
func (a *Agent) closeOnStop(what string, part io.Closer) {
	a.onStop(func() {
		if err := part.Close(); err != nil {
			a.logger.Warn("could not close "+what, "error", err)
		}
	})
}

// background runs work until Close, which waits for it.
func (a *Agent) background(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	a.onStop(func() {
		cancel()
		running.Wait()
	})
}

// named returns the logger of one part.
func (a *Agent) named(part string) *slog.Logger { return logging.Named(a.logger, part) }
