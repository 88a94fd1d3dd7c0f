package state

import "muster/internal/model"

var aclBootstrap = newTable[uint64]("acl.bootstrap")

// BootstrapIndex returns the index at which the ACL system was bootstrapped, or 0.
func (s *Snapshot) BootstrapIndex() uint64 { return aclBootstrap.get(s, "") }

// MayBootstrap returns model.ErrDenied after a bootstrap, unless reset is its index.
func (s *Snapshot) MayBootstrap(reset uint64) error {
	if index := s.BootstrapIndex(); index != 0 && index != reset {
		return model.ErrDenied.Errorf("Permission denied: ACL bootstrap no longer allowed (reset index: %d)", index)
	}
	return nil
}

func (tx *Mutation) closeBootstrap() { aclBootstrap.put(tx, "", tx.index()) }

// HasBuiltinACLs reports whether the built-in policies and the anonymous token exist.
func (s *Snapshot) HasBuiltinACLs() bool {
	return s.Token(model.AnonymousAccessor) != nil &&
		s.Policy(model.ManagementPolicyID) != nil && s.Policy(model.ReadOnlyPolicyID) != nil
}

// Credentials are the IDs of a token that is to be made.
type Credentials struct{ AccessorID, SecretID string }

func (c Credentials) management(description string) model.Token {
	token := model.Token{AccessorID: c.AccessorID, SecretID: c.SecretID, Description: description}
	token.Policies = []model.Link{{ID: model.ManagementPolicyID}}
	return token
}

// Builtins are the records that a primary datacenter must have.
type Builtins struct {
	Policies   []model.Policy
	Management Credentials // of the configured initial management token; no secret for none
}

// InstallBuiltins adds what is missing, and brings the policies' rules up to date.
var InstallBuiltins = command("acl.builtins", func(tx *Mutation, b Builtins) (struct{}, error) {
	for _, policy := range b.Policies {
		if old := tx.Policy(policy.ID); old != nil {
			policy.Name, policy.Description = old.Name, old.Description
		}
		Policies.put(tx, policy)
	}
	if tx.Token(model.AnonymousAccessor) == nil {
		tx.putToken(model.Token{
			AccessorID: model.AnonymousAccessor, SecretID: model.AnonymousSecret, Description: "Anonymous Token", CreateTime: tx.now,
		})
	}
	if b.Management.SecretID != "" && tx.TokenBySecret(b.Management.SecretID) == nil {
		token := b.Management.management("Initial Management Token")
		token.CreateTime = tx.now
		tx.putToken(token)
	}
	return struct{}{}, nil
})

// Bootstrap asks for a management token without showing one.
type Bootstrap struct {
	Credentials
	Reset uint64 // the BootstrapIndex, from an operator who can write to the leader's disk
}

// BootstrapACLs returns the new token. It works once, and once more for each reset.
var BootstrapACLs = command("acl.bootstrap", func(tx *Mutation, b Bootstrap) (*model.Token, error) {
	if err := tx.MayBootstrap(b.Reset); err != nil {
		return nil, err
	}
	tx.closeBootstrap()
	return tx.createToken(b.management("Bootstrap Token (Global Management)"))
})
