package view

import (
	"reflect"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/model"
)

// A class is a group of entries with limits of its own. An entry is evicted only to make
// room in its class, least recently used first. So a flood of one-off reads or of missing
// names cannot evict the copies that answer cached reads during an outage.
type class int

const (
	uncached    class = iota // kept only to make the next round trip cheap
	cached                   // kept current by a subscription
	cachedBrief              // cached, but costly for servers to keep current
	cachedEmpty              // cached, and says that something does not exist
	classCount
)

var classLimits = [classCount]struct {
	entries int
	bytes   int64         // of keys, encoded results and what is derived from them
	idle    time.Duration // how long an entry that nobody reads is kept
}{
	uncached:    {16384, 64 << 20, 30 * time.Second},
	cached:      {16384, 64 << 20, maxIdleTime},
	cachedBrief: {1024, 32 << 20, recentlyUsed},
	cachedEmpty: {1024, 4 << 20, recentlyUsed},
}

const (
	sweepInterval = time.Second
	// sweepAfterBytes brings a sweep forward, so that a burst cannot outrun the limits.
	sweepAfterBytes = 16 << 20
	// lingerTime is how long a subscription goes on after its last watcher has left.
	lingerTime = 10 * time.Second

	// Each cached entry holds a request on a server, so only maxIdleEntries of them are
	// kept after they have gone unread for recentlyUsed.
	recentlyUsed   = 10 * time.Minute
	maxIdleEntries = 1024
	maxIdleTime    = 24 * time.Hour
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
		for class := range classCount {
			c.sweep(class)
		}
	}
}

// sweep drops the entries of a class that are idle or over its limits.
func (c *Cache) sweep(of class) {
	var total int64
	idleKept, limit := 0, classLimits[of]
	for _, e := range c.newestFirst(of) {
		idle := time.Duration(c.sweeps.Load()-e.used.Load()) * sweepInterval
		use := e.maintain(idle)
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
		expired := idle > limit.idle || idle > recentlyUsed && idleKept > maxIdleEntries
		if use.inOutage {
			expired = idle > maxIdleTime // during an outage it could not be fetched again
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
	class    class
	bytes    int64 // that dropping it would free
	watched  bool
	inOutage bool // it is cached, and its subscription is failing
}

// maintain does an entry's part of a sweep. For a cached entry it asks for a ping of the
// subscription's server, because the copy's age runs from that server's last byte. For
// any other it ends a subscription that nobody has used for lingerTime.
func (e *entry) maintain(idle time.Duration) usage {
	e.mu.Lock()
	defer e.mu.Unlock()
	use := usage{class: e.classifyLocked(), bytes: e.key.size(), watched: e.watchers > 0}
	if e.held.memo != nil {
		use.bytes += e.held.memo.size.Load()
	}
	if use.class != uncached {
		use.inOutage = !e.subscription.live
		e.subscription.contact.Probe()
	} else if !use.watched && idle > lingerTime {
		e.unsubscribe()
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
	case !e.cached || e.subscription == nil || e.held.memo == nil:
		return uncached
	case e.held.empty():
		return cachedEmpty
	case e.brief:
		return cachedBrief
	}
	return cached
}

// empty reports whether a result says that what was asked for does not exist.
// These have a small class of their own, since callers can make up any number of names.
func (r reading) empty() bool {
	if r.meta.Filtered {
		return false
	}
	if executed, ok := r.value.(model.QueryResult); ok {
		return len(executed.Instances) == 0
	}
	if imported, ok := r.value.(model.Imported); ok {
		return len(imported.Instances) == 0 && imported.Mesh == nil
	}
	value := reflect.ValueOf(r.value)
	if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return value.Len() == 0
	}
	return value.IsZero()
}
