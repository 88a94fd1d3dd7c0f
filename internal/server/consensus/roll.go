package consensus

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"muster/internal/model"
)

// A sighting is what the leader last learnt by asking a server.
type sighting struct {
	status  model.ServerStatus // its latest answer, however old
	heardAt time.Time
	err     error     // why the latest question went unanswered
	since   time.Time // when err last changed between nil and not
}

func (s sighting) answers() bool { return !s.heardAt.IsZero() && s.err == nil }

// silentFor is zero for a server that answers or has not been asked.
func (s sighting) silentFor() time.Duration {
	if s.err == nil {
		return 0
	}
	return time.Since(s.since)
}

// A roll holds the sightings of one leadership.
type roll struct {
	mu   sync.Mutex
	seen map[raft.ServerID]sighting
}

func (r *roll) get(id raft.ServerID) sighting {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[id]
}

func (r *roll) note(id raft.ServerID, status model.ServerStatus, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, known := r.seen[id]
	if !known || (s.err == nil) != (err == nil) {
		s.since = time.Now()
	}
	if s.err = err; err == nil {
		s.status, s.heardAt = status, time.Now()
	}
	r.seen[id] = s
}

func (r *roll) retain(wanted func(raft.ServerID) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.seen, func(id raft.ServerID, _ sighting) bool { return !wanted(id) })
}

// callRoll asks servers how they are. One of another epoch counts as silent.
func (s *steward) callRoll(ctx context.Context, servers []raft.Server) {
	for _, r := range s.node.poll(ctx, servers) {
		if own := s.node.record.Load().Lineage; r.err == nil && r.Lineage.ClusterID != "" && !r.Lineage.same(own) {
			r.err = errOtherEpoch
		}
		s.roll.note(r.server.ID, r.Status, r.err)
	}
}

// unreached returns, by name, why servers that gossip calls alive do not answer.
func (s *steward) unreached() map[string]string {
	reasons := map[string]string{}
	for id, m := range s.node.peers.servers() {
		if seen := s.roll.get(id); m.Status == model.MemberAlive && seen.silentFor() > reportAfter {
			reasons[m.Name] = seen.err.Error()
		}
	}
	return reasons
}
