package peering

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// A pair carries east's exports to west, with no connection between them.
type pair struct {
	east, west *side
	ref        state.StreamRef
	exports    *exporter
}

func newPair(t *testing.T) *pair {
	p := &pair{east: newSide(t), west: newSide(t)}
	remote, _ := p.east.describeCluster(p.east.Store.Snapshot(), false)
	peering := model.Peering{ID: "id", PeerID: "other", Name: "east", Remote: remote}
	apply(p.west, state.EstablishPeering, state.PeeringWrite{Peering: peering})
	p.ref = state.StreamOf(&peering)
	p.reconnect()
	return p
}

// reconnect does what an opening does, and returns the services whose instances had to be compared.
func (p *pair) reconnect() (differing []string) {
	p.exports = newExporter(p.east.Manager, "west", false)
	p.east.t.Cleanup(p.exports.close)
	there := p.west.Store.Snapshot()
	differing = p.exports.compare(heldSums(there, "east"))
	for _, name := range differing {
		p.exports.assume(name, there.ImportedDigests("east", name))
	}
	return differing
}

// deliver passes on at most so many updates, and returns how many instances they added, changed or removed.
func (p *pair) deliver(most int) (instances int) {
	for range most {
		update := p.exports.next()
		if update == nil {
			break
		}
		require.NoError(p.east.t, update.Validate())
		encoded, _ := codec.Marshal(update)
		require.Less(p.east.t, len(encoded), 2*updateBytes)
		apply(p.west, state.ImportFromPeer, state.PeerImport{Stream: p.ref, Update: *update})
		for _, service := range update.Services {
			instances += len(service.Instances) + len(service.Removed)
		}
	}
	return instances
}

const all = 1000

func summarize(instances []model.Instance) (lines []string) {
	for _, i := range instances {
		lines = append(lines, fmt.Sprint(i.Node.Name, " ", i.Service.Name, " ", i.Service.ID, " ", i.Status()))
	}
	return lines
}

func TestPeerConvergesThroughAnyChangesAndBreaks(t *testing.T) {
	random := rand.New(rand.NewPCG(22, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	p := newPair(t)
	var watched model.Imported // as an agent follows it, by deltas
	var watchedAt uint64
	for step := range 2000 {
		node, service := pick("a", "B", "b", "c"), pick("web", "Web", "db", "queue")
		switch random.IntN(10) {
		case 0:
			p.east.export(pick("west", "West", "north"), pick("*", "web", "WEB"), "db")
		case 1:
			apply(p.east, state.Deregister, state.Deregistration{Node: node, ServiceID: pick("", service, service)})
		case 2:
			p.deliver(random.IntN(2))
			p.reconnect()
		case 3:
			apply(p.east, state.Collect, p.east.Store.Snapshot().LastIndex())
		default:
			p.east.register(node, service, model.Status(pick("passing", "warning", "critical")), "")
		}
		if random.IntN(3) > 0 {
			continue
		}
		p.deliver(all)
		here, there := p.east.Store.Snapshot(), p.west.Store.Snapshot()
		var imported []string
		for _, service := range there.ImportedServices("east") {
			imported = append(imported, service.Name)
			require.Equal(t, summarize(here.Instances(service.Name)), summarize(there.ImportedInstances("east", service.Name)), "step %d", step)
		}
		require.Equal(t, here.ExportedTo("west"), imported, "step %d", step)
		require.Empty(t, there.Nodes())

		q := op.PeerService{Peer: "east", Service: "web"}
		whole, _ := op.PeerHealth.Run(there, q)
		if delta, ok := op.PeerHealth.Delta(there, q, watchedAt); ok {
			require.Equal(t, summarize(whole.Instances), summarize(op.PeerHealth.Patch(watched, delta).Instances), "step %d", step)
		}
		watched, watchedAt = whole, there.LastIndex()
	}
}

func TestOnlyTheDifferenceIsSent(t *testing.T) {
	p := newPair(t)
	p.east.export("west", "*")
	for n := range 3000 { // several updates' worth
		p.east.register(fmt.Sprint("node", n), []string{"web", "db"}[n%2], model.Passing, "")
	}
	require.Equal(t, 3000, p.deliver(all))

	p.east.register("node0", "web", model.Passing, "new output")
	require.Nil(t, p.exports.next(), "a check's output stays at home")
	p.east.register("node0", "web", model.Critical, "")
	require.Equal(t, 1, p.deliver(all))

	require.Empty(t, p.reconnect())
	require.Zero(t, p.deliver(all))

	p.east.register("node0", "web", model.Passing, "")
	apply(p.east, state.Deregister, state.Deregistration{Node: "node2"})
	require.Equal(t, []string{"web"}, p.reconnect())
	require.Equal(t, 2, p.deliver(all))
}

func TestImportsStopAtTheLimits(t *testing.T) {
	fill := map[string]struct {
		most int
		add  func(u *model.PeerUpdate, n int)
	}{
		"10000 services": {model.MaxImportedServices, func(u *model.PeerUpdate, n int) {
			u.Services = append(u.Services, model.PeerServiceUpdate{PeerService: model.PeerService{Name: fmt.Sprint("s", n)}})
		}},
		"50000 instances": {model.MaxImportedInstances, addInstance("")},
		"64 MiB":          {model.MaxImportedBytes/(500<<10) - 1, addInstance(strings.Repeat("t", 501<<10))},
	}
	for limit, c := range fill {
		p := newPair(t)
		var full, over model.PeerUpdate
		for n := range c.most {
			c.add(&full, n)
		}
		c.add(&over, c.most)
		apply(p.west, state.ImportFromPeer, state.PeerImport{Stream: p.ref, Update: full})
		before := p.west.Store.Snapshot().LastIndex()
		_, err := state.ImportFromPeer.Submit(t.Context(), p.west.Proposer, state.PeerImport{Stream: p.ref, Update: over})
		require.ErrorIs(t, err, model.ErrTooLarge)
		require.ErrorContains(t, err, limit)
		require.Equal(t, before, p.west.Store.Snapshot().LastIndex())

		over.Withdrawn = []string{"s0"} // which makes room
		apply(p.west, state.ImportFromPeer, state.PeerImport{Stream: p.ref, Update: over})
	}
}

func addInstance(tag string) func(*model.PeerUpdate, int) {
	return func(u *model.PeerUpdate, n int) {
		if len(u.Services) == 0 {
			u.Services = []model.PeerServiceUpdate{{PeerService: model.PeerService{Name: "s0"}}}
		}
		u.Services[0].Instances = append(u.Services[0].Instances, model.PeerInstance{Node: "n", Service: "s0", ID: fmt.Sprint(n), Tags: []string{tag}})
	}
}
