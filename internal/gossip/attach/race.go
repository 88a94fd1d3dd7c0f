package attach

import (
	"context"
	"time"

	"muster/internal/gossip"
	"muster/internal/lib/pace"
)

// pacing says when a race tries the next address beside those under way.
type pacing struct {
	stagger time.Duration
	// hurried has it do so even while this agent is in a server's line.
	hurried bool
}

// race tries addresses in order, each as soon as the one before has failed or has taken
// longer than its pacing allows. It ends at the first attachment that accept takes. Accept
// must close those that it does not keep.
func (c *Client) race(ctx context.Context, addrs []gossip.Outcome, pacing pacing,
	try func(context.Context, gossip.Outcome) attempt, accept func(*attachment) bool,
) (attempts []attempt, found bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan attempt)
	for running := 0; running > 0 || len(addrs) > 0 && ctx.Err() == nil; {
		var slow <-chan struct{}
		if len(addrs) > 0 && ctx.Err() == nil {
			wait := max(pacing.stagger, HeartbeatInterval)
			if running == 0 || pacing.hurried || c.inLine.Load() == 0 {
				next := addrs[0]
				addrs, wait = addrs[1:], pacing.stagger
				running++
				go func() { ended <- try(ctx, next) }()
			}
			headStart, end := pace.WithPeerTimeout(ctx, wait)
			defer end()
			slow = headStart.Done()
		}
		select {
		case <-slow:
		case a := <-ended:
			running--
			if ctx.Err() != nil {
				a.at.discard()
				continue
			}
			attempts = append(attempts, a)
			found = a.at != nil && accept(a.at)
			if found {
				cancel()
			}
		}
	}
	return attempts, found
}
