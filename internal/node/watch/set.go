package watch

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/process"
)

// loggedBytes is how much of a handler's output reaches the log.
const loggedBytes = 4 << 10

// Set is the watches of an agent's configuration.
type Set struct {
	agent http.Handler
	log   *slog.Logger
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	running []running
}

type running struct {
	params map[string]any
	stop   context.CancelFunc
}

// NewSet returns an empty set whose watches read from an agent's HTTP API.
func NewSet(agent http.Handler, log *slog.Logger) *Set {
	s := &Set{agent: agent, log: log}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Replace makes these the watches, or changes nothing and returns an error. A watch
// that is unchanged keeps running, so a reload delivers no event again. Replace does
// not wait for the handlers of removed watches, since one of them may be what asked for
// the reload.
func (s *Set) Replace(watches []map[string]any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var kept []running
	removed := slices.Clone(s.running)
	var starts []func()
	for i, params := range watches {
		if at := slices.IndexFunc(removed, func(r running) bool { return reflect.DeepEqual(r.params, params) }); at >= 0 {
			kept, removed = append(kept, removed[at]), slices.Delete(removed, at, at+1)
			continue
		}
		follow, err := s.prepare(params)
		if err != nil {
			return fmt.Errorf("watch %d: %w", i+1, err)
		}
		starts = append(starts, func() {
			ctx, stop := context.WithCancel(s.ctx)
			kept = append(kept, running{params, stop})
			s.tasks.Go(func() { follow(ctx) })
		})
	}
	for _, r := range removed {
		r.stop()
	}
	for _, start := range starts {
		start()
	}
	s.running = kept
	return nil
}

// Close stops every watch, and kills any handler that is running.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop()
	s.tasks.Wait()
}

func (s *Set) prepare(params map[string]any) (func(context.Context), error) {
	query, handle, err := parse(params)
	if err != nil {
		return nil, err
	}
	client, err := api.NewClient(&api.Config{
		Address: "agent", Datacenter: query.plan.Datacenter, Token: query.plan.Token,
		HttpClient: &http.Client{Transport: inProcess{s.agent}},
	})
	if err != nil {
		return nil, err
	}
	log := s.log.With("type", query.plan.Type)
	for _, name := range []string{"key", "prefix", "service", "service_id", "state", "name"} {
		if value, ok := params[name]; ok {
			log = log.With(name, value)
		}
	}
	return func(ctx context.Context) {
		var warned time.Time
		if err := query.Follow(ctx, client, func(update Update) error {
			s.runHandler(handle, update, log)
			return nil
		}, func(err error) error {
			if time.Since(warned) > time.Minute {
				warned = time.Now()
				log.Warn("a watch cannot read; retrying", "error", err)
			}
			return nil
		}); err != nil {
			log.Error("a watch has stopped", "error", err)
		}
	}, nil
}

func (s *Set) runHandler(handle handler, update Update, log *slog.Logger) {
	output := &process.Capture{Limit: loggedBytes}
	err := handle(s.ctx, update, output)
	if err == nil {
		log.Debug("ran a watch's handler", "output", output.String())
	} else if s.ctx.Err() == nil {
		log.Error("a watch's handler failed", "error", err, "output", output.String())
	}
}
