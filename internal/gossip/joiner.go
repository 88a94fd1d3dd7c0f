package gossip

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

const (
	// firstInterval doubles up to RetryInterval, since an agent's peers are often
	// only moments behind it in starting.
	firstInterval = 500 * time.Millisecond
	// noServerInterval is the longest that a client which has lost its servers waits
	// between rounds.
	noServerInterval = 2 * time.Second
	// shortCallTime is long enough for such a client to call a server that has started
	// empty. longCallTime allows for a client whose rounds are slowed by addresses that
	// time out.
	shortCallTime = noServerInterval + time.Second
	longCallTime  = 10 * time.Second
	// rediscoverInterval is how often an agent that has found its servers asks a
	// cloud's API again.
	rediscoverInterval = 5 * time.Minute
)

// JoinOptions configure a Joiner. An entry of a list is a host with an optional
// port, or a "provider=..." string.
type JoinOptions struct {
	StartJoin     []string
	RetryJoin     []string
	RetryInterval time.Duration // must be positive
	RetryMax      int           // retries of RetryJoin before giving up; zero never does

	// PeersFile remembers a few members for the next start. It may be empty.
	PeersFile        string
	RejoinAfterLeave bool
	// Alone is set on a server that bootstraps by itself, and so needs nobody.
	Alone bool
	// Discover turns a "provider=..." string into addresses.
	Discover func(ctx context.Context, spec string) ([]string, error)
}

// Joiner keeps a pool joined to the addresses it was given and those it
// remembers. It goes on after the first success, because groups that formed
// apart never merge unaided.
type Joiner struct {
	pool       *Pool
	opts       JoinOptions
	book       *addressBook
	clouds     *Clouds
	asked      chan struct{}
	outcomes   atomic.Pointer[[]Outcome]
	remembered atomic.Pointer[[]Outcome] // of the remembered addresses

	// searching is set on a client from RecheckServers until one of its servers
	// answers. Only Run's goroutine uses it.
	searching bool
}

// RecheckServers has a client's Joiner call its join addresses now, even those that
// gossip lists as alive. A server that was rebuilt waits only CallTime for the old
// cluster's agents to call, and gossip takes longer than that to notice that the old
// servers are gone.
func (p *Pool) RecheckServers() { pace.Nudge(p.recheckServers) }

// NewJoiner returns a Joiner that does nothing until Run.
func NewJoiner(pool *Pool, opts JoinOptions) *Joiner {
	j := &Joiner{
		pool: pool, opts: opts, clouds: NewClouds(opts.Discover), asked: make(chan struct{}),
		book: openAddressBook(opts.PeersFile, pool.log),
	}
	j.outcomes.Store(new([]Outcome))
	j.remembered.Store(new([]Outcome))
	return j
}

// Asked is closed once every address has been tried, and whoever answered is a member.
func (j *Joiner) Asked() <-chan struct{} { return j.asked }

// Outcomes returns what the configured addresses did in the latest round.
func (j *Joiner) Outcomes() []Outcome { return *j.outcomes.Load() }

// CallTime returns how long a server without a cluster should wait before it bootstraps
// one, so that the agents of an earlier cluster can call it first. It is zero if the
// server knows no address but its own.
func (j *Joiner) CallTime() (wait time.Duration) {
	view := j.pool.view.Load()
	for _, o := range slices.Concat(j.Outcomes(), *j.remembered.Load()) {
		switch {
		case o.Result == ReachedSelf:
		case o.Result == Joined || view.aliveAt(o.Addr.String()):
			wait = shortCallTime
		default:
			return longCallTime
		}
	}
	return wait
}

// Run joins until ctx ends. It returns an error only when RetryMax is used up
// without this agent ever having met another.
func (j *Joiner) Run(ctx context.Context) error {
	var saving sync.WaitGroup
	defer saving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	saving.Go(func() { j.book.keepSaved(ctx, j.pool, j.opts.RejoinAfterLeave) })

	j.round(ctx)
	close(j.asked)
	giveUp := time.Now().Add(time.Duration(j.opts.RetryMax) * j.opts.RetryInterval)
	// RetryMax stops applying for good once this agent has met another, or if its
	// list leads only to itself.
	limited := j.opts.RetryMax > 0 && len(j.opts.RetryJoin) > 0
	backoff := pace.Backoff{First: firstInterval, Max: j.opts.RetryInterval}
	for {
		limited = limited && len(j.pool.All()) == 1 && !onlySelf(j.Outcomes())
		if limited && !time.Now().Before(giveUp) {
			return fmt.Errorf("could not join the %s after %d retries (retry_max): %s",
				poolName(j.pool.opts.WAN), j.opts.RetryMax, Explain(j.Outcomes()))
		}
		if !j.pause(ctx, backoff.Next()) {
			return nil
		}
		j.round(ctx)
	}
}

