package attach

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/pace"
)

const (
	// serverStagger is how long one server has to answer before the next is tried beside
	// it. A busy one takes up to a second to admit a connection.
	serverStagger = 1200 * time.Millisecond
	// joinStagger is that for the join list, where most addresses may be of no server.
	joinStagger = 300 * time.Millisecond
	maxRefusals = 8

	// largeCrowd is the number of clients on one server from which their searches must be sparing.
	largeCrowd = 256
	// joinEvery is which of a large crowd's searches go on to the join list.
	joinEvery = 4
)

// An attempt is what came of trying one address.
type attempt struct {
	gossip.Outcome
	at            *attachment // set if a server welcomed this agent
	refusal       *gossip.Refusal
	successor     string // the cluster there, if it has taken over from this agent's
	hungUp        bool   // something took the connection and then closed it or kept it in line, as a busy server does
	turnedAway    bool   // by the server port, before any hello
	throughGossip bool   // an agent at a gossip port said where the servers are
}

// search tries the servers that can meet a need, and attaches to the first that does.
// The join list is only for a client that finds none of those it knows.
//
// When the earlier searches of a large crowd have failed, the servers are probably busy admitting
// it. A client then waits for its turn at one of them, and seldom calls them again by the join list.
// An urgent search may decide whether a lone client is failed, so it soon passes over a silent
// server. The first search after a loss also passes over one that keeps it in line.
func (c *Client) search(ctx context.Context, need need, earlier int, urgent bool) {
	old := c.attachment()
	lost := need == needAny && old != nil
	if lost && c.markReported(old) {
		c.log.Warn("lost its server, and looks for another", "server", old.server.Name, "error", old.problem())
	}
	if need != needAny {
		// The present server may be lost meanwhile, and the leader then counts this agent's time.
		var stop func()
		ctx, stop = c.whileNeeded(ctx, need)
		defer stop()
	}
	accept := func(at *attachment) bool {
		switch {
		case c.need() != need: // the old server is back, or `muster join` was faster
		case need != needAny && !at.echo.Load().Relayed:
		default:
			return c.adopt(at) == nil
		}
		at.Close(errors.New("it is not needed"))
		return c.need() != need
	}
	crowded := c.crowdSize() >= largeCrowd
	amongServers := pacing{stagger: serverStagger, hurried: lost && earlier == 0}
	if crowded && !urgent {
		amongServers.stagger = HandshakeTimeout
	}
	known, found := c.race(ctx, c.candidates(need, earlier == 0), amongServers, c.tryServer, accept)
	if found || need != needAny || c.need() != needAny || crowded && (earlier+1)%joinEvery != 0 {
		return
	}
	// Clouds, DNS and closed ports can hold up the join list for longer than a leader waits
	// for this agent, so the known servers are tried again beside it.
	joining, stop := context.WithCancel(ctx)
	var retrying sync.WaitGroup
	retrying.Go(func() {
		c.retryKnown(joining, accept)
		stop()
	})
	targets, failures := c.clouds.Expand(joining, slices.Concat(c.opts.Join.StartJoin, c.opts.Join.RetryJoin), c.opts.Join.RetryInterval)
	addrs, unresolved := c.resolve(joining, targets)
	joins, found := c.race(joining, addrs, pacing{stagger: joinStagger}, c.tryJoinAddress, accept)
	cutShort := joining.Err() != nil
	stop()
	retrying.Wait()
	if cutShort {
		return
	}
	if !found {
		c.followSuccessor(known, joins)
	}
	c.report(slices.Concat(failures, unresolved), joins, known, found)
}

// retryKnown tries the known servers until this agent has an attachment that works, or ctx ends.
func (c *Client) retryKnown(ctx context.Context, accept func(*attachment) bool) {
	backoff := pace.Backoff{First: lastPause, Max: lastPause, Jitter: 1}
	for searches := 0; pace.Sleep(ctx, backoff.Next()+c.spread(needAny, searches)) && c.need() == needAny; searches++ {
		if c.inLine.Load() > 0 {
			continue
		}
		if _, found := c.race(ctx, c.candidates(needAny, false), pacing{stagger: serverStagger}, c.tryServer, accept); found {
			return
		}
	}
}

