// Package proxy carries out a plan: it is the mesh's data plane, for sidecars and gateways alike.
// DESIGN.md gives the path of a request and the reasons for it.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"muster/internal/mesh/plan"
)

// Options are what a proxy needs beside its plan.
type Options struct {
	Logger *slog.Logger
	// Stdout and Stderr take the access log, if the plan sends it there.
	Stdout, Stderr io.Writer
	// MetricsPath and MetricsTLS, if set, apply where the plan has metrics served.
	MetricsPath string
	MetricsTLS  *tls.Config
}

// Proxy listens on nothing until it is given a plan, and follows its last plan until it is closed.
type Proxy struct {
	options Options
	log     *slog.Logger
	metrics *metrics
	// warnings paces the log lines about single connections, which callers can cause at will.
	warnings  *rate.Limiter
	strangers waitingRoom
	config    atomic.Pointer[config]
	draining  atomic.Bool
	// rootRemovals counts the plans that have stopped trusting a root.
	rootRemovals atomic.Int64

	// changing is held while the plan or the set of sockets changes.
	changing   sync.Mutex
	acceptors  map[socketName]*acceptor
	refresh    *time.Timer
	metricsAPI *adminServer
	closed     bool

	mu       sync.Mutex
	sessions map[*session]struct{} // nil once the proxy is closed
}

// refreshInterval is how often the plan is applied again, which retries the sockets that could
// not be opened and reads certificates from their files.
const refreshInterval = 5 * time.Second

// New returns a proxy with no plan. Close it.
func New(options Options) *Proxy {
	return &Proxy{
		options:   options,
		log:       options.Logger,
		metrics:   newMetrics(),
		warnings:  rate.NewLimiter(1, 20),
		acceptors: map[socketName]*acceptor{},
		sessions:  map[*session]struct{}{},
	}
}

// Apply makes next the plan in force. Open connections stay, unless it denies them. The error
// names the sockets that could not be opened; the rest applies, and those are tried again.
func (p *Proxy) Apply(next *plan.Plan) error {
	p.changing.Lock()
	defer p.changing.Unlock()
	p.metrics.planApplied.SetToCurrentTime()
	return p.apply(next)
}

func (p *Proxy) apply(next *plan.Plan) error {
	if p.closed {
		return nil
	}
	old := p.config.Load()
	if old == nil {
		old = &config{plan: &plan.Plan{}}
	}
	c := p.compile(old, next)
	p.config.Store(c)
	if removesRoot(old.plan, next) {
		p.rootRemovals.Add(1)
	}
	for _, problem := range c.problems {
		if !slices.Contains(old.problems, problem) {
			p.log.Warn(problem)
		}
	}
	if !maps.Equal(old.listeners, c.listeners) || !maps.Equal(old.policies, c.policies) || old.trust != nil && !maps.Equal(old.trust.peers, c.trust.peers) {
		for _, s := range p.openSessions() {
			s.review()
		}
	}
	old.retire(c)
	p.serveMetricsAt(next.Proxy.MetricsAddress)
	p.scheduleRefresh()
	return p.openListeners(c)
}

func (p *Proxy) scheduleRefresh() {
	if p.refresh != nil {
		p.refresh.Reset(refreshInterval)
		return
	}
	p.refresh = time.AfterFunc(refreshInterval, func() {
		p.shedIdle(maxIdleCallers)
		p.changing.Lock()
		defer p.changing.Unlock()
		if err := p.apply(p.config.Load().plan); err != nil {
			p.log.Warn("Still cannot listen", "error", err)
		}
	})
}

// Drain stops taking connections, and waits until the open ones have ended or ctx has. Upstream
// listeners stop last, since the application may need them to finish the requests that it has.
func (p *Proxy) Drain(ctx context.Context) {
	p.draining.Store(true)
	p.drain(ctx, func(role plan.Role) bool { return role != plan.Outbound })
	p.drain(ctx, func(plan.Role) bool { return true })
}

func (p *Proxy) drain(ctx context.Context, drains func(plan.Role) bool) {
	p.changing.Lock()
	for _, a := range p.acceptors {
		if drains(a.role) {
			a.close()
		}
	}
	p.changing.Unlock()

	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for {
		waiting := false
		for _, s := range p.openSessions() {
			if drains(s.role) {
				s.drain()
				waiting = true
			}
		}
		if !waiting {
			return
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// Close ends every listener and connection at once.
func (p *Proxy) Close() {
	p.changing.Lock()
	defer p.changing.Unlock()
	if p.closed {
		return
	}
	p.closed = true
	for _, a := range p.acceptors {
		a.close()
	}
	p.serveMetricsAt("")

	p.mu.Lock()
	sessions := p.sessions
	p.sessions = nil
	p.mu.Unlock()
	for s := range sessions {
		s.abort(errStopping)
	}
	if c := p.config.Load(); c != nil {
		p.refresh.Stop()
		c.retire(&config{})
	}
}

var errStopping = errors.New("the proxy is stopping")

// track adds a session to those that are open. It reports false if the proxy is closed.
func (p *Proxy) track(s *session) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions == nil {
		return false
	}
	p.sessions[s] = struct{}{}
	return true
}

func (p *Proxy) forget(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s)
}

func (p *Proxy) openSessions() []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.sessions))
}

// warn logs what happened to one connection or request. Past a few lines, it logs at debug level.
func (p *Proxy) warn(message string, args ...any) {
	if p.warnings.Allow() {
		p.log.Warn(message, args...)
	} else {
		p.log.Debug(message, args...)
	}
}
