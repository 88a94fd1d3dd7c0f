package state

import (
	"cmp"
	"encoding/hex"
	"slices"

	"muster/internal/model"
)

var policyImporter = importer{
	ids: func(s *Snapshot) []string {
		return slices.DeleteFunc(Policies.records.keys(s, ""), model.IsBuiltinPolicy)
	},
	version: func(s *Snapshot, id string) uint64 { return Policies.Indexes(s, id).ModifyIndex },
	put: func(tx *Mutation, r model.ImportRecord) error {
		other := tx.PolicyByName(r.Policy.Name)
		if other != nil && other != tx.Policy(r.Policy.ID) && tx.claimed(model.ImportRecord{Policy: other}) {
			return model.ErrConflict.Errorf("Muster's policy %s has its name", other.ID)
		}
		Policies.put(tx, *r.Policy)
		return nil
	},
	remove: func(tx *Mutation, id string) { Policies.remove(tx, id) },
}

var roleImporter = importer{
	ids:     keysOf(Roles.records),
	version: func(s *Snapshot, id string) uint64 { return Roles.Indexes(s, id).ModifyIndex },
	put: func(tx *Mutation, r model.ImportRecord) error {
		other := tx.RoleByName(r.Role.Name)
		if other != nil && other != tx.Role(r.Role.ID) && tx.claimed(model.ImportRecord{Role: other}) {
			return model.ErrConflict.Errorf("Muster's role %s has its name", other.ID)
		}
		Roles.put(tx, *r.Role)
		return tx.checkLinks(r.Role.Policies, nil)
	},
	remove: func(tx *Mutation, id string) { Roles.remove(tx, id) },
}

var tokenImporter = importer{
	ids: func(s *Snapshot) (ids []string) {
		for key := range tokenSecrets.scan(s, "") {
			ids = append(ids, hex.EncodeToString([]byte(key)))
		}
		return ids
	},
	version: func(s *Snapshot, id string) uint64 {
		if token := s.tokenByImportID(id); token != nil {
			return token.ModifyIndex
		}
		return 0
	},
	// Every cluster makes its own anonymous token, which is no claim until it is changed.
	adjust: func(s *Snapshot, id string, status *model.ImportStatus) {
		token := s.tokenByImportID(id)
		if status.Digest == "" && token != nil && token.AccessorID == model.AnonymousAccessor {
			status.Claimed = len(token.Policies)+len(token.Roles)+len(token.ServiceIdentities)+len(token.NodeIdentities)+len(token.TemplatedPolicies) > 0
		}
	},
	put: func(tx *Mutation, r model.ImportRecord) error {
		if other := tx.Token(r.Token.AccessorID); other != nil && other.SecretID != r.Token.SecretID {
			return model.ErrConflict.Errorf("a token with another secret has its accessor ID")
		}
		tx.putToken(*r.Token)
		return tx.checkLinks(r.Token.Policies, r.Token.Roles)
	},
	remove: func(tx *Mutation, id string) {
		token := *tx.tokenByImportID(id)
		if token.AccessorID != model.AnonymousAccessor {
			tx.dropToken(token.AccessorID)
			return
		}
		token.Privileges, token.Roles = model.Privileges{}, nil
		tx.putToken(token)
	},
}

func (s *Snapshot) tokenByImportID(id string) *model.Token {
	key, _ := hex.DecodeString(id) // a malformed ID matches nothing
	return tokens.get(s, tokenSecrets.get(s, string(key)))
}

// checkLinks fails if a policy or role is missing. It may deny something, so going
// without it could grant more.
func (s *Snapshot) checkLinks(toPolicies, toRoles []model.Link) error {
	_, errPolicies := Policies.resolveLinks(s, toPolicies)
	_, errRoles := Roles.resolveLinks(s, toRoles)
	return cmp.Or(errPolicies, errRoles)
}
