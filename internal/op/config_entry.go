package op

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/state"
)

// GetEntry reads one configuration entry. The reply is nil if it is missing.
var GetEntry = read(Read[entry.Key, *entry.Record]{
	Name:  "ConfigEntry.Get",
	Topic: state.EntryTopic,
	Allow: entry.AllowRead,
	RunAs: func(s *state.Snapshot, rights *acl.Rights, key entry.Key) (*entry.Record, bool, error) {
		record := state.ConfigEntries.Get(s, key.ID())
		if record == nil {
			return nil, false, nil
		}
		if err := entry.AllowRead(rights, record.Key()); err != nil {
			return nil, false, err
		}
		shown, err := record.ShownTo(rights)
		return shown, false, err
	},
})

// ListEntries reads the entries of a kind that the caller may see.
var ListEntries = read(Read[entry.Kind, []*entry.Record]{
	Name:  "ConfigEntry.List",
	Topic: state.EntryKindTopic,
	Allow: func(_ *acl.Rights, kind entry.Kind) error { return kind.Validate() },
	RunAs: func(s *state.Snapshot, rights *acl.Rights, kind entry.Kind) (visible []*entry.Record, filtered bool, _ error) {
		for _, record := range s.EntriesOfKind(kind) {
			if entry.AllowRead(rights, record.Key()) != nil {
				filtered = true
				continue
			}
			shown, err := record.ShownTo(rights)
			if err != nil {
				return nil, false, err
			}
			visible = append(visible, shown)
		}
		return visible, filtered, nil
	},
})

// SetEntry creates or replaces an entry, in the primary datacenter.
var SetEntry = write(Write[state.EntryWrite, state.EntryOutcome]{
	Name: "ConfigEntry.Apply",
	Allow: func(rights *acl.Rights, s *state.Snapshot, w state.EntryWrite) error {
		if w.Record.Entry() == nil {
			return model.ErrInvalid.Errorf("the config entry is missing")
		}
		return cmp.Or(entry.AllowWrite(rights, w.Record.Entry()), allowChangeOfStored(rights, s, w.Record.Key()))
	},
	Prepare: func(_ *state.Snapshot, w state.EntryWrite) (state.EntryWrite, error) {
		record, err := w.Record.Revalidate()
		if err != nil {
			return w, err
		}
		return state.EntryWrite{Record: *record, CAS: w.CAS}, nil
	},
	Command:   state.SetEntry,
	ToPrimary: always[state.EntryWrite],
	Timer:     []string{"config_entry", "apply"},
})

// DeleteEntry removes an entry, in the primary datacenter.
var DeleteEntry = write(Write[state.EntryDelete, bool]{
	Name: "ConfigEntry.Delete",
	Allow: func(rights *acl.Rights, s *state.Snapshot, d state.EntryDelete) error {
		return cmp.Or(entry.AllowChange(rights, d.Key), allowChangeOfStored(rights, s, d.Key))
	},
	Command:   state.DeleteEntry,
	ToPrimary: always[state.EntryDelete],
	Timer:     []string{"config_entry", "delete"},
})

// The feed has every entry whole. A token with acl:write could give itself any right, so
// the replication token of a cluster with no mesh needs no more.
var _ = collectionFeed(state.ConfigEntries, "ConfigEntry.Changes", false, func(rights *acl.Rights) error {
	if rights.Allows(acl.ACL, "", acl.Write) {
		return nil
	}
	return cmp.Or(
		rights.Require(acl.Mesh, "", acl.Write),
		rights.RequireAll(acl.Service, "", acl.Read),
		rights.RequireAll(acl.Intentions, "", acl.Read),
	)
})
