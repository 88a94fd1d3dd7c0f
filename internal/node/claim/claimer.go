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
	// errorPause is the wait after a failed call. It is short because the router has
	// already retried for some seconds.
	errorPause = 250 * time.Millisecond
	// deniedPause is the wait after ACLs deny a claim. The token may gain a policy
	// meanwhile.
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

	// Only Run's goroutine uses these.
	reported   report
	ownerIndex uint64 // at which the node's owner record last changed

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
		c.setHeld(false) // no pause: the leader delays each refusal by a second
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
		c.notifyIfOwnerChanged(next)
		last = next
	}
}

// followDenied watches the catalog for deniedPause after ACLs have denied a claim. The
// leader adds a node whose name and ID are unused on gossip's word alone, so this boot
// may be the owner all the same. The agent can then sync its services under their own
// tokens.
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
			c.setHeld(false) // wakes the readers of Held, even if the boot is still the owner
		}
		c.setHeld(next.Held)
		c.notifyIfOwnerChanged(next)
		last = next
	}
}

// notifyIfOwnerChanged has the agent sync again when its owner record changes. That
// happens when the node returns after a failure: the leader has then made its checks
// critical, and they stay so until the agent reports them. The version's index is the
// owner record's. A restore moves it too, which only causes one more sync.
func (c *Claimer) notifyIfOwnerChanged(holding Holding) {
	if !holding.Held || holding.Version.Index == c.ownerIndex {
		return
	}
	c.ownerIndex = holding.Version.Index
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notify()
}

// notify closes the channel that Held gave out. The caller holds mu.
func (c *Claimer) notify() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Claimer) setHeld(held bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status.Held != held {
		c.status.Held = held
		c.notify()
	}
}

// record stores and logs the result of an attempt, and updates what gossip advertises.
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
	if err == nil && hidesMember(verdict) != hidesMember(was) {
		c.setWaiting(hidesMember(verdict))
	}
	c.report(claim, verdict, err)
}

// hidesMember reports whether a verdict keeps the agent out of the member list. An
// agent that waits for a new name but still has its node under the old one stays in,
// since it may be a Raft voter.
func hidesMember(verdict model.Verdict) bool {
	return verdict.Outcome == model.ClaimCloned || verdict.Outcome == model.ClaimNameHeld && verdict.Keeps == ""
}
