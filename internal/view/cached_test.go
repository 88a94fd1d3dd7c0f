package view

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

func expectUnreachable(t *testing.T, cache *Cache, opts Options) {
	t.Helper()
	if result, err := Get(t.Context(), cache, op.GetKey, opts, "key"); !errors.Is(err, model.ErrUnreachable) {
		t.Errorf("got %+v, %v; want the servers to be unreachable", result.Value, err)
	}
}

func TestARefusalEndsAnIdleCopyForTheNextOutageToo(t *testing.T) {
	for _, refusal := range []error{model.ErrDenied, model.ErrNotFound, model.ErrNoDatacenter, model.ErrTooLarge} {
		for _, idle := range []time.Duration{0, 11 * time.Minute, 2 * time.Hour} {
			synctest.Test(t, func(t *testing.T) {
				cache, servers := newViews(t)
				expectValue(t, cache, Options{Cached: true}, "first")
				time.Sleep(idle)
				servers.fail(refusal)
				time.Sleep(20 * time.Second)
				servers.fail(model.ErrUnreachable)
				expectUnreachable(t, cache, Options{Cached: true})
			})
		}
	}
}

func TestAnIdleCopyIsFollowedUpToTheOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		expectValue(t, cache, Options{Cached: true}, "first")
		time.Sleep(time.Hour)
		servers.set("second")
		synctest.Wait()
		servers.fail(model.ErrUnreachable)
		time.Sleep(time.Minute)
		expectValue(t, cache, Options{Cached: true}, "second")
	})
}

func TestACopyThatWasNotFollowedAnswersNoCachedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		expectValue(t, cache, Options{}, "first")
		servers.fail(model.ErrUnreachable)
		expectUnreachable(t, cache, Options{Cached: true})
	})
}

func TestAReplyThatWasOnItsWayDoesNotUndoARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		expectValue(t, cache, Options{Cached: true}, "first")
		servers.edit(func() { servers.delay = time.Second })
		go expectValue(t, cache, Options{Cached: true, Revalidate: true}, "first")
		synctest.Wait()
		servers.edit(func() { servers.delay, servers.err = 0, model.ErrDenied })
		time.Sleep(time.Second / 2)
		servers.fail(model.ErrUnreachable)
		time.Sleep(time.Second)
		expectUnreachable(t, cache, Options{Cached: true})
	})
}

func TestRevalidationFallsBackOnlyWithinStaleIfError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		lenient := Options{Cached: true, Revalidate: true, StaleIfError: 10 * time.Minute}
		for range 2 {
			if expectValue(t, cache, lenient, "first").Hit {
				t.Error("no server was asked")
			}
		}
		servers.fail(model.ErrUnreachable)
		time.Sleep(time.Minute)
		if result := expectValue(t, cache, lenient, "first"); !result.Hit || result.Age != time.Minute || result.LastContact != time.Minute {
			t.Errorf("hit %v, age %v, last contact %v", result.Hit, result.Age, result.LastContact)
		}
		expectUnreachable(t, cache, Options{Cached: true, Revalidate: true})
		time.Sleep(10 * time.Minute)
		expectUnreachable(t, cache, lenient)
	})
}

func TestLimitedTrustSparesTheAgentsOwnToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newViews(t)
		cache.LimitTrust(30 * time.Second)
		expectValue(t, cache, Options{Cached: true}, "first")
		servers.fail(model.ErrUnreachable)
		time.Sleep(29 * time.Second)
		expectValue(t, cache, Options{Cached: true}, "first")
		time.Sleep(2 * time.Second)
		expectUnreachable(t, cache, Options{Cached: true})
		expectValue(t, cache, Options{Cached: true, AgentToken: true}, "first")
	})
}

func TestStaleReadsReuseAWatchedReplyOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newViews(t)
		stale := Options{Options: rpc.Options{Mode: rpc.Stale}}
		watch := stale
		watch.MinIndex, watch.Wait = 1, time.Second
		expectValue(t, cache, watch, "first")
		time.Sleep(staleReuse / 2)
		if result := expectValue(t, cache, stale, "first"); !result.Hit || result.LastContact != staleReuse/2 {
			t.Errorf("hit %v, last contact %v", result.Hit, result.LastContact)
		}
		time.Sleep(staleReuse)
		if expectValue(t, cache, stale, "first").Hit {
			t.Error("no server was asked")
		}
	})
}

// manyKeys holds every key but those that start with "missing". Once it is down, it
// keeps each caller waiting, as the router does.
type manyKeys struct {
	down             chan struct{}
	blocked, waiting atomic.Int64
}

func newManyKeys(t *testing.T) (*Cache, *manyKeys) {
	servers := &manyKeys{down: make(chan struct{})}
	cache := New(servers)
	t.Cleanup(cache.Close)
	return cache, servers
}

func (s *manyKeys) Datacenter() string { return "dc1" }

func (s *manyKeys) Do(ctx context.Context, _ op.Info, request rpc.Request) (rpc.Reply, error) {
	if request.Wait > 0 {
		s.blocked.Add(1)
		defer s.blocked.Add(-1)
		select {
		case <-s.down:
		case <-ctx.Done():
		}
		return rpc.Reply{}, model.ErrUnreachable
	}
	select {
	case <-s.down:
		s.waiting.Add(1)
		defer s.waiting.Add(-1)
		select {
		case <-time.After(7 * time.Second):
		case <-ctx.Done():
		}
		return rpc.Reply{}, model.ErrUnreachable
	default:
	}
	reply := rpc.Reply{Meta: rpc.Meta{KnownLeader: true}, Body: (*model.KVEntry)(nil)}
	if name := request.Body.(string); !strings.HasPrefix(name, "missing") {
		reply.Body = &model.KVEntry{Key: name}
	}
	return reply, nil
}

func readKeys(t *testing.T, cache *Cache, opts Options, prefix string, count int) {
	t.Helper()
	for i := range count {
		if _, err := Get(t.Context(), cache, op.GetKey, opts, fmt.Sprint(prefix, i)); err != nil {
			t.Fatal(err)
		}
	}
	synctest.Wait()
}

func TestMissesAndOneOffReadsEvictNoCachedCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newManyKeys(t)
		readKeys(t, cache, Options{Cached: true}, "real", 1)
		readKeys(t, cache, Options{}, "once", 20000)
		readKeys(t, cache, Options{Cached: true, SkipEmpty: true}, "missing", 20000)
		if got := servers.blocked.Load(); got != 1 {
			t.Errorf("%d subscriptions, want 1", got)
		}
		readKeys(t, cache, Options{Cached: true}, "missing", 20000)
		if got, want := servers.blocked.Load(), int64(1+classLimits[cachedEmpty].entries); got != want {
			t.Errorf("%d subscriptions, want %d", got, want)
		}
		close(servers.down)
		readKeys(t, cache, Options{Cached: true}, "real", 1)
	})
}

func TestIdleCopiesAndTheirRetriesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, servers := newManyKeys(t)
		readKeys(t, cache, Options{Cached: true}, "real", maxIdleEntries+100)
		time.Sleep(recentlyUsed + 2*sweepInterval)
		synctest.Wait()
		if got := servers.blocked.Load(); got != maxIdleEntries {
			t.Errorf("%d subscriptions, want %d", got, maxIdleEntries)
		}
		close(servers.down)
		time.Sleep(10 * time.Second)
		if got := servers.waiting.Load(); got != maxRetrying {
			t.Errorf("%d retries at once, want %d", got, maxRetrying)
		}
	})
}

func TestABurstOfLargeRequestsIsTrimmedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, _ := newManyKeys(t)
		readKeys(t, cache, Options{}, strings.Repeat("k", 1<<20), 120)
		if got, most := int64(len(cache.newestFirst(uncached)))<<20, classLimits[uncached].bytes+sweepAfterBytes; got > most {
			t.Errorf("%d bytes are held, want at most %d", got, most)
		}
	})
}
