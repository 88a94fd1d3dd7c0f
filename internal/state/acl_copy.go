package state

import (
	"context"
	"slices"

	"muster/internal/model"
)

// CopyACLs stores records that another cluster made, under their own IDs, secrets
// and times. Links go by ID and need not resolve. Nothing else is checked.
var CopyACLs = command("acl.copy", func(tx *Mutation, set model.ACLSet) (struct{}, error) {
	if slices.Contains(set.Policies, nil) || slices.Contains(set.Roles, nil) || slices.Contains(set.Tokens, nil) {
		return struct{}{}, model.ErrInvalid.Errorf("a policy, role or token is null")
	}
	for _, accessor := range set.DeletedTokens {
		tx.dropToken(accessor)
	}
	for _, policy := range set.Policies {
		Policies.put(tx, *policy)
	}
	for _, role := range set.Roles {
		Roles.put(tx, *role)
	}
	if err := tx.copyAuthMethods(set); err != nil {
		return struct{}{}, err
	}
	for _, token := range set.Tokens {
		if token.AccessorID == "" || token.SecretID == "" {
			return struct{}{}, model.ErrInvalid.Errorf("token %q lacks its AccessorID or SecretID", token.AccessorID)
		}
		tx.putToken(*token)
	}
	for _, id := range set.DeletedRoles {
		Roles.remove(tx, id)
	}
	for _, id := range set.DeletedPolicies {
		Policies.remove(tx, id)
	}
	return struct{}{}, nil
})

// GlobalACLs returns every policy and role and, if asked, every token that is not local,
// with the auth methods and binding rules.
func (s *Snapshot) GlobalACLs(withTokens bool) model.ACLSet {
	set := model.ACLSet{Policies: s.Policies(), Roles: s.Roles()}
	if withTokens {
		set.Tokens, set.AuthMethods, set.BindingRules = s.globalTokens(), AuthMethods.All(s), BindingRules.All(s)
	}
	return set
}

// GlobalACLsSince is GlobalACLs for what changed after an index. It reports false
// if deletions since then may have been forgotten.
func (s *Snapshot) GlobalACLsSince(withTokens bool, since uint64) (model.ACLSet, bool) {
	policies, policiesComplete := Policies.Since(s, since)
	roles, rolesComplete := Roles.Since(s, since)
	if !policiesComplete || !rolesComplete {
		return model.ACLSet{}, false
	}
	set := aclSet(policies, roles)
	if withTokens {
		set.DeletedTokens = deletedTokens.after(s, since)
		s.addAuthMethodsSince(&set, since)
		for accessor, token := range tokens.scan(s, "") {
			switch {
			case token.ModifyIndex <= since:
			case token.Local:
				set.DeletedTokens = append(set.DeletedTokens, accessor) // it may have replaced a global one
			default:
				set.Tokens = append(set.Tokens, token)
			}
		}
	}
	return set, true
}

func (s *Snapshot) globalTokens() []*model.Token {
	return slices.DeleteFunc(s.Tokens(), func(t *model.Token) bool { return t.Local })
}

func aclSet(policies Changes[model.Policy], roles Changes[model.Role]) model.ACLSet {
	return model.ACLSet{
		Policies: policies.Records, DeletedPolicies: policies.Deleted,
		Roles: roles.Records, DeletedRoles: roles.Deleted,
	}
}

// StoreCopiedACLs proposes the entries that bring s into line with what the primary
// datacenter sent. It leaves local tokens alone.
func StoreCopiedACLs(ctx context.Context, p Proposer, s *Snapshot, sent model.ACLSet, everything bool) error {
	for _, entry := range aclEntries(s.aclsToCopy(sent, everything)) {
		if _, err := CopyACLs.Submit(ctx, p, entry); err != nil {
			return err
		}
	}
	return nil
}

// aclsToCopy reduces what was sent to what would change this state. If everything was
// sent, the records that it lacks are to be deleted.
func (s *Snapshot) aclsToCopy(sent model.ACLSet, everything bool) model.ACLSet {
	set := aclSet(
		Policies.toCopy(s, Changes[model.Policy]{sent.Policies, sent.DeletedPolicies}, everything),
		Roles.toCopy(s, Changes[model.Role]{sent.Roles, sent.DeletedRoles}, everything),
	)
	sent = s.storableAtLevel(sent)
	s.addAuthMethodsToCopy(&set, sent, everything)
	if everything {
		sent.DeletedTokens = missing(s.globalTokens(), sent.Tokens, func(t *model.Token) string { return t.AccessorID })
	}
	set.Tokens = without(sent.Tokens, func(t *model.Token) bool {
		old := s.Token(t.AccessorID)
		return old != nil && sameToken(old, t) && !s.replacesMethod(set, t.AuthMethod)
	})
	set.DeletedTokens = without(sent.DeletedTokens, func(accessor string) bool {
		old := s.Token(accessor)
		return old == nil || old.Local
	})
	return set
}

// Policies can be large, so fewer of them share an entry.
const copiedPoliciesPerEntry = 8

// aclEntries splits a set into log entries, in an order in which no token works
// without a policy that restricts it.
func aclEntries(set model.ACLSet) (entries []model.ACLSet) {
	for part := range slices.Chunk(set.DeletedTokens, copiedRecordsPerEntry) {
		entries = append(entries, model.ACLSet{DeletedTokens: part})
	}
	for part := range slices.Chunk(set.Policies, copiedPoliciesPerEntry) {
		entries = append(entries, model.ACLSet{Policies: part})
	}
	for part := range slices.Chunk(set.Roles, copiedRecordsPerEntry) {
		entries = append(entries, model.ACLSet{Roles: part})
	}
	entries = append(entries, authMethodEntries(set)...)
	for part := range slices.Chunk(set.Tokens, copiedRecordsPerEntry) {
		entries = append(entries, model.ACLSet{Tokens: part})
	}
	if len(set.DeletedRoles)+len(set.DeletedPolicies) > 0 {
		entries = append(entries, model.ACLSet{DeletedRoles: set.DeletedRoles, DeletedPolicies: set.DeletedPolicies})
	}
	return entries
}
