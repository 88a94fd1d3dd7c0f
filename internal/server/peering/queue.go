package peering

import (
	"slices"

	"muster/internal/model"
)

const (
	// updateBytes is the size at which an update is full. It is one command in the peer's log.
	updateBytes = 256 << 10
	// removalsPerPart keeps a long list of removals within an update.
	removalsPerPart = 4096
	removalBytes    = 32
)

// An updateQueue cuts changes into updates of a bounded size. Whatever frees room at the peer
// goes first, so that a peer near its limits is not taken past them on the way.
type updateQueue struct {
	cluster   *model.PeerCluster
	withdrawn []string
	shrinking []model.PeerServiceUpdate
	growing   []model.PeerServiceUpdate
}

func (q *updateQueue) isEmpty() bool {
	return q.cluster == nil && len(q.withdrawn)+len(q.shrinking)+len(q.growing) == 0
}

func (q *updateQueue) withdraw(name string) { q.withdrawn = append(q.withdrawn, name) }

func (q *updateQueue) add(u model.PeerServiceUpdate) {
	for keys := range slices.Chunk(u.Removed, removalsPerPart) {
		q.shrinking = append(q.shrinking, model.PeerServiceUpdate{PeerService: u.PeerService, Removed: keys})
	}
	if len(u.Instances) > 0 || len(u.Removed) == 0 {
		q.growing = append(q.growing, model.PeerServiceUpdate{PeerService: u.PeerService, Instances: u.Instances})
	}
}

// pop returns nil if the queue is empty.
func (q *updateQueue) pop() *model.PeerUpdate {
	if q.isEmpty() {
		return nil
	}
	update, size := &model.PeerUpdate{Cluster: q.cluster}, 0
	q.cluster = nil
	for len(q.withdrawn) > 0 && size < updateBytes {
		size += removalBytes + len(q.withdrawn[0])
		update.Withdrawn, q.withdrawn = append(update.Withdrawn, q.withdrawn[0]), q.withdrawn[1:]
	}
	for len(q.shrinking) > 0 && size < updateBytes {
		size += q.shrinking[0].Size() + removalBytes*len(q.shrinking[0].Removed)
		update.Services, q.shrinking = append(update.Services, q.shrinking[0]), q.shrinking[1:]
	}
	for len(q.growing) > 0 && size < updateBytes {
		rest := &q.growing[0]
		size += rest.Size()
		taken := 0
		for ; taken < len(rest.Instances) && size < updateBytes; taken++ {
			size += rest.Instances[taken].Size()
		}
		update.Services = append(update.Services, model.PeerServiceUpdate{PeerService: rest.PeerService, Instances: rest.Instances[:taken]})
		if rest.Instances = rest.Instances[taken:]; len(rest.Instances) == 0 {
			q.growing = q.growing[1:]
		}
	}
	if q.isEmpty() {
		*q = updateQueue{} // lets go of the lists' memory
	}
	return update
}