// pause waits for the next round, and reports false if there is to be none. A client
// that has lost its servers, or is rechecking them, waits at most noServerInterval.
func (j *Joiner) pause(ctx context.Context, interval time.Duration) bool {
	for left := interval; left > 0 && ctx.Err() == nil; left -= noServerInterval {
		wake := j.pool.recheckServers
		if j.searching || !j.isClientWithCluster() {
			wake = nil
		}
		select {
		case <-ctx.Done():
		case <-wake:
			j.searching = true
			pace.Sleep(ctx, min(left, firstInterval)) // bounds the rate of rounds, however often it is woken
		case <-time.After(min(left, noServerInterval)):
		}
		if j.searching || j.isClientWithCluster() && !j.pool.view.Load().hasServer() {
			break
		}
	}
	return ctx.Err() == nil && j.pool.Self().Status == model.MemberAlive
}

// isClientWithCluster reports whether this agent is a client that has a cluster.
func (j *Joiner) isClientWithCluster() bool {
	self := j.pool.Self()
	return self.Server == nil && self.ClusterID != ""
}

// round tries the configured and the remembered addresses once each.
func (j *Joiner) round(ctx context.Context) {
	view := j.pool.view.Load()
	known, hasServer := view.peers(), view.hasServer() && !j.searching
	if j.isClientWithCluster() && !hasServer { // servers are called, whatever gossip says of them
		known = slices.DeleteFunc(known, func(m model.Member) bool { return m.Server != nil })
	}
	var remembered []Outcome
	var joining sync.WaitGroup // so that neither list waits for the other's timeouts
	joining.Go(func() { remembered = j.pool.join(ctx, j.book.targets(hasServer), known, j.pool.savedOrigin) })
	targets, outcomes := j.expand(ctx, slices.Concat(j.opts.StartJoin, j.opts.RetryJoin))
	outcomes = append(outcomes, j.pool.join(ctx, targets, known, fromTrusted)...)
	joining.Wait()
	j.book.markAnswered(remembered)
	j.remembered.Store(&remembered)

	view = j.pool.view.Load()
	found := func(o Outcome) bool { return o.Result == Joined && view.isOwnServer(o.Peer) }
	// Once gossip lists no server either, pause keeps the rounds short without the flag.
	if !view.hasServer() || slices.ContainsFunc(slices.Concat(outcomes, remembered), found) {
		j.searching = false
	}
	if ctx.Err() == nil {
		previous := j.outcomes.Swap(&outcomes)
		j.report(outcomes, *previous)
	}
}

// expand asks clouds seldom once this agent has found its servers.
func (j *Joiner) expand(ctx context.Context, entries []string) (targets []string, failures []Outcome) {
	maxAge := j.opts.RetryInterval
	if j.pool.Self().ClusterID != "" && j.pool.view.Load().hasServer() {
		maxAge = max(maxAge, rediscoverInterval)
	}
	return j.clouds.Expand(ctx, entries, maxAge)
}

// report logs a round, unless it went as the one before did.
func (j *Joiner) report(outcomes, previous []Outcome) {
	same := func(a, b Outcome) bool { return a.Target == b.Target && a.Result == b.Result }
	log, alone := j.pool.log, len(j.pool.view.Load().peers()) == 0
	switch {
	case slices.EqualFunc(outcomes, previous, same):
	case Count(outcomes, Joined) > 0:
		log.Info("joined", "agents", Count(outcomes, Joined), "addresses", len(outcomes))
	case !onlySelf(outcomes):
		log.Warn("could not join, and will keep trying", "interval", j.opts.RetryInterval, "error", Explain(outcomes))
	case alone && !j.opts.Alone:
		log.Error("every join address leads back to this agent (self), so it has joined nobody; list other agents, or have them join this one",
			"addresses", Explain(outcomes))
	}
}

func onlySelf(outcomes []Outcome) bool {
	return len(outcomes) > 0 && Count(outcomes, ReachedSelf) == len(outcomes)
}
