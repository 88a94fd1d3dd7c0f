package state

import (
	"slices"
	"strconv"

	"muster/internal/model"
)

// What peers export is kept in tables of its own, so that no read of the catalog can meet it.
var (
	importedServices  = newTable[*importedService]("peerings.services")   // by peer and service
	importedInstances = newTable[*importedInstance]("peerings.instances") // by peer, service and key
	importTotals      = newTable[importTotal]("peerings.totals")          // by peer
)

type importedService struct {
	model.PeerService
	// Horizon is the index at which it was added or last lost an instance. No delta crosses it.
	Horizon uint64
}

type importedInstance struct {
	model.PeerInstance
	model.Indexes
}

type importTotal struct{ Services, Instances, Bytes int }

// ImportTopic is the topic of one service of a peer.
func ImportTopic(peer, service string) Topic {
	return Topic{"peering.service", join(fold(peer), fold(service))}
}

// ImportsTopic is the topic of all that a peer exports.
func ImportsTopic(peer string) Topic { return Topic{"peering.imports", fold(peer)} }

// ImportNamesTopic is the topic of ImportedServices.
func ImportNamesTopic(peer string) Topic { return Topic{"peering.names", fold(peer)} }

// ImportedServices returns the services that a peer exports, by name.
func (s *Snapshot) ImportedServices(peer string) (services []model.PeerService) {
	for _, service := range importedServices.scan(s, join(fold(peer), "")) {
		services = append(services, service.PeerService)
	}
	return services
}

// ImportedService returns a service that a peer exports, or nil.
func (s *Snapshot) ImportedService(peer, service string) *model.PeerService {
	if stored := importedServices.get(s, join(fold(peer), fold(service))); stored != nil {
		return &stored.PeerService
	}
	return nil
}

// ImportedInstances returns a peer's instances of a service, by node name and ID.
func (s *Snapshot) ImportedInstances(peer, service string) []model.Instance {
	return s.importedAfter(peer, service, 0)
}

// ImportedSince is InstancesSince for ImportedInstances.
func (s *Snapshot) ImportedSince(peer, service string, index uint64) ([]model.Instance, bool) {
	stored := importedServices.get(s, join(fold(peer), fold(service)))
	if stored == nil || index < max(stored.Horizon, s.Base) || index > s.Last {
		return nil, false
	}
	return s.importedAfter(peer, service, index), true
}

func (s *Snapshot) importedAfter(peer, service string, index uint64) (instances []model.Instance) {
	for _, stored := range importedInstances.scan(s, join(fold(peer), fold(service), "")) {
		if stored.ModifyIndex > index {
			instances = append(instances, stored.Instance(stored.Indexes))
		}
	}
	slices.SortFunc(instances, model.CompareInstances)
	return instances
}

// ImportedDigests returns the digest of each of a peer's instances of a service, by its key.
func (s *Snapshot) ImportedDigests(peer, service string) map[uint64]uint64 {
	digests := map[uint64]uint64{}
	for _, stored := range importedInstances.scan(s, join(fold(peer), fold(service), "")) {
		digests[stored.Key()] = stored.Digest
	}
	return digests
}

// A PeerImport is a valid update from a peer.
type PeerImport struct {
	Stream StreamRef
	Update model.PeerUpdate
}

// ImportFromPeer stores an update whole, or fails with model.ErrTooLarge if that would take the
// peer past a limit.
var ImportFromPeer = commandAt(2, "peering.import", func(tx *Mutation, in PeerImport) (struct{}, error) {
	old := tx.Streamed(in.Stream)
	if old == nil || old.State.Ended() {
		return struct{}{}, model.ErrNotFound.Errorf("the peering has ended")
	}
	if cluster := in.Update.Cluster; cluster != nil {
		if !old.Remote.IsSame(cluster) {
			return struct{}{}, model.ErrInvalid.Errorf("a peer cannot change its datacenter or trust domain: establish the peering anew")
		}
		peering := *old
		peering.Remote = *cluster
		if len(cluster.Addresses) == 0 { // the old ones may yet work
			peering.Remote.Addresses = old.Remote.Addresses
		}
		tx.putPeering(peering)
	}
	w := tx.importsOf(old.Name)
	for _, name := range in.Update.Withdrawn {
		w.withdraw(name)
	}
	for _, service := range in.Update.Services {
		w.update(service)
	}
	w.finish()
	return struct{}{}, w.total.check()
})

