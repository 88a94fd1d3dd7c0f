package state

import "muster/internal/model"

func init() {
	importers[model.ImportAuthMethods] = importer{
		ids:     keysOf(AuthMethods.records),
		version: func(s *Snapshot, id string) uint64 { return AuthMethods.Indexes(s, id).ModifyIndex },
		put:     importAuthMethod,
		remove:  func(tx *Mutation, id string) { AuthMethods.remove(tx, id) },
	}
	importers[model.ImportBindingRules] = importer{
		ids:     keysOf(BindingRules.records),
		version: func(s *Snapshot, id string) uint64 { return BindingRules.Indexes(s, id).ModifyIndex },
		put:     importBindingRule,
		remove:  func(tx *Mutation, id string) { BindingRules.remove(tx, id) },
	}
}

func importAuthMethod(tx *Mutation, r model.ImportRecord) error {
	method := *r.AuthMethod
	method.ID = method.Name
	if err := checkAuthMethod(tx.Snapshot, &method, AuthMethods.Get(tx.Snapshot, method.Name)); err != nil {
		return err
	}
	AuthMethods.put(tx, method)
	return nil
}

func importBindingRule(tx *Mutation, r model.ImportRecord) error {
	rule := *r.BindingRule
	// A method that was made here may trust other people than Consul's of the same name.
	status := tx.importStatus(model.ImportAuthMethods, fold(rule.AuthMethod))
	if status.Digest == "" && !status.Missing {
		return model.ErrConflict.Errorf("Muster has an auth method of its own named %q", rule.AuthMethod)
	}
	if err := checkBindingRule(tx.Snapshot, &rule, BindingRules.Get(tx.Snapshot, rule.ID)); err != nil {
		return err
	}
	BindingRules.put(tx, rule)
	return nil
}
