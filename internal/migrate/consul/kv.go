package consul

import (
	"cmp"

	"muster/internal/model"
)

// addKeys leaves the keys as they would be if every session had ended.
func (d *Data) addKeys(keys []key, sessions []session) {
	byID := map[string]session{}
	for _, s := range sessions {
		byID[s.ID] = s
		d.skip("sessions")
	}
	for _, k := range keys {
		if d.skipsForeign(k.scope) {
			continue
		}
		if k.Session != "" {
			holder := byID[k.Session]
			d.Omitted.Locks = append(d.Omitted.Locks, model.HeldLock{Key: k.Key, Session: cmp.Or(holder.Name, k.Session), Node: holder.Node})
			if holder.Behavior != model.ReleaseKeys {
				d.skip("keys that end with their session")
				continue
			}
		}
		d.add(model.ImportRecord{Key: &model.KVEntry{Key: k.Key, Flags: k.Flags, Value: k.Value, LockIndex: k.LockIndex}})
	}
}

func (d *Data) addQueries(queries []model.PreparedQuery) {
	for _, query := range queries {
		query.Indexes = model.Indexes{}
		if query.Session != "" {
			d.skip("prepared queries that end with their session")
		} else {
			d.add(model.ImportRecord{Query: &query})
		}
	}
}
