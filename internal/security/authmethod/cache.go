package authmethod

import (
	"maps"
	"sync"

	"muster/internal/model"
	"muster/internal/state"
)

// A Cache keeps the Method of each stored auth method, and with it the provider's keys.
// The zero value is ready to use.
type Cache struct {
	mu      sync.Mutex
	methods map[string]cachedMethod // by ID
}

type cachedMethod struct {
	record *model.AuthMethod // an update replaces it, so the pointer stands for one version
	method *Method
	err    error
}

// Get returns the method with a name. It fails with model.ErrNotFound, or with
// model.ErrInvalid for an imported one that cannot work.
func (c *Cache) Get(store *state.Store, name string) (*Method, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := store.Snapshot() // under the lock, so that an older version never replaces a newer
	record := state.AuthMethods.Get(s, name)
	if record == nil {
		return nil, model.ErrNotFound.Errorf("there is no auth method %.200q", name)
	}
	cached := c.methods[record.ID]
	if cached.record != record {
		cached = cachedMethod{record: record}
		cached.method, cached.err = New(record)
		if c.methods == nil {
			c.methods = map[string]cachedMethod{}
		}
		maps.DeleteFunc(c.methods, func(id string, old cachedMethod) bool { return state.AuthMethods.Get(s, id) != old.record })
		c.methods[record.ID] = cached
	}
	return cached.method, cached.err
}
