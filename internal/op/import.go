package op

import (
	"cmp"
	"slices"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// Importing can make any token, so like a restore it takes the right to manage them.

// Import stores records from Consul, and replies with those that clash with others.
var Import = write(Write[model.ImportBatch, []model.Refusal]{
	Name: "Import.Apply",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, batch model.ImportBatch) error {
		if slices.ContainsFunc(batch.Put, isACLRecord) {
			return requireACL(rights, acl.Write)
		}
		return rights.Require(acl.ACL, "", acl.Write)
	},
	Prepare: func(s *state.Snapshot, batch model.ImportBatch) (_ model.ImportBatch, err error) {
		for _, ref := range batch.Remove {
			err = cmp.Or(err, validateImportKind(ref.Kind), checkKindIsStored(s, ref.Kind))
		}
		for _, base := range batch.Bases {
			err = cmp.Or(err, validateImportKind(base.Kind))
		}
		for _, record := range batch.Put {
			if record.Digest == "" {
				return batch, model.ErrInvalid.Errorf("an imported record needs a Digest")
			}
			err = cmp.Or(err, ValidateImport(record))
		}
		return batch, err
	},
	Command: state.Import,
})

func isACLRecord(r model.ImportRecord) bool {
	return r.Policy != nil || r.Role != nil || r.Token != nil || r.AuthMethod != nil || r.BindingRule != nil
}

// ImportStatuses says how each record of a kind stands with the importer, by ID.
var ImportStatuses = action(Action[model.ImportKind, map[string]model.ImportStatus]{
	Name: "Import.Statuses",
	Allow: func(rights *acl.Rights, _ *state.Snapshot, kind model.ImportKind) error {
		return cmp.Or(rights.Require(acl.ACL, "", acl.Write), validateImportKind(kind))
	},
	ReadOnly: true,
})

func validateImportKind(kind model.ImportKind) error {
	if !slices.Contains(model.ImportKinds, kind) {
		return model.ErrInvalid.Errorf("%.64q is not a kind of record that is imported: those are %v", kind, model.ImportKinds)
	}
	return nil
}

// ValidateImport returns an error unless the state can hold the record.
func ValidateImport(r model.ImportRecord) error {
	switch ref, _ := r.Ref(); ref.Kind {
	case model.ImportPolicies:
		if model.IsBuiltinPolicy(ref.ID) {
			return model.ErrInvalid.Errorf("a builtin policy cannot be imported")
		}
		return cmp.Or(validateImportID(r.Policy.ID), r.Policy.Validate(), acl.Check(r.Policy.Rules))
	case model.ImportRoles:
		return cmp.Or(validateImportID(r.Role.ID), r.Role.Validate(), acl.CheckPrivileges(r.Role.Privileges))
	case model.ImportAuthMethods:
		return r.AuthMethod.Validate()
	case model.ImportBindingRules:
		return cmp.Or(validateImportID(r.BindingRule.ID), r.BindingRule.Validate())
	case model.ImportTokens:
		// Any text may be the secret of a token that was configured.
		if r.Token.SecretID == "" || (r.Token.SecretID == model.AnonymousSecret) != (r.Token.AccessorID == model.AnonymousAccessor) {
			return model.ErrInvalid.Errorf("the token's SecretID is missing or reserved")
		}
		return cmp.Or(validateImportID(r.Token.AccessorID), acl.CheckPrivileges(r.Token.Privileges))
	case model.ImportKeys:
		return model.ValidateKey(r.Key.Key)
	case model.ImportNodes:
		return cmp.Or(validateNode(r.Node.Node), validateRecords(r.Node.Services, r.Node.Checks))
	case model.ImportEntries:
		return validateImportedEntry(r.Entry)
	case model.ImportQueries:
		return cmp.Or(validateImportID(r.Query.ID), r.Query.Validate())
	}
	return model.ErrInvalid.Errorf("an imported record is empty")
}

func validateImportID(id string) error {
	if !model.IsUUID(id) {
		return model.ErrInvalid.Errorf("its ID %.64q is not a UUID", id)
	}
	return nil
}
