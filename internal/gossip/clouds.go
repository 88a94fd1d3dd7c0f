package gossip

import (
	"context"
	"strings"
	"time"
)

const discoverTimeout = 30 * time.Second

// Clouds remembers what each "provider=..." string of a join list stood for. It is for one
// goroutine at a time.
type Clouds struct {
	discover func(ctx context.Context, spec string) ([]string, error)
	found    map[string]discovery
}

type discovery struct {
	addrs []string
	err   error
	at    time.Time
}

// NewClouds returns a Clouds that asks discover.
func NewClouds(discover func(ctx context.Context, spec string) ([]string, error)) *Clouds {
	return &Clouds{discover: discover, found: map[string]discovery{}}
}

// Expand replaces "provider=..." strings by their addresses, or by an outcome that says
// why there are none. It asks a cloud again if its answer is maxAge old.
func (c *Clouds) Expand(ctx context.Context, entries []string, maxAge time.Duration) (targets []string, failures []Outcome) {
	for _, entry := range entries {
		if !strings.Contains(entry, "provider=") {
			targets = append(targets, entry)
			continue
		}
		found := c.found[entry]
		if time.Since(found.at) >= maxAge {
			asking, cancel := context.WithTimeout(ctx, discoverTimeout)
			found.addrs, found.err = c.discover(asking, entry)
			cancel()
			if ctx.Err() == nil { // the caller's giving up is no answer of the cloud's
				found.at = time.Now()
				c.found[entry] = found
			}
		}
		if found.err != nil { // not named by its entry, which may hold credentials
			failures = append(failures, Outcome{Target: "cloud auto-join", Result: Unreachable, Reason: found.err.Error()})
		}
		targets = append(targets, found.addrs...)
	}
	return targets, failures
}