func (t importTotal) check() error {
	switch {
	case t.Services > model.MaxImportedServices:
		return model.ErrTooLarge.Errorf("a peer may export at most %d services", model.MaxImportedServices)
	case t.Instances > model.MaxImportedInstances:
		return model.ErrTooLarge.Errorf("a peer may export at most %d instances", model.MaxImportedInstances)
	case t.Bytes > model.MaxImportedBytes:
		return model.ErrTooLarge.Errorf("a peer may export at most %d MiB", model.MaxImportedBytes>>20)
	}
	return nil
}

func (tx *Mutation) dropImports(peer string) {
	w := tx.importsOf(peer)
	for _, service := range tx.ImportedServices(peer) {
		w.withdraw(service.Name)
	}
	w.finish()
}

// An importWriter changes one peer's imports, and keeps their total and topics in step.
type importWriter struct {
	tx                    *Mutation
	peer                  string
	total                 importTotal
	changed, namesChanged bool
}

func (tx *Mutation) importsOf(peer string) *importWriter {
	return &importWriter{tx: tx, peer: peer, total: importTotals.get(tx.Snapshot, peer)}
}

func (w *importWriter) withdraw(name string) {
	key := join(w.peer, fold(name))
	old := importedServices.get(w.tx.Snapshot, key)
	if old == nil {
		return
	}
	for _, instanceKey := range importedInstances.keys(w.tx.Snapshot, join(key, "")) {
		w.removeInstance(instanceKey)
	}
	importedServices.delete(w.tx, key)
	w.tx.moveImportedMesh(w.peer, name, old.Mesh, nil)
	w.total.Services--
	w.total.Bytes -= old.Size()
	w.tx.retire(ImportTopic(w.peer, name))
	w.changed, w.namesChanged = true, true
}

func (w *importWriter) update(u model.PeerServiceUpdate) {
	key := join(w.peer, fold(u.Name))
	instanceKey := func(hash uint64) string { return join(key, strconv.FormatUint(hash, 36)) }
	service := importedService{PeerService: u.PeerService, Horizon: w.tx.index()}
	old := importedServices.get(w.tx.Snapshot, key)
	if old == nil {
		w.total.Services++
		w.tx.moveImportedMesh(w.peer, u.Name, nil, u.Mesh)
	} else {
		w.tx.moveImportedMesh(w.peer, u.Name, old.Mesh, u.Mesh)
		service.Horizon = old.Horizon
		w.total.Bytes -= old.Size()
	}
	w.total.Bytes += service.Size()
	changed := old == nil || !encodeAlike(old, &service)
	w.namesChanged = w.namesChanged || changed

	for _, hash := range u.Removed {
		if w.removeInstance(instanceKey(hash)) {
			service.Horizon, changed = w.tx.index(), true
		}
	}
	for _, instance := range u.Instances {
		if w.putInstance(instanceKey(instance.Key()), instance) {
			changed = true
		}
	}
	if changed {
		importedServices.put(w.tx, key, &service)
		w.tx.touch(ImportTopic(w.peer, u.Name))
		w.changed = true
	}
}

// putInstance reports whether the instance is new or has changed.
func (w *importWriter) putInstance(key string, instance model.PeerInstance) bool {
	var indexes model.Indexes
	if old := importedInstances.get(w.tx.Snapshot, key); old == nil {
		w.total.Instances++
	} else if old.Digest == instance.Digest {
		return false
	} else {
		indexes = old.Indexes
		w.total.Bytes -= old.Size()
	}
	w.total.Bytes += instance.Size()
	importedInstances.put(w.tx, key, &importedInstance{instance, w.tx.stamp(indexes)})
	return true
}

func (w *importWriter) removeInstance(key string) bool {
	old := importedInstances.get(w.tx.Snapshot, key)
	if old == nil {
		return false
	}
	w.total.Instances--
	w.total.Bytes -= old.Size()
	return importedInstances.delete(w.tx, key)
}

func (w *importWriter) finish() {
	if !w.changed {
		return
	}
	if w.total.Services == 0 {
		importTotals.delete(w.tx, w.peer)
		w.tx.retire(ImportsTopic(w.peer))
		w.tx.retire(ImportNamesTopic(w.peer))
		return
	}
	importTotals.put(w.tx, w.peer, w.total)
	w.tx.touch(ImportsTopic(w.peer))
	if w.namesChanged {
		w.tx.touch(ImportNamesTopic(w.peer))
	}
}
