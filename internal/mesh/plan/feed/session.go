package feed

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/pace"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/plan/compile"
	"muster/internal/model"
)

// slowCompile is how long a plan may take to make before its session pauses as long again, so
// that a large plan whose inputs never rest takes at most half of a core.
const slowCompile = 20 * time.Millisecond

var compileTimer = []string{"mesh", "plan", "compile"}

// A session follows one proxy's plan. Only watches is shared with other goroutines.
type session struct {
	*Service
	token      string
	registered *model.Service
	send       func(*plan.Plan, plan.Update) error
	watches    *watches
	sent       *plan.Plan
}

func (s *session) run(ctx context.Context) error {
	for {
		registrationChanged := s.refreshRegistration()
		began := time.Now()
		next, retry, err := s.compile()
		if err != nil {
			return err
		}
		metrics.MeasureSince(compileTimer, began)
		took := time.Since(began)
		if err := s.publish(next); err != nil {
			return err
		}
		if took > slowCompile {
			pace.Sleep(ctx, took)
		}
		select {
		case <-s.watches.changed:
		case <-registrationChanged:
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// refreshRegistration returns a channel that says when to call it again.
//
// A proxy that is deregistered keeps its last registration. It may go on running while it
// drains, and must hear of new intentions for as long as it does.
func (s *session) refreshRegistration() <-chan struct{} {
	if s.registered.ID == "" {
		return nil
	}
	service, changed, err := s.Registry.Service(s.registered.ID)
	if err != nil {
		again := make(chan struct{})
		time.AfterFunc(time.Second, func() { close(again) })
		return again
	}
	s.registered = service
	return changed
}

// compile returns the plan to send, which is nil while there is none. If it is waiting for
// something that it will give up on, it also returns a timer for that.
func (s *session) compile() (_ *plan.Plan, retry <-chan time.Time, _ error) {
	registration := s.Agent
	registration.Service, registration.CheckSources = s.registered, checkSources(s.Agent.CheckSources, s.registered)
	round := s.watches.begin()
	next, err := compile.Plan(world{s, round}, registration)
	if round.mayGiveUp {
		retry = time.After(answerTimeout)
	}
	switch {
	case next == nil && isRefusal(err):
		// Without its settings the proxy would hear of no more intentions, and must be told so.
		return nil, nil, err
	case s.sent == nil && (round.outage != nil || err != nil && !errors.Is(err, compile.ErrPending)):
		return nil, nil, cmp.Or(round.outage, err)
	case err == nil && !round.incomplete:
		s.watches.dropUnused(round)
		return next, nil, nil
	case s.sent == nil || next == nil:
		return s.sent, retry, nil
	}
	held := withPoliciesOf(s.sent, next)
	if err != nil && !slices.Contains(held.Proxy.Warnings, err.Error()) {
		held.Proxy.Warnings = append(slices.Clone(held.Proxy.Warnings), err.Error())
	}
	return held, retry, nil
}

// withPoliciesOf returns the last plan with the intentions and certificates of one that is not
// complete. Routes can wait for their endpoints, but a denial must not wait for anything.
func withPoliciesOf(last, next *plan.Plan) *plan.Plan {
	held := *last
	held.Proxy.Roots, held.Proxy.Peers = next.Proxy.Roots, next.Proxy.Peers
	held.Policies, held.Certificates = maps.Clone(last.Policies), maps.Clone(last.Certificates)
	for name, policy := range last.Policies {
		held.Policies[name] = cmp.Or(next.Policies[name], policy)
	}
	for name, certificate := range last.Certificates {
		held.Certificates[name] = cmp.Or(next.Certificates[name], certificate)
	}
	if len(next.Proxy.JWTProviders) > 0 {
		held.Proxy.JWTProviders = map[string]*entry.JWTProvider{}
		maps.Copy(held.Proxy.JWTProviders, last.Proxy.JWTProviders)
		maps.Copy(held.Proxy.JWTProviders, next.Proxy.JWTProviders)
	}
	return &held
}

func (s *session) publish(next *plan.Plan) error {
	if next == nil {
		return nil
	}
	update := plan.Diff(s.sent, next)
	if update.Empty() {
		return nil
	}
	// Built from the last plan, so that readers in this process see unchanged parts as the same.
	s.sent = update.Apply(s.sent)
	return s.send(s.sent, update)
}
