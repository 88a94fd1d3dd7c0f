package op

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/state"
)

// Names of entries ignore case and ACLs do not. Without the checks here, rights on "DB"
// would be enough to read the entries of "db", and to open or redirect it.

// allowChangeOfStored needs the right to an entry as it is stored. For a new one it needs the
// right to the name in lower case, and as each of the service's instances spells it.
func allowChangeOfStored(rights *acl.Rights, s *state.Snapshot, key entry.Key) error {
	if stored := state.ConfigEntries.Get(s, key.ID()); stored != nil {
		return entry.AllowChange(rights, stored.Key())
	}
	if rights == acl.Unrestricted {
		return nil
	}
	spellings := map[string]bool{strings.ToLower(key.Name): true}
	for _, instance := range s.BareInstances(key.Name) {
		spellings[instance.Service.Name] = true
	}
	for _, instance := range s.BareMeshInstances(key.Name) {
		spellings[instance.Service.MeshName()] = true
	}
	delete(spellings, "") // a terminating gateway's
	for _, name := range slices.Sorted(maps.Keys(spellings)) {
		if err := entry.AllowChange(rights, entry.Key{Kind: key.Kind, Name: name}); err != nil {
			return fmt.Errorf("%w, to which a new %s would apply too", err, key)
		}
	}
	return nil
}

// allowReadOfStored needs the right to read those of a service's entries that spell its
// name otherwise. The caller has checked the name as it is given.
func allowReadOfStored(rights *acl.Rights, s *state.Snapshot, service string, kinds ...entry.Kind) error {
	for _, kind := range kinds {
		stored := state.ConfigEntries.Get(s, entry.Key{Kind: kind, Name: service}.ID())
		if stored == nil || stored.Key().Name == service {
			continue
		}
		if err := entry.AllowRead(rights, stored.Key()); err != nil {
			return err
		}
	}
	return nil
}
