package consul

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/consul/api"
	"github.com/tidwall/btree"

	"muster/internal/model"
)

// keysPerRequest is about how many keys can be read for the cost of one more request.
const keysPerRequest = 20

// A KeyCopy follows Consul's keys. Consul cannot say which have changed, but it gives each
// prefix an index, so Refresh descends only into the folders whose index has risen.
type KeyCopy struct {
	Cluster Cluster

	index uint64 // as of which the copy was last whole
	whole bool   // unless a Refresh has failed since
	mu    sync.Mutex
	pairs btree.Map[string, *api.KVPair]
	// stale has the keys that Refresh has yet to report, with the ModifyIndex that each had, or 0.
	stale map[string]uint64
	// restored is set once an index is seen to have fallen.
	restored bool
}

// ModifyIndex returns that of a key, or 0 if there is none.
func (k *KeyCopy) ModifyIndex(key string) uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	if pair, found := k.pairs.Get(key); found {
		return pair.ModifyIndex
	}
	return 0
}

// Refresh returns the keys that were changed or deleted since it last succeeded, and the data of the former.
// After a restore of Consul, reverted has those of them that are gone or older than they were.
func (k *KeyCopy) Refresh(ctx context.Context) (changed, reverted []string, _ *Data, _ error) {
	if k.stale == nil {
		k.stale = map[string]uint64{}
	}
	wasWhole := k.whole
	k.whole = false
	names, meta, err := k.Cluster.Client.KV().Keys("", "/", k.Cluster.Options(ctx))
	if err == nil && meta.LastIndex < k.index {
		k.restored = true
	}
	if err == nil && wasWhole && meta.LastIndex > k.index {
		err = k.descend(ctx, "", names, k.index)
	}
	if err == nil && (!wasWhole || k.restored) {
		err = k.readWhole(ctx, "")
	}
	if err != nil {
		return nil, nil, nil, fmt.Errorf("GET /v1/kv/: %w", err)
	}
	var present api.KVPairs
	for key, before := range k.stale {
		changed = append(changed, key)
		if pair, found := k.pairs.Get(key); found {
			present = append(present, pair)
		}
		if k.restored && k.ModifyIndex(key) < before {
			reverted = append(reverted, key)
		}
	}
	data, err := k.Cluster.keyData(ctx, present)
	if err == nil {
		err = k.Cluster.seesAll(ctx)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	k.index, k.whole, k.stale, k.restored = meta.LastIndex, true, nil, false
	return changed, reverted, data, nil
}

// descend reads what has changed in a folder, given the names of its keys and folders.
func (k *KeyCopy) descend(ctx context.Context, folder string, names []string, since uint64) error {
	known := k.keysUnder(folder)
	if len(names)*keysPerRequest > len(known) || slices.ContainsFunc(names, isCleanedInURL) {
		return k.readWhole(ctx, folder)
	}
	listed := make(map[string]bool, len(names))
	for _, name := range names {
		listed[name] = true
	}
	for _, key := range known {
		name := key
		if i := strings.Index(key[len(folder):], "/"); i >= 0 {
			name = key[:len(folder)+i+1]
		}
		if !listed[name] {
			k.set(key, nil)
		}
	}
	kv, risen := k.Cluster.Client.KV(), make([]bool, len(names))
	err := Each(ctx, names, func(ctx context.Context, i int, name string) error {
		if name == folder || !strings.HasSuffix(name, "/") {
			pair, _, err := kv.Get(name, k.Cluster.Options(ctx))
			if err == nil {
				k.set(name, pair)
			}
			return err
		}
		// Without its slash, the folder is one name in the answer, and still counts in the index.
		_, meta, err := kv.Keys(strings.TrimSuffix(name, "/"), "/", k.Cluster.Options(ctx))
		if err == nil {
			risen[i] = meta.LastIndex > since
			k.checkIndex(name, meta.LastIndex)
		}
		return err
	})
	for i, name := range names {
		if err != nil || !risen[i] {
			continue
		}
		var inner []string
		if inner, _, err = kv.Keys(name, "/", k.Cluster.Options(ctx)); err == nil {
			err = k.descend(ctx, name, inner, since)
		}
	}
	return err
}

// checkIndex notices a restore that later writes to other folders would hide.
func (k *KeyCopy) checkIndex(folder string, index uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pairs.Ascend(folder, func(key string, pair *api.KVPair) bool {
		inside := strings.HasPrefix(key, folder)
		k.restored = k.restored || inside && pair.ModifyIndex > index
		return inside
	})
}

// isCleanedInURL reports whether a name such as "a//" would be taken for another in a request's path.
func isCleanedInURL(name string) bool {
	return name == "/" || path.Clean("/"+name) != "/"+strings.TrimSuffix(name, "/")
}

func (k *KeyCopy) readWhole(ctx context.Context, folder string) error {
	pairs, _, err := k.Cluster.Client.KV().List(folder, k.Cluster.Options(ctx))
	if err != nil {
		return err
	}
	listed := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		listed[pair.Key] = true
		k.set(pair.Key, pair)
	}
	for _, key := range k.keysUnder(folder) {
		if !listed[key] {
			k.set(key, nil)
		}
	}
	return nil
}

