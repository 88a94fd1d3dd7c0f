package view

import (
	"reflect"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// Entries are evicted only by others of their class, least recently used first. So
// no number of one-off reads or missing names can take away the copies that answer
// while servers are away.
type class int

const (
	uncached    class = iota // kept only to make the next round trip cheap
	cached                   // kept current by a subscription
	cachedBrief              // likewise, but costlier for servers to follow
	cachedEmpty              // likewise, but of something that does not exist
	classes
)

var limits = [classes]struct {
	entries int
	bytes   int64         // of keys, encoded results and what is derived from them
	idle    time.Duration // how long an entry that nobody reads is kept
}{
	uncached:    {16384, 64 << 20, 30 * time.Second},
	cached:      {16384, 64 << 20, keepLongest},
	cachedBrief: {1024, 32 << 20, recentlyUsed},
	cachedEmpty: {1024, 4 << 20, recentlyUsed},
}

const (
	sweepInterval = time.Second
	// sweepAfterBytes brings a sweep forward, so that a burst cannot outrun the limits.
	sweepAfterBytes = 16 << 20
	// followFor is how long a subscription waits for its watchers to come back.
	followFor = 10 * time.Second

	// Each cached entry holds a request on a server, so only maxIdle of them are
	// kept after they have gone unread for recentlyUsed.
	recentlyUsed = 10 * time.Minute
	maxIdle      = 1024
	keepLongest  = 24 * time.Hour
)

func (c *Cache) grow(bytes int64) {
	if c.grown.Add(bytes) > sweepAfterBytes {
		pace.Nudge(c.sweepSoon)
	}
}

func (c *Cache) sweepUntilClosed() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.sweeps.Add(1)
		case <-c.sweepSoon:
		case <-c.ctx.Done():
			return
		}
		c.grown.Store(0)
		for class := range classes {
			c.sweep(class)
		}
	}
}

// sweep drops the entries of a class that are idle or over its limits.
func (c *Cache) sweep(of class) {
	var total int64
	idleKept, limit := 0, limits[of]
	for _, e := range c.newestFirst(of) {
		idle := time.Duration(c.sweeps.Load()-e.used.Load()) * sweepInterval
		use := e.review(idle)
		if use.class != of {
			c.reclassify(e)
			continue
		}
		if use.watched {
			continue
		}
		if idle > recentlyUsed {
			idleKept++
		}
		expired := idle > limit.idle || idle > recentlyUsed && idleKept > maxIdle
		if use.cutOff {
			expired = idle > keepLongest // it could not be fetched again
		}
		if expired || total+use.bytes > limit.bytes {
			c.drop(e)
		} else {
			total += use.bytes
		}
	}
}

func (c *Cache) newestFirst(of class) []*entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := make([]*entry, 0, c.byUse[of].Len())
	for place := c.byUse[of].Front(); place != nil; place = place.Next() {
		entries = append(entries, place.Value.(*entry))
	}
	return entries
}

// usage is what a sweep needs to know of an entry.
type usage struct {
	class   class
	bytes   int64 // that dropping it would free
	watched bool
	cutOff  bool // it is cached, and its servers are away
}

// review ends a subscription that is no longer wanted, and has the server that holds
// a cached entry's subscription pinged, which keeps the copy's age short.
func (e *entry) review(idle time.Duration) usage {
	e.mu.Lock()
	defer e.mu.Unlock()
	use := usage{class: e.classifyLocked(), bytes: e.key.size(), watched: e.watchers > 0}
	if e.held.memo != nil {
		use.bytes += e.held.memo.size.Load()
	}
	if use.class != uncached {
		use.cutOff = !e.following.live
		e.following.contact.Probe()
	} else if !use.watched && idle > followFor {
		e.unfollow()
	}
	return use
}

func (e *entry) classify() class {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.classifyLocked()
}

func (e *entry) classifyLocked() class {
	switch {
	case !e.cached || e.following == nil || e.held.memo == nil:
		return uncached
	case e.held.empty():
		return cachedEmpty
	case e.brief:
		return cachedBrief
	}
	return cached
}

// empty reports whether a result says that what was asked for does not exist.
// Anyone can invent any number of such requests.
func (r reading) empty() bool {
	if r.meta.Filtered {
		return false
	}
	if executed, ok := r.value.(model.QueryResult); ok {
		return len(executed.Instances) == 0
	}
	value := reflect.ValueOf(r.value)
	if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return value.Len() == 0
	}
	return value.IsZero()
}
