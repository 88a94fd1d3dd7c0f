package migrate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/lib/pace"
	"muster/internal/migrate/consul"
	"muster/internal/model"
)

const (
	nodesPeriod = 2 * time.Second
	// fewNodes can be read one by one sooner than the whole catalog, however small that is.
	fewNodes = 50
)

type nodeMirror struct {
	*tracker
	// startWatch runs a watch for as long as the mirror works.
	startWatch func(*consul.CatalogWatch)
	watch      *consul.CatalogWatch
	unread     map[string]bool // nodes that have changed in Consul
	readAll    bool
	servers    map[string]string // Consul's, by ID
	exporter   *exporter         // nil unless the mirror is two-way
}

func (m *Migration) followNodes(ctx context.Context, running *sync.WaitGroup, progress Progress) follower {
	n := &nodeMirror{tracker: m.newTracker(model.ImportNodes, progress), unread: map[string]bool{}, readAll: true, servers: map[string]string{}}
	f := follower{name: consul.Catalog.Name, pass: n.pass, period: nodesPeriod, wake: make(chan struct{}, 1)}
	n.startWatch = func(w *consul.CatalogWatch) { running.Go(func() { w.Run(ctx, f.wake) }) }
	if m.TwoWay {
		n.exporter = newExporter(n)
	}
	running.Go(func() { watch(ctx, m.To, n.watchMuster(), watchPause, func() { pace.Nudge(f.wake) }) })
	return f
}

func (n *nodeMirror) pass(ctx context.Context, periodic bool) (Pass, error) {
	if periodic {
		n.reconsider()
	}
	changes, err := n.musterChanges(ctx)
	if err != nil {
		return Pass{}, err
	}
	if err := n.refresh(ctx); err != nil {
		return Pass{}, fmt.Errorf("cannot read Consul's catalog: %w", err)
	}
	pairs, plan, err := n.importChanges(ctx, changes)
	if err == nil {
		err = n.giveBack(ctx, pairs)
	}
	pass := Pass{Plans: []Plan{plan}}
	if err == nil && n.exporter != nil {
		pass.Written, err = n.exporter.export(ctx, pairs)
	}
	if err != nil {
		return Pass{}, err
	}
	n.finishPass(changes.Index)
	pass.Backlog = n.backlog()
	pass.Backlog.Servers = slices.Sorted(maps.Values(n.servers))
	return pass, nil
}

// refresh reads the nodes that have changed. It fails unless Consul has a leader, since
// a watch that waits cannot tell silence from no change.
func (n *nodeMirror) refresh(ctx context.Context) error {
	if n.watch == nil {
		w, err := n.From.WatchCatalog(ctx)
		if err != nil {
			return err
		}
		n.watch = w
		n.startWatch(w)
	}
	changed, err := n.watch.Take()
	if err != nil {
		return err
	}
	maps.Copy(n.unread, changed)
	n.readAll = n.readAll || len(n.unread) > max(fewNodes, len(n.source)/4)
	ids := keysOf(n.unread)
	var data *consul.Data
	switch {
	case n.readAll:
		ids = append(ids, keysOf(n.source)...)
		data, err = n.From.Read(ctx, consul.Catalog)
	case len(ids) > 0:
		data, err = n.From.ReadNodes(ctx, ids)
	default:
		return n.From.Ping(ctx)
	}
	if err != nil {
		return err
	}
	n.update(ids, data)
	for _, id := range ids {
		delete(n.servers, id)
	}
	for _, name := range data.Servers {
		n.servers[strings.ToLower(name)] = name
	}
	if n.exporter != nil {
		n.exporter.observe(ids, data.Mirrored, n.readAll)
	}
	n.unread, n.readAll = map[string]bool{}, false
	return nil
}

// giveBack removes the node of a Muster agent that has failed, if a Consul agent with its name
// is alive. The host has gone back without leaving, and the next pass imports it.
func (n *nodeMirror) giveBack(ctx context.Context, pairs []Pair) error {
	for _, pair := range pairs {
		if !pair.moved() || liveness(pair.Muster) != model.Critical || liveness(pair.Consul) != model.Passing {
			continue
		}
		if err := n.To.Put(ctx, "/v1/catalog/deregister", map[string]string{"Node": pair.Muster.Node.Node.Name}, nil); err != nil {
			return fmt.Errorf("cannot give %s back to Consul: %w", pair.Name(), err)
		}
	}
	return nil
}

// liveness returns the status of a node's agent, or "" if there is no node or no agent.
func liveness(record *model.ImportRecord) model.Status {
	if record != nil {
		for _, check := range record.Node.Checks {
			if check.ID == model.SerfCheckID {
				return check.Status
			}
		}
	}
	return ""
}
