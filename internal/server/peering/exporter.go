package peering

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/state"
)

// An exporter remembers what one peer holds, and turns changes in the state into updates. A change
// costs as much as the service that it touches, however many others are exported.
type exporter struct {
	*Manager
	peer    string
	dialled bool

	services map[string]*export // by name, in lower case
	cluster  uint64             // the digest of what the peer was last told
	queue    updateQueue

	watch *state.Watch
	// owners has the services that depend on each watched topic. The rest are the cluster's, and
	// those of the list of exports.
	owners     map[state.Topic][]string
	listTopics []state.Topic
	listed     bool
}

// An export is one service as the peer has it, once the queue is empty.
type export struct {
	digest    uint64            // of the PeerService; 0 if the peer may not have it
	instances map[uint64]uint64 // digests by key
	index     uint64            // of the state that instances is from; 0 if it is the peer's word
	topics    []state.Topic
}

func newExporter(m *Manager, peer string, dialled bool) *exporter {
	return &exporter{Manager: m, peer: peer, dialled: dialled, services: map[string]*export{}, watch: m.Store.Follow()}
}

func (e *exporter) close() { e.watch.Close() }

// changed receives when next may have more.
func (e *exporter) changed() <-chan struct{} { return e.watch.C }

func (e *exporter) isDrained() bool { return e.queue.isEmpty() }

// compare takes the sums of the services that the peer holds, and returns those that differ.
func (e *exporter) compare(held map[string]uint64) (differing []string) {
	s := e.Store.Snapshot()
	exported := s.ExportedTo(e.peer)
	for name, sum := range held {
		x := &export{instances: map[uint64]uint64{}}
		e.services[name] = x
		if _, found := slices.BinarySearch(exported, name); !found {
			continue
		}
		e.refresh(s, name, x)
		if sumOf(x.digest, x.instances) != sum {
			differing = append(differing, name)
		}
	}
	return differing
}

// assume takes the peer's word for the instances that it holds of a service.
func (e *exporter) assume(name string, digests map[uint64]uint64) {
	e.services[name] = &export{instances: map[uint64]uint64{}}
	maps.Copy(e.services[name].instances, digests)
}

// next returns the next update to send, or nil if the peer is up to date.
func (e *exporter) next() *model.PeerUpdate {
	if e.queue.isEmpty() {
		e.collect()
	}
	return e.queue.pop()
}

func (e *exporter) collect() {
	topics := e.watch.Changed()
	if !e.listed || slices.ContainsFunc(topics, func(t state.Topic) bool { return slices.Contains(e.listTopics, t) }) {
		e.relist()
		return
	}
	s := e.Store.Snapshot()
	done := map[string]bool{}
	for _, topic := range topics {
		for _, name := range e.owners[topic] {
			if !done[name] {
				done[name] = true
				e.collectOne(s, name)
			}
		}
	}
}

// theCluster stands for the cluster's description among the owners of topics. No service has this name.
const theCluster = ""

// relist looks at every export. It starts a new watch, which forgets the topics of those withdrawn.
func (e *exporter) relist() {
	e.watch.Close()
	s := e.Store.Snapshot()
	e.watch, e.owners, e.listTopics, e.listed = e.Store.Follow(), map[state.Topic][]string{}, s.ExportTopics(), true
	e.watch.AddSince(s, e.listTopics...)
	exported := slices.DeleteFunc(s.ExportedTo(e.peer), func(name string) bool { return len(name) > model.MaxPeerServiceName })
	for name := range e.services {
		if _, found := slices.BinarySearch(exported, name); !found {
			delete(e.services, name)
			e.queue.withdraw(name)
		}
	}
	e.collectOne(s, theCluster)
	for _, name := range exported {
		x := e.services[name]
		if x == nil {
			x = &export{instances: map[uint64]uint64{}}
			e.services[name] = x
		}
		if x.index != 0 && s.HighestIndex(x.topics) <= x.index {
			e.follow(s, name, x.topics)
		} else {
			e.collectOne(s, name)
		}
	}
}

func (e *exporter) collectOne(s *state.Snapshot, name string) {
	if name == theCluster {
		cluster, topics := e.describeCluster(s, e.dialled)
		e.follow(s, name, topics)
		if digest := digestOf(cluster); digest != e.cluster {
			e.cluster, e.queue.cluster = digest, &cluster
		}
		return
	}
	x := e.services[name]
	if update, changed := e.refresh(s, name, x); changed {
		e.queue.add(update)
	}
	e.follow(s, name, x.topics)
}

func (e *exporter) follow(s *state.Snapshot, name string, topics []state.Topic) {
	for _, topic := range topics {
		// Services are followed in order, and some topics are shared by all of them.
		if at, found := slices.BinarySearch(e.owners[topic], name); !found {
			e.owners[topic] = slices.Insert(e.owners[topic], at, name)
		}
	}
	e.watch.AddSince(s, topics...)
}

// refresh brings an export in line with a state, and returns what it changed.
func (e *exporter) refresh(s *state.Snapshot, name string, x *export) (update model.PeerServiceUpdate, changed bool) {
	mesh, topics := meshExport(s, e.Datacenter, e.peer, name)
	update.PeerService = model.PeerService{Name: name, Mesh: mesh}
	if err := update.Validate(); err != nil {
		e.Logger.Warn("a service is exported without its mesh settings", "service", name, "error", err)
		update.Mesh = nil
	}
	update.Digest = digestOf(update.PeerService)

	// gone starts as the instances that may be gone, and loses those that are found.
	gone := map[uint64]uint64{}
	instances, isDelta := s.InstancesSince(name, x.index)
	if !isDelta {
		instances, gone = s.Instances(name), maps.Clone(x.instances)
	}
	for _, instance := range instances {
		exported := model.ExportInstance(instance)
		key := exported.Key()
		if instance.Removed || !e.isExportable(instance, &exported) {
			gone[key] = 0
			continue
		}
		delete(gone, key)
		if exported.Digest = digestOf(exported); exported.Digest != x.instances[key] {
			x.instances[key] = exported.Digest
			update.Instances = append(update.Instances, exported)
		}
	}
	for key := range gone {
		if _, held := x.instances[key]; held {
			delete(x.instances, key)
			update.Removed = append(update.Removed, key)
		}
	}
	changed = update.Digest != x.digest || len(update.Removed)+len(update.Instances) > 0
	x.digest, x.index, x.topics = update.Digest, s.LastIndex(), append(slices.Clip(topics), state.ServiceHealthTopic(name))
	return update, changed
}

// isExportable leaves out proxies and gateways, and what the peer would refuse along with all the rest.
func (e *exporter) isExportable(instance model.Instance, exported *model.PeerInstance) bool {
	if instance.Service.Kind != "" {
		return false
	}
	err := exported.Validate()
	if err != nil {
		e.Logger.Warn("an instance cannot be exported", "node", exported.Node, "service", exported.ID, "error", err)
	}
	return err == nil
}

func digestOf(value any) uint64 {
	data, _ := codec.Marshal(value) // plain records always encode
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}
