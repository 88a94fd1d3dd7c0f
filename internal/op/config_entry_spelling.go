package op

import (
	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/state"
)

// allowChangeOfStored checks the other spellings of an entry's name, since entries ignore case
// and ACLs do not. Without it, rights on "DB" would be enough to open or redirect "db".
func allowChangeOfStored(rights *acl.Rights, s *state.Snapshot, key entry.Key) error {
	if stored := state.ConfigEntries.Get(s, key.ID()); stored != nil {
		return entry.AllowChange(rights, stored.Key())
	}
	if rights == acl.Unrestricted {
		return nil
	}
	spellings := map[string]bool{}
	for _, instance := range s.BareInstances(key.Name) {
		spellings[instance.Service.Name] = true
	}
	for _, instance := range s.BareMeshInstances(key.Name) {
		spellings[instance.Service.MeshName()] = true
	}
	delete(spellings, "") // a terminating gateway's
	for name := range spellings {
		if err := entry.AllowChange(rights, entry.Key{Kind: key.Kind, Name: name}); err != nil {
			return err
		}
	}
	return nil
}
