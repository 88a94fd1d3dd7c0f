package attach

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	// firstPause and lastPause are between searches by a client that has lost its servers.
	// A server that has started empty waits only three seconds for such calls.
	firstPause = 100 * time.Millisecond
	lastPause  = time.Second
	// firstJoinPause doubles up to retry_interval, for a client that has no cluster yet.
	firstJoinPause = 250 * time.Millisecond

	// relayPause lets an election pass before a client leaves a server that has no leader.
	relayPause = 3 * time.Second
	// balancePause lets a server that has returned catch up before clients move to it.
	balancePause    = 5 * time.Second
	maxBalancePause = 5 * time.Minute
	// spreadPerClient paces the moves that are not urgent: 500 a second leave one server.
	spreadPerClient = 2 * time.Millisecond
	// maxSearchRound is well within the time that the leader waits for the next client to return.
	maxSearchRound = 8 * time.Second
	// urgentSearch is when a client that has lost its server searches, whatever its turn. If it is
	// the only one, the leader fails it soon after.
	urgentSearch = 3 * time.Second
)

// A need is a reason to look for a server.
type need int

const (
	needNone      need = iota
	needAny            // there is no attachment, or its server is silent
	needRelay          // its server cannot reach the leader
	needPreferred      // this client's share is with another server
)

func (c *Client) need() need {
	at := c.attachment()
	switch {
	case c.Self().Status != model.MemberAlive || at.open() && at.leaving.Load():
		return needNone
	case !at.healthy():
		return needAny
	case !at.echo.Load().Relayed:
		return needRelay
	}
	if servers := c.ranked(); len(servers) > 0 && servers[0].NodeID != at.server.NodeID && servers[0].Status == model.MemberAlive {
		return needPreferred
	}
	return needNone
}

// Run keeps this agent attached until ctx ends. It returns an error only when retry_max
// is used up without any server having let it in.
func (c *Client) Run(ctx context.Context) error {
	defer c.close()
	join := c.opts.Join
	giveUp := time.Now().Add(time.Duration(join.RetryMax) * join.RetryInterval)
	c.search(ctx, needAny, 0, true)
	close(c.asked)
	var last need
	searches := 0 // for the present need
	var backoff pace.Backoff
	var searchBy time.Time
	for ctx.Err() == nil {
		if join.RetryMax > 0 && len(join.RetryJoin) > 0 && !c.hasMet() && time.Now().After(giveUp) {
			return fmt.Errorf("could not join the LAN after %d retries (retry_max): %s", join.RetryMax, gossip.Explain(c.Outcomes()))
		}
		need := c.need()
		if need != last {
			backoff, searches = c.backoffFor(need, last), 0
			searchBy = time.Now().Add(urgentSearch + rand.N(lastPause/2))
		}
		last = need
		if need == needAny && (c.hasMet() || c.Self().ClusterID != "") {
			backoff.Max = lastPause
		}
		pause := backoff.Next() + c.spread(need, searches)
		if left := time.Until(searchBy); need == needAny && left > 0 {
			pause = min(pause, left)
		}
		if c.await(ctx, need, pause) {
			urgent := need == needAny && time.Since(searchBy) < lastPause
			c.search(ctx, need, searches, urgent)
			searches++
		}
	}
	return nil
}

func (c *Client) backoffFor(need, last need) pace.Backoff {
	switch {
	case need == needAny && last == needNone && c.Self().ClusterID == "":
		return pace.Backoff{First: firstJoinPause, Max: c.opts.Join.RetryInterval / 2, Jitter: 1}
	case need == needAny:
		return pace.Backoff{First: firstPause, Max: lastPause, Jitter: 1}
	case need == needRelay && last == needAny: // the leader may be counting this agent's time
		return pace.Backoff{First: 2 * firstPause, Max: relayPause, Jitter: 1}
	case need == needRelay:
		return pace.Backoff{First: relayPause, Max: relayPause, Jitter: 1}
	}
	return pace.Backoff{First: balancePause, Max: maxBalancePause, Jitter: 1}
}

// spread returns this client's turn among all of its server's that have the same need. A client
// whose connection has ended searches at once. If that fails, the rest of the fleet is probably searching too.
func (c *Client) spread(need need, searches int) time.Duration {
	at := c.attachment()
	if at == nil {
		return 0
	}
	round := time.Duration(c.crowdSize()) * spreadPerClient
	if need == needAny {
		if at.open() { // a late echo may be an overload, which a handshake from every client would prolong
			searches++
		}
		round = min(round, maxSearchRound) * time.Duration(min(searches, 2)) / 2
	}
	return rand.N(1 + round)
}

// crowdSize returns how many clients are likely to lose their server when this one does.
func (c *Client) crowdSize() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		return 0
	}
	return max(0, c.crowd, c.current.echo.Load().Clients)
}

// await reports whether a need has lasted for the whole pause.
func (c *Client) await(ctx context.Context, need need, pause time.Duration) bool {
	var over <-chan time.Time
	if need != needNone {
		over = time.After(pause)
	}
	for c.need() == need {
		select {
		case <-over:
			return c.need() == need
		case <-c.wake:
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// whileNeeded returns a context that ends when the need changes. It takes from c.wake, so
// only Run may call it, and must call stop before it awaits anything else.
func (c *Client) whileNeeded(ctx context.Context, need need) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer cancel()
		c.await(ctx, need, math.MaxInt64)
	})
	return ctx, func() {
		cancel()
		watching.Wait()
	}
}

func (c *Client) hasMet() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.met
}

func (c *Client) close() {
	c.mu.Lock()
	c.closed = true
	c.current.discard()
	c.previous.discard()
	c.mu.Unlock()
	c.serving.Wait()
}