func (k *KeyCopy) keysUnder(folder string) (keys []string) {
	k.pairs.Ascend(folder, func(key string, _ *api.KVPair) bool {
		inside := strings.HasPrefix(key, folder)
		if inside {
			keys = append(keys, key)
		}
		return inside
	})
	return keys
}

// set takes a nil pair for a key that is gone.
func (k *KeyCopy) set(key string, pair *api.KVPair) {
	k.mu.Lock()
	defer k.mu.Unlock()
	old, existed := k.pairs.Get(key)
	switch {
	case pair == nil && existed:
		k.pairs.Delete(key)
	case pair != nil && (!existed || old.ModifyIndex != pair.ModifyIndex || !slices.Equal(old.Value, pair.Value)):
		k.pairs.Set(key, pair)
	default:
		return
	}
	var before uint64
	if existed {
		before = old.ModifyIndex
	}
	k.stale[key] = max(k.stale[key], before)
	k.restored = k.restored || pair != nil && pair.ModifyIndex < before
}

// keyData looks up the holders of locked keys. A session may have ended since its key was
// read. That changes or deletes the key, so it is read again.
func (c Cluster) keyData(ctx context.Context, pairs api.KVPairs) (*Data, error) {
	var keys []key
	sessions := map[string]session{}
	const attempts = 10
	for attempt := 0; len(pairs) > 0; attempt++ {
		if attempt == attempts {
			return nil, fmt.Errorf("the session that holds %q cannot be found", pairs[0].Key)
		}
		var listed []session
		if slices.ContainsFunc(pairs, func(p *api.KVPair) bool { return p.Session != "" }) {
			if err := c.Get(ctx, "/v1/session/list", &listed); err != nil {
				return nil, err
			}
		}
		for _, s := range listed {
			sessions[s.ID] = s
		}
		var again api.KVPairs
		for _, p := range pairs {
			if _, known := sessions[p.Session]; known || p.Session == "" {
				keys = append(keys, key{KVEntry: model.KVEntry{Key: p.Key, Flags: p.Flags, Value: p.Value, LockIndex: p.LockIndex, Session: p.Session}})
				continue
			}
			newer, _, err := c.Client.KV().Get(p.Key, c.Options(ctx))
			if err != nil {
				return nil, fmt.Errorf("GET /v1/kv/: %w", err)
			}
			if newer != nil {
				again = append(again, newer)
			}
		}
		pairs = again
	}
	var d Data
	d.addKeys(keys, slices.Collect(maps.Values(sessions)))
	return &d, nil
}
