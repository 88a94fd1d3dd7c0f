//go:build linux

package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
	"muster/test/faults/history"
)

const (
	watchedPrefix = "watched/"
	// finalKey is written once after each round. Only that write can wake its watchers.
	finalKey = watchedPrefix + "final"
)

// A watcher follows a prefix through one agent with blocking queries.
type watcher struct {
	*trial
	name   string
	node   *node
	prefix string
	query  api.QueryOptions
	final  atomic.Value // the latest value seen at finalKey
}

// newWatchers makes long waits, which show a missed wake-up, and short ones,
// which return whatever index the agent has.
func (t *trial) newWatchers(n *node) []*watcher {
	watchers := []*watcher{
		{name: "long", prefix: finalKey, query: api.QueryOptions{WaitTime: 10 * time.Minute}},
		{name: "long-stale", prefix: finalKey, query: api.QueryOptions{WaitTime: 10 * time.Minute, AllowStale: true}},
		{name: "short", prefix: watchedPrefix, query: api.QueryOptions{WaitTime: 500 * time.Millisecond}},
		{name: "short-stale", prefix: watchedPrefix, query: api.QueryOptions{WaitTime: 500 * time.Millisecond, AllowStale: true}},
	}
	for _, w := range watchers {
		w.trial, w.node, w.name = t, n, n.Label+"/"+w.name
	}
	t.watchers = append(t.watchers, watchers...)
	return watchers
}

func (w *watcher) next(ctx context.Context) {
	pairs, meta, err := w.node.client.KV().List(w.prefix, w.query.WithContext(ctx))
	if err != nil {
		pace.Sleep(ctx, 200*time.Millisecond)
		return
	}
	w.query.WaitIndex = meta.LastIndex
	w.record(func(h *history.History) {
		h.Sightings = append(h.Sightings, history.Sighting{Watcher: w.name, At: w.now(), Index: meta.LastIndex})
	})
	for _, pair := range pairs {
		if pair.Key == finalKey {
			w.final.Store(string(pair.Value))
		}
	}
}

func (t *trial) watchersSaw(value string) error {
	for _, w := range t.watchers {
		if seen := w.final.Load(); seen != value {
			return fmt.Errorf("watcher %s has %q and not %q", w.name, seen, value)
		}
	}
	return nil
}
