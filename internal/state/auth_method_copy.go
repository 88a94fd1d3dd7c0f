package state

import (
	"slices"

	"muster/internal/model"
)

// Auth methods and their rules travel with the other ACL records, so that a rule never
// arrives before the policy that it binds, nor a token before its method.

func (tx *Mutation) copyAuthMethods(set model.ACLSet) error {
	if slices.Contains(set.AuthMethods, nil) || slices.Contains(set.BindingRules, nil) {
		return model.ErrInvalid.Errorf("an auth method or binding rule is null")
	}
	for _, id := range set.DeletedAuthMethods {
		AuthMethods.remove(tx, id)
	}
	for _, id := range set.DeletedBindingRules {
		BindingRules.remove(tx, id)
	}
	for _, method := range set.AuthMethods {
		AuthMethods.put(tx, *method)
	}
	for _, rule := range set.BindingRules {
		BindingRules.put(tx, *rule)
	}
	return nil
}

// addAuthMethodsSince needs an index that deletions have not been forgotten since.
func (s *Snapshot) addAuthMethodsSince(set *model.ACLSet, since uint64) {
	methods, _ := AuthMethods.Since(s, since)
	rules, _ := BindingRules.Since(s, since)
	set.AuthMethods, set.DeletedAuthMethods = methods.Records, methods.Deleted
	set.BindingRules, set.DeletedBindingRules = rules.Records, rules.Deleted
}

// addAuthMethodsToCopy adds what would change this state.
func (s *Snapshot) addAuthMethodsToCopy(set *model.ACLSet, sent model.ACLSet, everything bool) {
	methods := AuthMethods.toCopy(s, Changes[model.AuthMethod]{sent.AuthMethods, sent.DeletedAuthMethods}, everything)
	rules := BindingRules.toCopy(s, Changes[model.BindingRule]{sent.BindingRules, sent.DeletedBindingRules}, everything)
	set.AuthMethods, set.DeletedAuthMethods = methods.Records, methods.Deleted
	set.BindingRules, set.DeletedBindingRules = rules.Records, rules.Deleted
	for _, rule := range sent.BindingRules {
		if s.replacesMethod(*set, rule.AuthMethod) && !slices.Contains(rules.Records, rule) {
			set.BindingRules = append(set.BindingRules, rule)
		}
	}
}

// replacesMethod reports whether storing a set deletes the rules and tokens of a method
// that it keeps. Those that were sent must then be stored again, even if they are the same.
func (s *Snapshot) replacesMethod(set model.ACLSet, name string) bool {
	old := AuthMethods.Get(s, name)
	return old != nil && slices.ContainsFunc(set.AuthMethods, func(m *model.AuthMethod) bool { return m.ID == old.ID && m.Origin != old.Origin })
}

// storableAtLevel keeps replication going in a datacenter that is upgraded after the
// primary. What it leaves out is copied once the level has risen.
func (s *Snapshot) storableAtLevel(sent model.ACLSet) model.ACLSet {
	if s.Level() >= 2 {
		return sent
	}
	sent.AuthMethods, sent.DeletedAuthMethods, sent.BindingRules, sent.DeletedBindingRules = nil, nil, nil, nil
	sent.Tokens = slices.Clone(sent.Tokens)
	for i, token := range sent.Tokens {
		plain := *token
		plain.AuthMethod = ""
		plain.Hash = plain.ContentHash()
		sent.Tokens[i] = &plain
	}
	return sent
}

func authMethodEntries(set model.ACLSet) (entries []model.ACLSet) {
	for part := range slices.Chunk(set.DeletedAuthMethods, copiedRecordsPerEntry) {
		entries = append(entries, model.ACLSet{DeletedAuthMethods: part})
	}
	for part := range slices.Chunk(set.DeletedBindingRules, copiedRecordsPerEntry) {
		entries = append(entries, model.ACLSet{DeletedBindingRules: part})
	}
	for part := range slices.Chunk(set.AuthMethods, copiedPoliciesPerEntry) { // they can be as large
		entries = append(entries, model.ACLSet{AuthMethods: part})
	}
	for part := range slices.Chunk(set.BindingRules, copiedRecordsPerEntry) {
		entries = append(entries, model.ACLSet{BindingRules: part})
	}
	return entries
}