// candidates returns the known servers that are worth trying for a need.
//
// The present server comes last while it is silent, and in the first search after it has closed the
// connection. Later it has its usual place, or a restart of all servers would make every client move twice.
func (c *Client) candidates(need need, first bool) (addrs []gossip.Outcome) {
	add := func(addr netip.AddrPort) {
		if !slices.ContainsFunc(addrs, func(o gossip.Outcome) bool { return o.Addr == addr }) {
			addrs = append(addrs, gossip.Outcome{Target: addr.String(), Addr: addr})
		}
	}
	servers, old := c.ranked(), c.attachment()
	if need == needPreferred {
		servers = servers[:min(len(servers), 1)]
	}
	avoidOld := old.open() || old != nil && (first || need != needAny)
	for _, m := range servers {
		if !avoidOld || m.NodeID != old.server.NodeID {
			add(m.RPCAddr())
		}
	}
	if need != needAny {
		return addrs
	}
	if old != nil {
		add(old.server.RPCAddr())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range rand.Perm(len(c.remembered)) {
		add(c.remembered[i])
	}
	return addrs
}

// resolve returns the addresses of join targets in a random order, since every client has
// the same list.
func (c *Client) resolve(ctx context.Context, targets []string) (addrs, failures []gossip.Outcome) {
	results := make(chan []gossip.Outcome, len(targets))
	for _, target := range targets {
		go func() { results <- gossip.Resolve(ctx, target, c.opts.Self.Addr) }()
	}
	for range targets {
		for _, o := range <-results {
			if o.Result == "" {
				addrs = append(addrs, o)
			} else {
				failures = append(failures, o)
			}
		}
	}
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return addrs, failures
}

func (a *attachment) discard() {
	if a != nil {
		a.Close(context.Canceled)
	}
}

// problem says why an attachment is not healthy.
func (a *attachment) problem() error {
	if err := a.Err(); err != nil {
		return err
	}
	return errors.New("it does not answer heartbeats")
}

// markReported reports whether this is the first search since old was lost.
func (c *Client) markReported(old *attachment) bool {
	first := c.lost != old
	c.lost = old
	return first
}

// followSuccessor moves this agent to a cluster that has taken over from its own. As in
// gossip, it must have been found through an address that an operator gave, and no
// server of the old cluster may answer: a test cluster restored from a backup names the
// original too.
func (c *Client) followSuccessor(known, joins []attempt) bool {
	if c.attachment().healthy() || slices.ContainsFunc(known, func(a attempt) bool { return a.hungUp || a.at != nil }) {
		return false
	}
	for _, a := range joins {
		if a.successor != "" {
			c.follow(c.Self().ClusterID, a.successor)
			return true
		}
	}
	return false
}

// report keeps what a search found, and logs a failed one unless it went as the one before did.
func (c *Client) report(outcomes []gossip.Outcome, joins, known []attempt, found bool) {
	var refusals []gossip.Refusal
	for _, a := range slices.Concat(joins, known) {
		if a.refusal != nil && len(refusals) < maxRefusals {
			refusals = append(refusals, *a.refusal)
		}
	}
	for _, a := range joins {
		outcomes = append(outcomes, a.Outcome)
	}
	all := slices.Clone(outcomes)
	for _, a := range known {
		all = append(all, a.Outcome)
	}
	gist := map[string]gossip.Result{}
	for _, o := range all {
		gist[o.Target] = o.Result
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	repeat := maps.Equal(gist, c.reported)
	c.outcomes, c.reported = outcomes, gist
	if found {
		return
	}
	c.refusals = refusals
	if !c.current.healthy() && !c.previous.healthy() {
		c.markServersFailed()
	}
	if !repeat && len(all) > 0 && gossip.Count(all, gossip.Joined) == 0 {
		c.log.Warn("could not attach to a server, and will keep trying", "error", gossip.Explain(all))
	}
}

// Join is gossip.Pool.Join. It attaches to the first server that the targets lead to.
func (c *Client) Join(ctx context.Context, targets []string) []gossip.Outcome {
	addrs, outcomes := c.resolve(ctx, targets)
	accept := func(at *attachment) bool { return c.adopt(at) == nil }
	joins, found := c.race(ctx, addrs, pacing{stagger: joinStagger}, c.tryJoinAddress, accept)
	if !found && slices.ContainsFunc(joins, func(a attempt) bool { return a.successor != "" }) {
		known, _ := c.race(ctx, c.candidates(needAny, false), pacing{hurried: true}, c.tryServer, accept)
		if ctx.Err() == nil && c.followSuccessor(known, joins) {
			joins, _ = c.race(ctx, addrs, pacing{stagger: joinStagger}, c.tryJoinAddress, accept)
		}
	}
	for _, a := range joins {
		if a.at != nil && !a.at.open() {
			a.Result, a.Reason = gossip.Refused, a.at.Err().Error()
		}
		outcomes = append(outcomes, a.Outcome)
	}
	return outcomes
}
