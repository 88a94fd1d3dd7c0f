package plan

import (
	"maps"
	"reflect"
	"time"
)

// HeartbeatInterval is the longest that a stream stays silent.
const HeartbeatInterval = 5 * time.Second

// Update is one message of a plan's stream. The first on a stream is Full, and each later one
// holds only what has changed. One that holds nothing shows that the stream is alive.
type Update struct {
	Full         bool                  `json:",omitzero"`
	Proxy        *Proxy                `json:",omitzero"`
	Listeners    Changes[*Listener]    `json:",omitzero"`
	Clusters     Changes[*Cluster]     `json:",omitzero"`
	Endpoints    Changes[[]Endpoint]   `json:",omitzero"`
	Policies     Changes[*Policy]      `json:",omitzero"`
	Certificates Changes[*Certificate] `json:",omitzero"`
}

// Changes is the difference between two versions of one of a plan's maps.
type Changes[T any] struct {
	Set     map[string]T `json:",omitzero"`
	Removed []string     `json:",omitzero"`
}

// Diff returns the update that turns old into next. It is Full if old is nil.
func Diff(old, next *Plan) Update {
	var u Update
	if old == nil {
		u.Full = true
		old = &Plan{}
	}
	if u.Full || !reflect.DeepEqual(old.Proxy, next.Proxy) {
		u.Proxy = &next.Proxy
	}
	u.Listeners = diff(old.Listeners, next.Listeners)
	u.Clusters = diff(old.Clusters, next.Clusters)
	u.Endpoints = diff(old.Endpoints, next.Endpoints)
	u.Policies = diff(old.Policies, next.Policies)
	u.Certificates = diff(old.Certificates, next.Certificates)
	return u
}

// Empty reports whether the update changes nothing.
func (u Update) Empty() bool { return reflect.ValueOf(u).IsZero() }

// Apply returns the plan that follows old, which it leaves as it is. Parts that did not change
// keep their pointers, so a reader can tell cheaply what it must build again.
func (u Update) Apply(old *Plan) *Plan {
	if u.Full || old == nil {
		old = &Plan{}
	}
	next := &Plan{
		Proxy:        old.Proxy,
		Listeners:    u.Listeners.apply(old.Listeners),
		Clusters:     u.Clusters.apply(old.Clusters),
		Endpoints:    u.Endpoints.apply(old.Endpoints),
		Policies:     u.Policies.apply(old.Policies),
		Certificates: u.Certificates.apply(old.Certificates),
	}
	if u.Proxy != nil {
		next.Proxy = *u.Proxy
	}
	return next
}

func diff[T any](old, next map[string]T) Changes[T] {
	var c Changes[T]
	for name, value := range next {
		if before, ok := old[name]; ok && reflect.DeepEqual(before, value) {
			continue
		}
		if c.Set == nil {
			c.Set = map[string]T{}
		}
		c.Set[name] = value
	}
	for name := range old {
		if _, ok := next[name]; !ok {
			c.Removed = append(c.Removed, name)
		}
	}
	return c
}

func (c Changes[T]) apply(old map[string]T) map[string]T {
	if len(c.Set) == 0 && len(c.Removed) == 0 {
		return old
	}
	next := make(map[string]T, len(old)+len(c.Set))
	maps.Copy(next, old)
	maps.Copy(next, c.Set)
	for _, name := range c.Removed {
		delete(next, name)
	}
	return next
}
