package leaf

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/ca"
)

const life = 72 * time.Hour

// servers sign leaves under the first of their roots. The tests' clock is synctest's.
type servers struct {
	signer *ca.Authority

	mu      sync.Mutex
	roots   model.CARoots
	version uint64
	changed chan struct{}
	failure error
	revoked bool
	asked   int
}

func run(t *testing.T, test func(*testing.T, *Cache, *servers)) {
	synctest.Test(t, func(t *testing.T) {
		signer, err := ca.NewRoot(ca.RootSpec{CommonName: "root", TTL: 100 * life})
		require.NoError(t, err)
		s := &servers{signer: signer, changed: make(chan struct{})}
		s.setRoots("first")
		c := New(Options{Router: s, Rights: s.rights, Logger: slog.New(slog.DiscardHandler)})
		defer c.Close()
		test(t, c, s)
	})
}

func (s *servers) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *servers) fail(err error) { s.with(func() { s.failure = err }) }

func (s *servers) requests() (n int) {
	s.with(func() { n = s.asked })
	return n
}

func (s *servers) setRoots(ids ...string) {
	s.with(func() {
		s.roots = nil
		for i, id := range ids {
			s.roots = append(s.roots, &model.CARoot{ID: id, Active: i == 0, TrustDomain: "id.consul"})
		}
		s.version++
		close(s.changed)
		s.changed = make(chan struct{})
	})
	synctest.Wait()
}

func (s *servers) rights(context.Context, string) (rights *acl.Rights, _ error) {
	s.with(func() { rights = acl.NewRights("accessor", nil, acl.Defaults{Allow: !s.revoked}) })
	return rights, nil
}

func (s *servers) Do(ctx context.Context, info op.Info, request rpc.Request) (rpc.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if info.Name == op.ListMeshRoots.Name {
		if changed := s.changed; request.Have.Index == s.version {
			s.mu.Unlock()
			select {
			case <-changed:
			case <-ctx.Done():
			}
			s.mu.Lock()
		}
		return rpc.Reply{Body: s.roots, Meta: rpc.Meta{Version: rpc.Version{Index: s.version}}}, ctx.Err()
	}
	s.asked++
	q := request.Body.(op.LeafRequest)
	csr, err := ca.ParseRequest(q.CSR)
	if err != nil || s.failure != nil {
		return rpc.Reply{}, s.failure
	}
	id := spiffe.Service{TrustDomain: "id.consul", Datacenter: "dc1", Name: q.Service}
	cert, err := s.signer.Issue(ca.LeafSpec{URI: id.URL(), TTL: life}, csr.PublicKey)
	return rpc.Reply{Body: op.Certificate{PEM: cert, RootID: s.roots[0].ID}}, err
}

var web = Request{Service: "web", Token: "a"}

func get(t *testing.T, c *Cache, request Request, minIndex uint64, wait time.Duration) *Leaf {
	leaf, _, err := c.Get(t.Context(), request, minIndex, wait)
	require.NoError(t, err)
	return leaf
}

func TestCallersShareALeafButTokensDoNot(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, s *servers) {
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { get(t, c, web, 0, 0) })
		}
		callers.Wait()
		first := get(t, c, web, 0, 0)
		require.Same(t, first, get(t, c, web, first.Index, time.Hour))
		require.Equal(t, 1, s.requests())
		require.NotEqual(t, first.KeyPEM, get(t, c, Request{Service: "web", Token: "b"}, 0, 0).KeyPEM)

		time.Sleep(10 * life)
		require.Equal(t, 2, s.requests(), "a leaf that nobody uses was renewed")
		require.Greater(t, get(t, c, web, 0, 0).Index, first.Index)
	})
}

// renewalTimes returns how long each of many watchers waits for its next leaf, after change.
func renewalTimes(t *testing.T, c *Cache, change func()) map[time.Duration]bool {
	var mu sync.Mutex
	var watchers sync.WaitGroup
	times, began := map[time.Duration]bool{}, time.Now()
	for i := range 10 {
		request := Request{Service: fmt.Sprint("web", i)}
		first := get(t, c, request, 0, 0)
		watchers.Go(func() {
			next := get(t, c, request, first.Index, life)
			mu.Lock()
			defer mu.Unlock()
			times[time.Since(began)] = next.Index > first.Index && next.KeyPEM != first.KeyPEM
		})
	}
	synctest.Wait()
	change()
	watchers.Wait()
	return times
}

func TestRenewalsComeEarlyAndSpreadOut(t *testing.T) {
	for name, test := range map[string]struct {
		roots       []string
		from, until time.Duration
	}{
		"by age":             {[]string{"first", "trusted too"}, life / 2, life * 3 / 4},
		"for a new root":     {[]string{"second", "first"}, 0, rotationSpread},
		"for a missing root": {[]string{"restored"}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, c *Cache, s *servers) {
				times := renewalTimes(t, c, func() { s.setRoots(test.roots...) })
				require.Equal(t, test.until > 0, len(times) > 1)
				for after, renewed := range times {
					require.True(t, renewed && after >= test.from && after <= test.until, "renewed %v after %s", renewed, after)
				}
				require.Equal(t, 20, s.requests())
			})
		})
	}
}

func TestCallerThatDoesNotWaitGetsTheNewRootAtOnce(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, s *servers) {
		get(t, c, web, 0, 0)
		s.setRoots("second", "first")
		require.Equal(t, "second", get(t, c, web, 0, 0).RootID)
	})
}

func TestLeafOutlastsAnOutageUntilItExpires(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, s *servers) {
		first := get(t, c, web, 0, 0)
		s.fail(model.ErrNoLeader)
		time.Sleep(life - time.Hour)
		require.Same(t, first, get(t, c, web, 0, 0))

		_, _, err := c.Get(t.Context(), web, first.Index, life)
		require.ErrorIs(t, err, model.ErrNoLeader)
		require.Equal(t, first.NotAfter, time.Now().UTC())
		require.Less(t, s.requests(), 400, "it did not back off")

		s.fail(nil)
		time.Sleep(time.Minute)
		require.NotSame(t, first, get(t, c, web, 0, 0))
	})
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, s *servers) {
		s.fail(model.ErrRateLimited)
		_, _, err := c.Get(t.Context(), web, 0, 0)
		require.ErrorIs(t, err, model.ErrRateLimited)
		time.AfterFunc(time.Second, func() { s.fail(nil) })
		get(t, c, web, 0, 0)
	})
}

func TestDeniedTokenGetsNoKey(t *testing.T) {
	run(t, func(t *testing.T, c *Cache, s *servers) {
		first := get(t, c, web, 0, 0)
		time.AfterFunc(time.Second, func() { s.with(func() { s.revoked = true }) })
		_, _, err := c.Get(t.Context(), web, first.Index, time.Minute)
		require.ErrorIs(t, err, model.ErrDenied, "the right was lost during the wait")

		s.with(func() { s.revoked, s.failure = false, model.ErrDenied })
		_, _, err = c.Get(t.Context(), web, first.Index, life)
		require.ErrorIs(t, err, model.ErrDenied, "only the servers know of it")
		require.Zero(t, c.Len())
	})
}
