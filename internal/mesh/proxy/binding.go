package proxy

import (
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// A binding is what one config means for one session.
type binding struct {
	config   *config
	listener *listener
	handler  *handler
	policy   *intention.Policy
	// lost, if set, says why the session may carry nothing more.
	lost *failure
}

// bound returns the session's binding under the plan in force, or nil before the session has one.
func (s *session) bound() *binding {
	for {
		b := s.binding.Load()
		c := s.proxy.config.Load()
		if b == nil || b.config == c || b.lost != nil {
			return b
		}
		s.binding.CompareAndSwap(b, s.rebind(b, c))
	}
}

// rebind finds the handler that c would give the session, were it to arrive now.
func (s *session) rebind(old *binding, c *config) *binding {
	b := &binding{config: c, listener: c.listeners[s.socket], handler: old.handler}
	if b.listener != old.listener {
		var h *handler
		if b.listener != nil {
			h = b.listener.handlerFor(s.source, s.destination, func() string { return s.serverName })
		}
		switch {
		case h == nil && s.role == plan.Inbound && s.caller == nil:
			b.lost = newFailure(causeDenied, "the service no longer takes connections without mutual TLS")
		case h == nil && old.handler.Revocable:
			b.lost = newFailure(causeDenied, "the export or the peering has ended")
		case h == nil:
			s.draining.Store(true)
		case h.mutual() != old.handler.mutual() || h.Policy != old.handler.Policy:
			b.lost = newFailure(causeDenied, "the listener's TLS settings have changed")
		case h.Protocol.IsHTTP() != s.isHTTP:
			s.draining.Store(true)
		default:
			b.handler = h
		}
	}
	if b.lost == nil {
		b.lost = c.checkExport(s.caller, b.handler.Policy)
	}
	// A policy that has left the plan is nil, and denies.
	b.policy = c.policies[b.handler.Policy]
	return b
}

// review applies the plan in force to what the session has open, and closes what it denies.
func (s *session) review() {
	b := s.bound()
	if b == nil {
		return // it reviews itself after its handshake
	}
	if denial := s.denial(b); denial != nil && (b.lost != nil || s.admitted.Load()) {
		s.proxy.warn("Closed a connection", "from", s.pair(b, "").source, "to", b.handler.Service, "reason", denial.detail)
		s.abort(denial)
		return
	}
	for _, x := range s.inFlight() {
		x.review(b)
	}
	if s.draining.Load() {
		s.checkIdle()
	}
}

// denial returns why b allows the session nothing at all, or nil.
func (s *session) denial(b *binding) *failure {
	if b.lost != nil || s.caller == nil {
		return b.lost
	}
	if s.isHTTP && b.policy.Admits(s.caller.source) {
		return nil
	}
	if decision := b.policy.Connection(s.caller.source); !decision.Allowed {
		return s.denied(b, decision)
	}
	return nil
}

func (s *session) denied(b *binding, decision intention.Decision) *failure {
	cause := causeDenied
	if decision.Cause == intention.CauseJWT {
		cause = causeJWT
	}
	return newFailure(cause, "%s may not call %s: %s", s.caller.source, b.handler.Policy, decision.Reason())
}
