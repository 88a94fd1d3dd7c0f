package consul

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/lib/pace"
)

const (
	// WatchTime is how long a blocking query waits.
	WatchTime = time.Minute
	// RetryPause follows a request that failed.
	RetryPause = time.Second

	leastPause = 20 * time.Millisecond
	// sweepPause spaces the reads of all checks. They find only what changes no status,
	// such as the output of a passing check.
	sweepPause = time.Minute
	// agentsPause spaces the reads of the agents that are alive. An agent that joins may register
	// its node before the leader adds a passing serfHealth, which no short list shows.
	agentsPause = 5 * time.Second
)

// A CatalogWatch finds out which of Consul's nodes have changed. A change of health shows in
// the lists of critical and warning checks, which are short.
type CatalogWatch struct {
	cluster Cluster
	lists   []*watchedList

	mu      sync.Mutex
	changed map[string]bool // by lower-case name
}

// listed has what the watch needs of a node, a check or an instance.
type listed struct {
	Node, CheckID, ServiceID string
	ModifyIndex              uint64
}

type watchedList struct {
	path   string
	filter string
	pause  time.Duration
	// services is set for the list of services' names, which stands for their instances.
	services map[string]*watchedList

	index uint64
	items map[listed]bool
	err   error // guarded by the watch's mutex
}

// WatchCatalog reads each list once. Read the catalog after it, so that no change is missed.
func (c Cluster) WatchCatalog(ctx context.Context) (*CatalogWatch, error) {
	w := &CatalogWatch{cluster: c, changed: map[string]bool{}, lists: []*watchedList{
		{path: "/v1/health/state/critical"},
		{path: "/v1/health/state/warning"},
		{path: "/v1/catalog/nodes"},
		{path: "/v1/catalog/services", services: map[string]*watchedList{}},
		{path: "/v1/health/state/passing", filter: `CheckID == "serfHealth"`, pause: agentsPause},
		{path: "/v1/health/state/any", pause: sweepPause},
	}}
	return w, Each(ctx, w.lists, func(ctx context.Context, _ int, list *watchedList) error {
		_, err := w.poll(ctx, list)
		return err
	})
}

// Run signals wake after each change or failure, until ctx ends.
func (w *CatalogWatch) Run(ctx context.Context, wake chan<- struct{}) {
	var running sync.WaitGroup
	for _, list := range w.lists {
		running.Go(func() {
			for pause := list.pause; pace.Sleep(ctx, pause); {
				worked, err := w.poll(ctx, list)
				// Leave Consul at least half of the time.
				pause = max(list.pause, leastPause, worked)
				if err != nil {
					list.index, pause = 0, RetryPause
				}
				w.mu.Lock()
				if list.err = err; err != nil || len(w.changed) > 0 {
					pace.Nudge(wake)
				}
				w.mu.Unlock()
			}
		})
	}
	running.Wait()
}

// Take returns the nodes that have changed since the last call, or why some may be unknown.
func (w *CatalogWatch) Take() (names map[string]bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, list := range w.lists {
		err = cmp.Or(err, list.err)
	}
	if err == nil {
		names, w.changed = w.changed, map[string]bool{}
	}
	return names, err
}

// poll waits for a list to change, and returns how long it then worked.
func (w *CatalogWatch) poll(ctx context.Context, list *watchedList) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*WatchTime)
	defer cancel()
	opts := w.cluster.Options(ctx)
	opts.WaitIndex, opts.WaitTime, opts.Filter = list.index, WatchTime, list.filter
	var body json.RawMessage
	meta, err := w.cluster.Client.Raw().Query(list.path, &body, opts)
	if err != nil {
		return 0, fmt.Errorf("GET %s: %w", list.path, err)
	}
	began := time.Now()
	switch {
	case list.services == nil:
		err = w.compare(list, body)
	case meta.LastIndex != list.index:
		err = w.pollServices(ctx, list.services, body)
	}
	list.index = max(meta.LastIndex, 1)
	return time.Since(began), err
}

func (w *CatalogWatch) compare(list *watchedList, body json.RawMessage) error {
	var items []listed
	if err := json.Unmarshal(body, &items); err != nil {
		return fmt.Errorf("GET %s: %w", list.path, err)
	}
	now := make(map[listed]bool, len(items))
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, item := range items {
		now[item] = true
		if !list.items[item] {
			w.changed[strings.ToLower(item.Node)] = true
		}
	}
	for item := range list.items {
		if !now[item] {
			w.changed[strings.ToLower(item.Node)] = true
		}
	}
	list.items = now
	return nil
}

// pollServices asks each service for its index, and reads those whose index has moved.
func (w *CatalogWatch) pollServices(ctx context.Context, services map[string]*watchedList, body json.RawMessage) error {
	var tags map[string][]string
	if err := json.Unmarshal(body, &tags); err != nil {
		return fmt.Errorf("GET /v1/catalog/services: %w", err)
	}
	for name := range tags {
		if services[name] == nil {
			services[name] = &watchedList{path: "/v1/catalog/service/" + name}
		}
	}
	raw := w.cluster.Client.Raw()
	err := Each(ctx, slices.Collect(maps.Values(services)), func(ctx context.Context, _ int, list *watchedList) error {
		var instances json.RawMessage
		if list.index != 0 {
			opts := w.cluster.Options(ctx)
			opts.Filter = `Node == ""` // only the index is wanted
			if meta, err := raw.Query(list.path, &instances, opts); err != nil || meta.LastIndex == list.index {
				return err
			}
		}
		meta, err := raw.Query(list.path, &instances, w.cluster.Options(ctx))
		if err != nil {
			return fmt.Errorf("GET %s: %w", list.path, err)
		}
		list.index = meta.LastIndex
		return w.compare(list, instances)
	})
	maps.DeleteFunc(services, func(_ string, list *watchedList) bool { return len(list.items) == 0 })
	return err
}

// ReadNodes returns the part of the catalog that is on some nodes.
func (c Cluster) ReadNodes(ctx context.Context, names []string) (*Data, error) {
	type nodeServices struct {
		Node     *node
		Services map[string]service
	}
	hosts := catalog{}
	var mu sync.Mutex
	err := Each(ctx, names, func(ctx context.Context, _ int, name string) error {
		// Only a service that was there before and after is sure to have come with its checks.
		var before, after nodeServices
		var checks []check
		err := cmp.Or(c.Get(ctx, "/v1/catalog/node/"+name, &before), c.Get(ctx, "/v1/health/node/"+name, &checks), c.Get(ctx, "/v1/catalog/node/"+name, &after))
		if err != nil || before.Node == nil || after.Node == nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		hosts.putNode(*after.Node)
		for id, s := range after.Services {
			if _, stayed := before.Services[id]; stayed {
				hosts.putService(name, s)
			}
		}
		for _, k := range checks {
			hosts.putCheck(k)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var d Data
	d.addCatalog(hosts)
	return &d, c.seesAll(ctx)
}
