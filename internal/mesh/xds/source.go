package xds

import (
	"context"
	"maps"
	"slices"
	"sync"

	"muster/internal/mesh/plan"
)

// maxUpstreams bounds the services that one application's channels may name at once.
const maxUpstreams = 256

// A Follow function calls apply with each new plan of a definition. It returns when ctx ends,
// or with an error when there will be no more plans.
type Follow func(ctx context.Context, definition plan.Definition, apply func(*plan.Plan)) error

// A source follows one plan that has the upstreams of all streams.
type source struct {
	service string
	follow  Follow

	mu      sync.Mutex
	wanted  map[*stream][]string
	asked   chan struct{} // signals a change of wanted
	current *snapshot
}

// A snapshot is the resources at one time.
type snapshot struct {
	*resources               // nil before the first plan
	upstreams  []string      // those that the plan was made for, sorted
	final      bool          // it has no resources, and no snapshot will follow it
	replaced   chan struct{} // closed when there is a newer one
}

func newSource(service string, follow Follow) *source {
	return &source{
		service: service, follow: follow,
		wanted: map[*stream][]string{}, asked: make(chan struct{}, 1), current: &snapshot{replaced: make(chan struct{})},
	}
}

// want replaces a stream's upstreams. It changes nothing, and returns false, if that would make too many.
func (s *source) want(by *stream, upstreams []string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := maps.Clone(s.wanted)
	next[by] = upstreams
	if len(upstreams) == 0 {
		delete(next, by)
	}
	if len(union(next)) > maxUpstreams {
		return false
	}
	s.wanted = next
	select {
	case s.asked <- struct{}{}:
	default:
	}
	return true
}

func union(wanted map[*stream][]string) []string {
	names := slices.Concat(slices.Collect(maps.Values(wanted))...)
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *source) upstreams() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return union(s.wanted)
}

func (s *source) latest() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *source) publish(next *snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next.replaced = make(chan struct{})
	close(s.current.replaced)
	s.current = next
}

// run follows the plan until ctx ends or the agent refuses it, and passes each plan to observe first.
func (s *source) run(ctx context.Context, observe func(*plan.Plan)) error {
	for ctx.Err() == nil {
		if err := s.followUpstreams(ctx, s.upstreams(), observe); err != nil {
			// Intentions would never change again, so clients and servers are told to stop.
			s.publish(&snapshot{resources: &resources{}, final: true})
			return err
		}
	}
	return nil
}

// followUpstreams returns nil once the streams want other upstreams.
func (s *source) followUpstreams(ctx context.Context, upstreams []string, observe func(*plan.Plan)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Nothing listens here: naming an address is how a definition asks for its intentions.
	definition := plan.Definition{Service: s.service, Listen: "127.0.0.1:1", LocalAddress: "127.0.0.1:1"}
	for _, name := range upstreams {
		definition.Upstreams = append(definition.Upstreams, plan.Upstream{Name: name})
	}
	ended := make(chan error, 1)
	go func() {
		ended <- s.follow(ctx, definition, func(p *plan.Plan) {
			observe(p)
			s.publish(&snapshot{resources: build(p, upstreams), upstreams: upstreams})
		})
	}()
	for {
		select {
		case err := <-ended:
			return err
		case <-s.asked:
			if !slices.Equal(upstreams, s.upstreams()) {
				cancel()
			}
		}
	}
}
