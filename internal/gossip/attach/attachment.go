package attach

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/codec"
	"muster/internal/lib/pace"
	"muster/internal/model"
)

// echoTimeout is how long a heartbeat may go unanswered before the client looks for
// another server. It ends before the server's SilenceTimeout does.
const echoTimeout = 1500 * time.Millisecond

var errMoved = errors.New("this agent moved to another server")

// An attachment is a link on which a server has welcomed this agent.
type attachment struct {
	*Link
	server  model.Member
	servers Servers // the latest list from it; guarded by Client.mu
	beatNow chan struct{}

	echo    atomic.Pointer[Echo] // the latest
	silent  atomic.Bool          // the latest heartbeat was not answered in time
	leaving atomic.Bool
}

// open reports whether there is an attachment whose connection has not ended.
func (a *attachment) open() bool { return a != nil && a.Err() == nil }

// healthy reports whether there is one whose server answers.
func (a *attachment) healthy() bool { return a.open() && !a.silent.Load() }

// adopt makes an attachment the current one. The best of the earlier ones stays open, with
// its heartbeats, until the new one has been shown to work (see release).
func (c *Client) adopt(at *attachment) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.learn(at.servers, at.echo.Load().Relayed); err != nil {
		at.Close(err)
		return err
	}
	keep, drop := c.current, c.previous
	if drop.healthy() && !keep.healthy() {
		keep, drop = drop, keep
	}
	if drop != nil {
		drop.Close(errMoved)
	}
	c.current, c.previous, c.refusals = at, keep, nil
	c.serving.Go(func() { c.receive(at) })
	c.serving.Go(func() { c.keepBeating(at) })
	c.log.Info("attached", "server", at.server.Name, "addr", at.conn.RemoteAddr())
	return nil
}

func (c *Client) keepBeating(at *attachment) {
	// Heartbeats fall on steps of the clock, so that a server wakes once for a few dozen.
	const grid = 50 * time.Millisecond
	for {
		due := time.After(HeartbeatInterval - grid + pace.UntilTick(grid))
		c.heartbeat(at)
		select {
		case <-due:
		case <-at.beatNow:
		case <-at.Done():
			return
		}
	}
}

// release closes the previous attachment once the current one has had an echo. If the
// previous server reaches the leader, the new one must too. Otherwise the leader could
// hear of the close first, and start to count this agent's time. The caller holds mu.
func (c *Client) release(echo Echo) {
	if c.previous != nil && (echo.Relayed || !c.previous.healthy() || !c.previous.echo.Load().Relayed) {
		c.previous.Close(errMoved)
		c.previous = nil
	}
}

func (c *Client) heartbeat(at *attachment) {
	ctx, cancel := pace.WithPeerTimeout(context.Background(), echoTimeout)
	defer cancel()
	var echo Echo
	err := at.Call(ctx, KindHeartbeat, c.Self().Waiting, &echo)
	wasSilent := at.silent.Swap(err != nil)
	if err != nil {
		pace.Nudge(c.wake)
		return
	}
	last := at.echo.Swap(&echo)
	if wasSilent || last.Relayed != echo.Relayed {
		pace.Nudge(c.wake)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastHeard = time.Now()
	c.crowd = max(echo.Clients, c.crowd-c.crowd/100-1)
	if c.firstHeard.IsZero() {
		c.firstHeard = c.lastHeard
	}
	if at != c.current {
		return
	}
	c.release(echo)
	if wasSilent || echo.Relayed && !last.Relayed {
		_ = c.learn(at.servers, echo.Relayed) // it has taken this list before
	}
}

// receive serves the server's messages until the link ends.
func (c *Client) receive(at *attachment) {
	defer pace.Nudge(c.wake)
	for {
		m, err := at.Next()
		if err != nil {
			return
		}
		if err := c.serve(at, m); err != nil {
			at.Close(err)
		}
	}
}

func (c *Client) serve(at *attachment, m Message) error {
	switch m.Kind {
	case KindProbe:
		at.Reply(m, true)
	case KindServers:
		var servers Servers
		if err := codec.Unmarshal(m.Body, &servers); err != nil {
			return err
		}
		return c.receiveServers(at, servers)
	case KindEvent:
		var event model.Event
		if err := codec.Unmarshal(m.Body, &event); err != nil {
			return err
		}
		c.receiveEvent(event)
	case KindKeys:
		var request model.KeyRequest
		if err := codec.Unmarshal(m.Body, &request); err != nil {
			return err
		}
		reply := c.opts.Keys.Answer(request, c.log)
		at.Reply(m, KeyReply{reply, at.Prove(c.Keys())})
	}
	return nil
}

func (c *Client) receiveServers(at *attachment, servers Servers) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at != c.current || c.self.Status != model.MemberAlive {
		return nil
	}
	at.servers = servers
	return c.learn(servers, at.echo.Load().Relayed)
}

// receiveEvent takes each event once. A server repeats those that may have been fired
// while this agent moved.
func (c *Client) receiveEvent(event model.Event) {
	c.mu.Lock()
	seen := slices.Contains(c.seenEvents, event.ID)
	if !seen {
		c.seenEvents = append(c.seenEvents[max(0, len(c.seenEvents)+1-2*gossip.KeptEvents):], event.ID)
	}
	c.mu.Unlock()
	if !seen && gossip.Wants(event, c.Self().Name, c.opts.Services) {
		c.events.Add(event)
	}
}

// away returns for how long this agent may have missed events. An event reaches the
// servers at slightly different times, which the margin covers. It never reaches back to
// before the first attachment, whose events were not meant for this agent.
func (c *Client) away() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.firstHeard.IsZero() {
		return 0
	}
	return min(time.Since(c.lastHeard)+HeartbeatInterval, time.Since(c.firstHeard))
}
