package state

import (
	"strings"

	"muster/internal/model"
)

// MirroredTopic is the topic of all keys or of all nodes.
func MirroredTopic(kind model.ImportKind) Topic {
	if kind == model.ImportKeys {
		return KeyPrefixTopic("")
	}
	return CatalogTopic()
}

// ImportChanges lets a mirror follow keys or nodes without reading them all again.
func (s *Snapshot) ImportChanges(q model.ImportChangesRequest) model.ImportChanges {
	changes := model.ImportChanges{Index: s.LastIndex(), Statuses: map[string]model.ImportStatus{}}
	var changed []string
	switch {
	case q.Since == nil:
	case *q.Since < max(s.Floor, s.Base, 1) || *q.Since > s.LastIndex():
		changes.All, changes.Statuses = true, s.ImportStatuses(q.Kind)
	case q.Kind == model.ImportKeys:
		changed = s.keysChangedAfter(*q.Since)
	default:
		changed = s.nodesChangedAfter(*q.Since)
	}
	for _, id := range append(changed, q.IDs...) {
		changes.Statuses[id] = s.importStatus(q.Kind, id)
	}
	for id, status := range changes.Statuses {
		switch {
		case !status.Claimed || status.Missing:
		case q.Kind == model.ImportKeys:
			changes.Claimed = append(changes.Claimed, model.ImportRecord{Key: s.Key(id)})
		default:
			changes.Claimed = append(changes.Claimed, model.ImportRecord{Node: new(s.NamedNodeDetail(id))})
		}
	}
	return changes
}

func (s *Snapshot) keysChangedAfter(index uint64) []string {
	keys := kvDeleted.after(s, index)
	for key, entry := range kvEntries.scan(s, "") {
		if entry.ModifyIndex > index {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Snapshot) nodesChangedAfter(index uint64) (names []string) {
	prefix := join(NamedNodeDetailTopic("").kind, "")
	for _, topics := range []table[uint64]{liveTopics, retiredTopics.table} {
		for key, changed := range topics.scan(s, prefix) {
			if changed > index {
				names = append(names, strings.TrimPrefix(key, prefix))
			}
		}
	}
	return names
}

func (tx *Mutation) setImportBase(base model.ImportBase) {
	key := join(string(base.Kind), base.ID)
	if base.Digest == "" {
		importMarks.delete(tx, key)
		return
	}
	importMarks.put(tx, key, importMark{base.Digest, base.Version})
}
