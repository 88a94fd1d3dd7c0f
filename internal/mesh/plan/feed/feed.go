// Package feed keeps the plans of an agent's proxies current.
//
// Each proxy has a session. It compiles the plan, follows every read that the compiler asked
// for, and compiles again when one changes. All reads run under the proxy's own token, so a plan
// shows nothing that the token could not read. Proxies with the same token share the agent's
// copies, and the servers see one subscription for each.
package feed

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/internal/mesh/leaf"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/plan/compile"
	"muster/internal/model"
	"muster/internal/view"
)

// Registry holds the agent's services. *local.Registry is one.
type Registry interface {
	Services() []*model.Service
	// Service also returns a channel that closes when the service may have changed.
	Service(id string) (*model.Service, <-chan struct{}, error)
}

// Leaves issues certificates. *leaf.Cache is one.
type Leaves interface {
	Follow(ctx context.Context, request leaf.Request, update func(*leaf.Leaf, error))
}

// Options are the parts of the agent that plans need.
type Options struct {
	// Agent has all of a registration but its Service.
	Agent    compile.Registration
	Registry Registry
	Views    *view.Cache
	Leaves   Leaves
	// Select applies a subset's filter, whose selectors are those of the health API.
	Select func(expression, datacenter string, instances []model.Instance) ([]model.Instance, error)
	// DenyByDefault is set if the agent's own default for intentions is to deny.
	DenyByDefault bool
}

// Service serves the plans of one agent.
type Service struct {
	Options
	sessions atomic.Int64
}

// New returns a Service, which does nothing until a plan is asked for.
func New(opts Options) *Service { return &Service{Options: opts} }

// Len returns how many plans are being followed.
func (s *Service) Len() int { return int(s.sessions.Load()) }

// Follow calls send with a proxy's plan, and again whenever it changes, until ctx ends or send fails.
//
// It fails with model.ErrNotFound or model.ErrInvalid if the request names no one proxy, and with
// model.ErrDenied as soon as the token lacks service:write on the name that the proxy acts for. An
// outage fails it only before the first plan. After that it waits, and the last plan stands.
func (s *Service) Follow(ctx context.Context, token string, request plan.Request, send func(*plan.Plan) error) error {
	return s.follow(ctx, token, request, func(next *plan.Plan, _ plan.Update) error { return send(next) })
}

func (s *Service) follow(ctx context.Context, token string, request plan.Request, send func(*plan.Plan, plan.Update) error) error {
	service, err := s.find(request)
	if err != nil {
		return err
	}
	s.sessions.Add(1)
	defer s.sessions.Add(-1)
	session := &session{Service: s, token: token, registered: service, send: send, watches: newWatches()}
	defer session.watches.close()
	return session.run(ctx)
}

// Stream is Follow in the form of updates. Once the first is sent, an empty one ends each silence
// of plan.HeartbeatInterval.
func (s *Service) Stream(ctx context.Context, token string, request plan.Request, send func(plan.Update) error) error {
	updates := make(chan plan.Update)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return s.follow(ctx, token, request, func(_ *plan.Plan, update plan.Update) error {
			select {
			case updates <- update:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	})
	group.Go(func() error {
		var heartbeat <-chan time.Time
		for {
			var update plan.Update
			select {
			case update = <-updates:
			case <-heartbeat:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if err := send(update); err != nil {
				return err
			}
			heartbeat = time.After(plan.HeartbeatInterval)
		}
	})
	return group.Wait()
}

// isRefusal reports whether an error is an answer, which asking again will not change.
func isRefusal(err error) bool {
	return errors.Is(err, model.ErrDenied) || errors.Is(err, model.ErrNotFound) || errors.Is(err, model.ErrInvalid) ||
		errors.Is(err, model.ErrUnsupported) || errors.Is(err, model.ErrTooLarge)
}
