package view

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// oneKey stands in for servers that hold a single key.
type oneKey struct {
	mu      sync.Mutex
	entry   model.KVEntry
	changed chan struct{}
	err     error
	delay   time.Duration // between reading the key and replying
	trips   int
	bodies  int
	blocked int
}

func newViews(t *testing.T) (*Cache, *oneKey) {
	servers := &oneKey{changed: make(chan struct{})}
	servers.set("first")
	cache := New(servers)
	t.Cleanup(cache.Close)
	return cache, servers
}

func (s *oneKey) Datacenter() string { return "dc1" }

func (s *oneKey) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *oneKey) set(value string) {
	s.edit(func() { s.entry.Value, s.entry.ModifyIndex = []byte(value), s.entry.ModifyIndex+1 })
}

func (s *oneKey) fail(err error) { s.edit(func() { s.err = err }) }

func (s *oneKey) counts() (trips, bodies, blocked int) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trips, s.bodies, s.blocked
}

func (s *oneKey) Do(ctx context.Context, _ op.Info, request rpc.Request) (rpc.Reply, error) {
	s.mu.Lock()
	s.trips++
	if changed := s.changed; request.Wait > 0 && s.err == nil && request.Have.Index == s.entry.ModifyIndex {
		s.blocked++
		s.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(request.Wait):
		case <-ctx.Done():
		}
		s.mu.Lock()
		s.blocked--
	}
	entry, err, delay := s.entry, s.err, s.delay
	reply := rpc.Reply{Unchanged: request.Have.Index == entry.ModifyIndex}
	reply.KnownLeader, reply.Version = true, rpc.Version{Index: entry.ModifyIndex, AsOf: entry.ModifyIndex}
	if !reply.Unchanged {
		reply.Body = &entry
		s.bodies++
	}
	s.mu.Unlock()
	time.Sleep(delay)
	if request.Token == "stranger" {
		return rpc.Reply{}, model.ErrDenied
	}
	return reply, errors.Join(err, ctx.Err())
}

func expectValue(t *testing.T, cache *Cache, opts Options, want string) Result[*model.KVEntry] {
	t.Helper()
	result, err := Get(t.Context(), cache, op.GetKey, opts, "key")
	if err != nil || string(result.Value.Value) != want {
		t.Errorf("got %+v, %v; want %q", result.Value, err, want)
	}
	return result
}

func TestADefaultReadAlwaysAsksAndUsuallyHearsUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		for range 5 {
			expectValue(t, cache, Options{}, "first")
		}
		if trips, bodies, _ := servers.counts(); trips != 5 || bodies != 1 {
			t.Errorf("%d round trips brought %d bodies", trips, bodies)
		}
	})
}

// Readers who arrive after a write must see it, though an earlier trip is still in the air.
func TestLateReadersShareTheNextRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		servers.delay = time.Second
		var readers sync.WaitGroup
		readers.Go(func() { expectValue(t, cache, Options{}, "first") })
		synctest.Wait()
		servers.set("second")
		for range 100 {
			readers.Go(func() { expectValue(t, cache, Options{}, "second") })
		}
		readers.Wait()
		if trips, _, _ := servers.counts(); trips != 2 {
			t.Errorf("%d round trips", trips)
		}
	})
}

func TestWatchersShareOneSubscriptionAndOneBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		var watchers sync.WaitGroup
		built := 0
		for range 500 {
			watchers.Go(func() {
				result := expectValue(t, cache, Options{MinIndex: 1, Wait: time.Hour}, "second")
				_, _ = Memo(result, "json", func() (int, error) { built++; return 0, nil })
			})
		}
		if _, _, blocked := servers.counts(); blocked != 1 {
			t.Errorf("%d requests are blocked on the servers", blocked)
		}
		servers.set("second")
		watchers.Wait()
		if built != 1 {
			t.Errorf("the body was built %d times", built)
		}

		time.Sleep(lingerTime + 2*sweepInterval)
		if _, _, blocked := servers.counts(); blocked != 0 {
			t.Error("the subscription outlived its watchers")
		}
	})
}

func TestAWatchEndsWithItsWaitOrItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newViews(t)
		began := time.Now()
		expectValue(t, cache, Options{MinIndex: 1, Wait: 9 * time.Minute}, "first")
		if waited := time.Since(began); waited != 9*time.Minute {
			t.Errorf("waited %v", waited)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := Get(ctx, cache, op.GetKey, Options{MinIndex: 1, Wait: time.Hour}, "key"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestACachedCopyFollowsChangesAndOutlastsTheServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		cached := Options{Cached: true}
		if expectValue(t, cache, cached, "first").Hit {
			t.Error("the first read was a hit")
		}
		servers.set("second")
		synctest.Wait()
		if result := expectValue(t, cache, cached, "second"); !result.Hit || result.Age != 0 {
			t.Errorf("while followed: hit %v, age %v", result.Hit, result.Age)
		}

		servers.fail(model.ErrUnreachable)
		time.Sleep(time.Minute)
		if result := expectValue(t, cache, cached, "second"); result.Age != time.Minute {
			t.Errorf("after a minute alone the age is %v", result.Age)
		}
		expectValue(t, cache, Options{Cached: true, MaxAge: time.Second, StaleIfError: time.Hour}, "second")
		for _, strict := range []Options{{}, {Cached: true, MaxAge: time.Second}} {
			if _, err := Get(t.Context(), cache, op.GetKey, strict, "key"); !errors.Is(err, model.ErrUnreachable) {
				t.Errorf("%+v got %v", strict, err)
			}
		}
	})
}

func TestACopyIsServedOnlyToATokenThatMayStillReadIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		owner := Options{Cached: true, Options: rpc.Options{Token: "owner"}}
		expectValue(t, cache, owner, "first")
		if _, err := Get(t.Context(), cache, op.GetKey, Options{Cached: true, Options: rpc.Options{Token: "stranger"}}, "key"); !errors.Is(err, model.ErrDenied) {
			t.Errorf("another token got %v", err)
		}
		servers.fail(model.ErrDenied)
		synctest.Wait()
		if _, err := Get(t.Context(), cache, op.GetKey, owner, "key"); !errors.Is(err, model.ErrDenied) {
			t.Errorf("a revoked token got %v", err)
		}
	})
}
