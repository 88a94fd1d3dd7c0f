// Package claim is an agent's side of its node's identity. It claims the node's
// ID and name from the leader, claims them again whenever the catalog loses
// them, and tells the rest of the agent whether this boot may write.
package claim

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"

	"muster/internal/lib/pace"
	"muster/internal/lib/version"
	"muster/internal/model"
)

const (
	// errorPause is short because the router has already waited out its hold timeout.
	errorPause = 250 * time.Millisecond
	// deniedPause is how soon a token that has gained a policy is noticed.
	deniedPause = 5 * time.Second
)

// Options configure a Claimer.
type Options struct {
	Claim   model.Claim // Node.Meta holds the operator's pairs only
	Servers Servers
	// SetWaiting tells gossip whether to keep this agent out of the member list.
	SetWaiting func(bool)
	Logger     *slog.Logger
}

// Status is how an agent's claim stands.
type Status struct {
	Held    bool          // this boot is the owner of its node
	Verdict model.Verdict // the latest; its Outcome is empty before the first
	Error   string        // why the latest attempt got no verdict
	Denied  bool          // by ACLs
}

// A Claimer keeps one boot's node in the catalog.
type Claimer struct {
	servers    Servers
	setWaiting func(bool)
	log        *slog.Logger
	reported   report // belongs to Run
	ownerIndex uint64 // the same; when the node's owner record last changed

	mu        sync.Mutex
	claim     model.Claim
	interrupt context.CancelFunc // ends the attempt under way
	status    Status
	changed   chan struct{}
}

// New returns a claimer, which does nothing until Run.
func New(opts Options) *Claimer {
	c := &Claimer{
		servers: opts.Servers, setWaiting: opts.SetWaiting, log: opts.Logger,
		claim: opts.Claim, interrupt: func() {}, changed: make(chan struct{}),
	}
	c.SetMeta(opts.Claim.Node.Meta)
	return c
}

// Held reports whether this boot may write to its node. The channel is closed
// when that changes, and when the catalog may have lost what the agent wrote.
func (c *Claimer) Held() (bool, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status.Held, c.changed
}

// Status returns how the claim stands.
func (c *Claimer) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Node returns the node as this agent claims it.
func (c *Claimer) Node() model.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.claim.Node
}

// SetMeta replaces the operator's node meta, and claims again.
func (c *Claimer) SetMeta(meta map[string]string) {
	all := map[string]string{"consul-network-segment": "", "consul-version": version.ConsulAPI}
	maps.Copy(all, meta)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claim.Node.Meta = all
	c.interrupt()
}

// Retry claims again now, as is worth doing when the agent's token has changed.
func (c *Claimer) Retry() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupt()
}

// Run claims until ctx ends.
func (c *Claimer) Run(ctx context.Context) {
	for ctx.Err() == nil {
		attempt, cancel := context.WithCancel(ctx)
		c.mu.Lock()
		claim := c.claim
		c.interrupt = cancel
		c.mu.Unlock()
		c.attempt(attempt, claim)
		cancel()
	}
}

// attempt claims once, and returns when there is reason to claim again.
func (c *Claimer) attempt(ctx context.Context, claim model.Claim) {
	verdict, err := c.servers.Claim(ctx, claim)
	if ctx.Err() != nil {
		return
	}
	c.record(claim, verdict, err)
	switch {
	case errors.Is(err, model.ErrDenied):
		metrics.IncrCounter([]string{"acl", "blocked", "node", "registration"}, 1)
		c.followDenied(ctx, claim.Boot())
	case err != nil:
		pace.Sleep(ctx, errorPause)
	case verdict.Outcome == model.ClaimGranted:
		c.setHeld(true)
		c.followGranted(ctx, claim.Boot())
	default:
		c.setHeld(false) // the leader held the claim, which paces the next
	}
}

// followGranted returns when the catalog has lost the node or been restored.
func (c *Claimer) followGranted(ctx context.Context, boot model.Boot) {
	for last := (Holding{}); ctx.Err() == nil; {
		next, err := c.servers.Await(ctx, boot, last)
		if err != nil {
			pace.Sleep(ctx, errorPause)
			continue
		}
		if !next.Held || next.restoredSince(last) {
			c.setHeld(false)
			return
		}
		c.noticeReturn(next)
		last = next
	}
}

// followDenied lets an agent without node:write sync all the same, with its
// services' own tokens, while gossip keeps its node in the catalog.
func (c *Claimer) followDenied(ctx context.Context, boot model.Boot) {
	ctx, cancel := context.WithTimeout(ctx, deniedPause)
	defer cancel()
	for last := (Holding{}); ctx.Err() == nil; {
		next, err := c.servers.Await(ctx, boot, last)
		if err != nil {
			pace.Sleep(ctx, errorPause)
			continue
		}
		if next.restoredSince(last) {
			c.setHeld(false)
		}
		c.setHeld(next.Held)
		c.noticeReturn(next)
		last = next
	}
}

// noticeReturn has the agent sync when its owner record changes, as it does when
// the node returns after a failure. The leader has then made its checks critical.
func (c *Claimer) noticeReturn(holding Holding) {
	if !holding.Held || holding.Version.Index == c.ownerIndex {
		return
	}
	c.ownerIndex = holding.Version.Index
	c.mu.Lock()
	defer c.mu.Unlock()
	c.announce()
}

// announce closes the channel that Held gave out. The caller holds mu.
func (c *Claimer) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Claimer) setHeld(held bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status.Held != held {
		c.status.Held = held
		c.announce()
	}
}

func (c *Claimer) record(claim model.Claim, verdict model.Verdict, err error) {
	c.mu.Lock()
	was := c.status.Verdict
	c.status.Denied = errors.Is(err, model.ErrDenied)
	if err != nil {
		c.status.Error = err.Error()
	} else {
		c.status.Verdict, c.status.Error = verdict, ""
	}
	c.mu.Unlock()
	if err == nil && hidden(verdict) != hidden(was) {
		c.setWaiting(hidden(verdict))
	}
	c.report(claim, verdict, err)
}

// hidden reports whether an agent should stay out of the member list. One that
// still has its node under another name may be a voter, and must stay in.
func hidden(verdict model.Verdict) bool {
	return verdict.Outcome == model.ClaimCloned || verdict.Outcome == model.ClaimNameHeld && verdict.Keeps == ""
}
