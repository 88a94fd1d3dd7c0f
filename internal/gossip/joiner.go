package gossip

import (
	"context"
	"fmt"
	"slices"
	"strings"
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
	// orphanInterval is the longest that a client which has lost its servers waits
	// between rounds.
	orphanInterval = 2 * time.Second
	// shortCallTime lets such a client reach a server that has started empty, and
	// longCallTime one whose rounds wait for addresses that time out.
	shortCallTime = orphanInterval + time.Second
	longCallTime  = 10 * time.Second
	// rediscoverInterval spares a cloud's API the questions of every agent that
	// has already found its servers.
	rediscoverInterval = 5 * time.Minute
	discoverTimeout    = 30 * time.Second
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
	pool     *Pool
	opts     JoinOptions
	peers    *peerBook
	clouds   map[string]discovery
	asked    chan struct{}
	outcomes atomic.Pointer[[]Outcome]
	recalled atomic.Pointer[[]Outcome] // of the remembered addresses

	// searching is set on a client from when a server is silent until one answers.
	// It belongs to Run.
	searching bool
}

type discovery struct {
	addrs []string
	err   error
	at    time.Time
}

// DoubtServers has a client's Joiner call its servers now. One that was rebuilt waits
// for that only a few seconds, and gossip takes longer to miss the old ones.
func (p *Pool) DoubtServers() { pace.Nudge(p.serverSilent) }

// NewJoiner returns a Joiner that does nothing until Run.
func NewJoiner(pool *Pool, opts JoinOptions) *Joiner {
	j := &Joiner{
		pool: pool, opts: opts, clouds: map[string]discovery{}, asked: make(chan struct{}),
		peers: openPeerBook(opts.PeersFile, pool.log),
	}
	j.outcomes.Store(new([]Outcome))
	j.recalled.Store(new([]Outcome))
	return j
}

// Asked is closed once every address has been tried, and whoever answered is a member.
func (j *Joiner) Asked() <-chan struct{} { return j.asked }

// Outcomes returns what the configured addresses did in the latest round.
func (j *Joiner) Outcomes() []Outcome { return *j.outcomes.Load() }

// CallTime returns how long a server without a cluster should wait for the agents
// of an earlier one to call. One that was told of no other address need not.
func (j *Joiner) CallTime() (wait time.Duration) {
	view := j.pool.view.Load()
	for _, o := range slices.Concat(j.Outcomes(), *j.recalled.Load()) {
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
	var remember sync.WaitGroup
	defer remember.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	remember.Go(func() { j.peers.follow(ctx, j.pool, j.opts.RejoinAfterLeave) })

	j.round(ctx)
	close(j.asked)
	giveUp := time.Now().Add(time.Duration(j.opts.RetryMax) * j.opts.RetryInterval)
	limited := j.opts.RetryMax > 0 && len(j.opts.RetryJoin) > 0
	for interval := firstInterval; ; interval *= 2 {
		interval = min(interval, j.opts.RetryInterval)
		limited = limited && len(j.pool.All()) == 1 && !onlySelf(j.Outcomes())
		if limited && !time.Now().Before(giveUp) {
			return fmt.Errorf("could not join the %s after %d retries (retry_max): %s",
				poolName(j.pool.opts.WAN), j.opts.RetryMax, Explain(j.Outcomes()))
		}
		if !j.pause(ctx, interval) {
			return nil
		}
		j.round(ctx)
	}
}

// pause waits for the next round, and reports false if there is to be none.
func (j *Joiner) pause(ctx context.Context, interval time.Duration) bool {
	for left := interval; left > 0 && ctx.Err() == nil; left -= orphanInterval {
		wake := j.pool.serverSilent
		if j.searching || !j.belongs() {
			wake = nil
		}
		select {
		case <-ctx.Done():
		case <-wake:
			j.searching = true
			pace.Sleep(ctx, min(left, firstInterval)) // however often it is woken
		case <-time.After(min(left, orphanInterval)):
		}
		if j.searching || j.belongs() && !j.pool.view.Load().served() {
			break
		}
	}
	return ctx.Err() == nil && j.pool.Self().Status == model.MemberAlive
}

// belongs reports whether this agent is a client that has a cluster.
func (j *Joiner) belongs() bool {
	self := j.pool.Self()
	return self.Server == nil && self.ClusterID != ""
}

func (j *Joiner) round(ctx context.Context) {
	view := j.pool.view.Load()
	known, served := view.peers(), view.served() && !j.searching
	if j.belongs() && !served { // servers are called, whatever gossip says of them
		known = slices.DeleteFunc(known, func(m model.Member) bool { return m.Server != nil })
	}
	var recalled []Outcome
	var recall sync.WaitGroup // beside the rest, as neither should wait for the other's timeouts
	recall.Go(func() { recalled = j.pool.join(ctx, j.peers.targets(served), known, j.pool.rememberedAs) })
	targets, outcomes := j.expand(ctx, slices.Concat(j.opts.StartJoin, j.opts.RetryJoin))
	outcomes = append(outcomes, j.pool.join(ctx, targets, known, asked)...)
	recall.Wait()
	j.peers.settle(recalled)
	j.recalled.Store(&recalled)

	view = j.pool.view.Load()
	found := func(o Outcome) bool { return o.Result == Joined && view.servedBy(o.Peer) }
	j.searching = j.searching && view.served() && !slices.ContainsFunc(slices.Concat(outcomes, recalled), found)
	if ctx.Err() == nil {
		j.report(outcomes, *j.outcomes.Swap(&outcomes))
	}
}

// expand replaces "provider=..." strings by their addresses, or by an outcome
// that says why there are none.
func (j *Joiner) expand(ctx context.Context, entries []string) (targets []string, failures []Outcome) {
	maxAge := j.opts.RetryInterval
	if j.pool.Self().ClusterID != "" && j.pool.view.Load().served() {
		maxAge = max(maxAge, rediscoverInterval)
	}
	for _, entry := range entries {
		if !strings.Contains(entry, "provider=") {
			targets = append(targets, entry)
			continue
		}
		found := j.clouds[entry]
		if time.Since(found.at) >= maxAge {
			ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
			found.addrs, found.err = j.opts.Discover(ctx, entry)
			cancel()
			found.at = time.Now()
			j.clouds[entry] = found
		}
		if found.err != nil { // the entry itself may hold credentials
			failures = append(failures, Outcome{Target: "cloud auto-join", Result: Unreachable, Reason: found.err.Error()})
		}
		targets = append(targets, found.addrs...)
	}
	return targets, failures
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
