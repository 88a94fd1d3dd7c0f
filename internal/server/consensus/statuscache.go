package consensus

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// A polledStatus is what the leader knows of a server from polling it.
type polledStatus struct {
	status  model.ServerStatus // its latest answer, however old
	heardAt time.Time
	err     error     // why the latest poll failed
	since   time.Time // when err last changed between nil and not
}

func (s polledStatus) answers() bool { return !s.heardAt.IsZero() && s.err == nil }

// silentFor is zero for a server that answers or has not been asked.
func (s polledStatus) silentFor() time.Duration {
	if s.err == nil {
		return 0
	}
	return time.Since(s.since)
}

// A statusCache holds each server's polledStatus for one leadership.
type statusCache struct {
	mu   sync.Mutex
	seen map[raft.ServerID]polledStatus
}

func (c *statusCache) get(id raft.ServerID) polledStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen[id]
}

func (c *statusCache) update(id raft.ServerID, status model.ServerStatus, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, known := c.seen[id]
	if !known || (s.err == nil) != (err == nil) {
		s.since = time.Now()
	}
	s.err = err
	if err == nil {
		s.status, s.heardAt = status, time.Now()
	}
	c.seen[id] = s
}

func (c *statusCache) retain(wanted func(raft.ServerID) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.seen, func(id raft.ServerID, _ polledStatus) bool { return !wanted(id) })
}

// refreshStatuses polls servers. One of another cluster or epoch counts as not answering.
func (pm *peerManager) refreshStatuses(ctx context.Context, servers []raft.Server) {
	for _, r := range pm.node.poll(ctx, servers) {
		if own := pm.node.record.Load().Lineage; r.err == nil && r.Lineage.ClusterID != "" && !r.Lineage.same(own) {
			r.err = errOtherEpoch
		}
		pm.statuses.update(r.server.ID, r.Status, r.err)
	}
}

// unreached returns, by name, why servers that gossip calls alive do not answer.
func (pm *peerManager) unreached() map[string]string {
	reasons := map[string]string{}
	for id, m := range pm.node.members.servers() {
		if seen := pm.statuses.get(id); m.Status == model.MemberAlive && seen.silentFor() > unreachableAfter {
			reasons[m.Name] = seen.err.Error()
		}
	}
	return reasons
}
