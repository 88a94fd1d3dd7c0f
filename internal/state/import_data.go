package state

import "muster/internal/model"

var keyImporter = importer{
	ids: keysOf(kvEntries),
	version: func(s *Snapshot, key string) uint64 {
		if entry := s.Key(key); entry != nil {
			return entry.ModifyIndex
		}
		return 0
	},
	adjust: func(s *Snapshot, key string, status *model.ImportStatus) {
		status.Pinned = !status.Missing && s.Key(key).Session != ""
	},
	put: func(tx *Mutation, r model.ImportRecord) error {
		tx.putKey(tx.Key(r.Key.Key), model.KVEntry{Key: r.Key.Key, Flags: r.Key.Flags, Value: r.Key.Value, LockIndex: r.Key.LockIndex})
		return nil
	},
	remove: (*Mutation).deleteKey,
}

// An imported node has no owner, so the leader neither fails nor reaps it, and an
// agent's claim takes it over.
var nodeImporter = importer{
	ids: keysOf(nodeNames),
	version: func(s *Snapshot, name string) uint64 {
		topic := NamedNodeDetailTopic(name)
		return liveTopics.get(s, join(topic.kind, topic.key)) // Index would move with every restore
	},
	adjust: func(s *Snapshot, name string, status *model.ImportStatus) {
		status.Pinned = s.owned(nodeNames.get(s, name))
		status.Agent = s.Check(nodeNames.get(s, name), model.SerfCheckID) != nil
		// A node whose agent left may have gone back to Consul, which then speaks for it again.
		status.Claimed = status.Pinned || status.Claimed && !status.Missing
		// An agent of Consul's speaks for its node whatever others write, or its health would freeze here.
		if s.Level() >= 2 && status.Agent && !status.Pinned && status.Digest != "" {
			status.Claimed = false
		}
	},
	put:    func(tx *Mutation, r model.ImportRecord) error { return tx.importNode(*r.Node) },
	remove: func(tx *Mutation, name string) { tx.deleteNode(nodeNames.get(tx.Snapshot, name)) },
}

func (tx *Mutation) importNode(detail model.NodeDetail) error {
	tx.restartStaleTimer()
	key := detail.Node.Key()
	holder := tx.NodeByName(detail.Node.Name)
	if other := tx.Node(key); other != nil && other != holder && tx.claimed(model.ImportRecord{Node: &model.NodeDetail{Node: other}}) {
		return model.ErrConflict.Errorf("Muster's node %q has its ID", other.Name)
	}
	if holder != nil && holder.Key() != key {
		tx.deleteNode(holder.Key())
	}
	if err := tx.putNodes(*detail.Node); err != nil {
		return err
	}
	if err := tx.putAll(key, detail.Services, detail.Checks); err != nil {
		return err
	}
	for _, id := range missing(tx.Services(key), detail.Services, func(s *model.Service) string { return s.ID }) {
		tx.deleteService(key, id)
	}
	for _, id := range missing(tx.Checks(key), detail.Checks, func(c *model.Check) string { return c.ID }) {
		tx.deleteCheck(key, id)
	}
	return nil
}

var queryImporter = importer{
	ids: keysOf(queries),
	version: func(s *Snapshot, id string) uint64 {
		if query := s.Query(id); query != nil {
			return query.ModifyIndex
		}
		return 0
	},
	put: func(tx *Mutation, r model.ImportRecord) error {
		query := *r.Query
		query.Indexes = model.Indexes{}
		if old := tx.Query(query.ID); old != nil {
			query.Indexes = old.Indexes
			tx.unlistQuery(old)
		}
		return tx.putQuery(query)
	},
	remove: (*Mutation).deleteQuery,
}
