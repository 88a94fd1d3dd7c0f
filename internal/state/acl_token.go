package state

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"muster/internal/model"
)

var (
	tokens        = newTable[*model.Token]("acl.tokens")    // by accessor ID
	tokenSecrets  = newTable[string]("acl.tokens.secrets")  // accessor IDs by secretKey
	tokenExpiries = newTable[string]("acl.tokens.expiries") // accessor IDs by expiryKey
	deletedTokens = newTombstones("acl.tokens.deleted")
)

// TokensTopic is the topic of every token. It changes with any ACL record.
func TokensTopic() Topic { return Topic{"acl.tokens", ""} }

func expiryKey(t *model.Token) string {
	return indexKey(uint64(max(t.ExpirationTime.UnixMilli(), 0))) + t.AccessorID
}

// Token returns the token with an accessor ID as it is stored, or nil.
func (s *Snapshot) Token(accessor string) *model.Token { return tokens.get(s, fold(accessor)) }

// TokenBySecret returns the token with a secret as it is stored, or nil. No secret
// is the anonymous token. The token may have expired a moment ago.
func (s *Snapshot) TokenBySecret(secret string) *model.Token {
	return tokens.get(s, tokenSecrets.get(s, secretKey(secret)))
}

// Tokens returns every token as it is stored, by accessor ID.
func (s *Snapshot) Tokens() []*model.Token { return tokens.values(s, "") }

// TokenCount returns how many tokens are stored.
func (s *Snapshot) TokenCount() int { return tokens.len(s) }

// ShowToken returns a copy of a stored token with its links named, and without
// those to deleted records.
func (s *Snapshot) ShowToken(token *model.Token) *model.Token {
	if token == nil {
		return nil
	}
	shown := *token
	shown.Policies, shown.Roles = Policies.nameLinks(s, token.Policies), Roles.nameLinks(s, token.Roles)
	return &shown
}

// Linked returns a token's roles, and the policies that it or they link to.
func (s *Snapshot) Linked(token *model.Token) (roles []*model.Role, policies []*model.Policy) {
	links := slices.Clone(token.Policies)
	for _, link := range token.Roles {
		if role := s.Role(link.ID); role != nil {
			roles, links = append(roles, role), append(links, role.Policies...)
		}
	}
	seen := map[*model.Policy]bool{}
	for _, link := range links {
		if policy := s.Policy(link.ID); policy != nil && !seen[policy] {
			seen[policy], policies = true, append(policies, policy)
		}
	}
	return roles, policies
}

// maxExpiredPerEntry keeps one entry from holding up the log.
const maxExpiredPerEntry = 1024

// ExpiredTokens returns the accessor IDs of some tokens that have expired, if any have.
func (s *Snapshot) ExpiredTokens(now time.Time) (expired []string) {
	for _, accessor := range tokenExpiries.scan(s, "") {
		if len(expired) == maxExpiredPerEntry || !model.Expired(s.Token(accessor).ExpirationTime, now) {
			break
		}
		expired = append(expired, accessor)
	}
	return expired
}

// TokenWrite creates a token, or replaces the one with its accessor ID.
type TokenWrite struct {
	Record model.Token
	Create bool
	TTL    time.Duration // of a new token, instead of its ExpirationTime
	CAS    *uint64       `cbor:",omitzero" level:"2"` // the ModifyIndex that the token must have
}

// SetToken stores a token with valid privileges, and returns it as it is shown.
var SetToken = command("acl.token.set", func(tx *Mutation, w TokenWrite) (_ *model.Token, err error) {
	token := w.Record
	if token.Policies, err = Policies.resolveLinks(tx.Snapshot, token.Policies); err != nil {
		return nil, err
	}
	if token.Roles, err = Roles.resolveLinks(tx.Snapshot, token.Roles); err != nil {
		return nil, err
	}
	if w.Create {
		if w.TTL > 0 {
			token.ExpirationTime = tx.now.Add(w.TTL)
		}
		return tx.createToken(token)
	}
	old := tx.Token(token.AccessorID)
	switch {
	case old == nil || model.Expired(old.ExpirationTime, tx.now):
		return nil, errNoSuchToken
	case token.SecretID != "" && token.SecretID != old.SecretID:
		return nil, model.ErrInvalid.Errorf("Changing a token's SecretID is not permitted")
	case token.Local != old.Local:
		return nil, model.ErrInvalid.Errorf("Cannot toggle a token between local and global")
	case !token.ExpirationTime.IsZero() && !token.ExpirationTime.Equal(old.ExpirationTime):
		return nil, model.ErrInvalid.Errorf("Cannot change a token's expiration time")
	case token.AuthMethod != "" && token.AuthMethod != old.AuthMethod:
		return nil, model.ErrInvalid.Errorf("Cannot change a token's AuthMethod")
	}
	if err := CheckUnchanged("token", old.Indexes, w.CAS); err != nil {
		return nil, err
	}
	token.SecretID, token.CreateTime, token.ExpirationTime = old.SecretID, old.CreateTime, old.ExpirationTime
	token.AuthMethod = old.AuthMethod
	tx.putToken(token)
	return tx.ShowToken(tx.Token(token.AccessorID)), nil
})

var errNoSuchToken = model.ErrNotFound.Errorf("Requested token does not exist: ACL not found")

// TokenClone makes a token like another.
type TokenClone struct {
	Of                   string // an accessor ID
	AccessorID, SecretID string
	Description          string // empty keeps the original's
}

// CloneToken returns the new token, which expires when the original does.
var CloneToken = command("acl.token.clone", func(tx *Mutation, clone TokenClone) (*model.Token, error) {
	token := tx.ShowToken(tx.Token(clone.Of))
	if token == nil || model.Expired(token.ExpirationTime, tx.now) {
		return nil, errNoSuchToken
	}
	if token.AuthMethod != "" {
		return nil, model.ErrInvalid.Errorf("Cannot clone a token that a login made: log in again")
	}
	token.AccessorID, token.SecretID = clone.AccessorID, clone.SecretID
	token.Description = cmp.Or(clone.Description, token.Description)
	return tx.createToken(*token)
})

// DeleteToken removes the token with an accessor ID.
var DeleteToken = command("acl.token.delete", func(tx *Mutation, accessor string) (bool, error) {
	switch {
	case accessor == model.AnonymousAccessor:
		return false, model.ErrInvalid.Errorf("Delete operation not permitted on the anonymous token")
	case !tx.dropToken(accessor):
		return false, model.ErrNotFound.Errorf("Cannot find token to delete") // Vault matches this text.
	}
	return true, nil
})

// ExpireTokens removes tokens that have expired.
var ExpireTokens = command("acl.token.expire", func(tx *Mutation, _ struct{}) (struct{}, error) {
	for _, accessor := range tx.ExpiredTokens(tx.now) {
		tx.dropToken(accessor)
	}
	return struct{}{}, nil
})

func (tx *Mutation) createToken(token model.Token) (*model.Token, error) {
	// Accessor IDs are shown freely, so neither kind of ID may equal one of the other.
	switch {
	case tx.Token(token.AccessorID) != nil || tx.TokenBySecret(token.AccessorID) != nil:
		return nil, model.ErrInvalid.Errorf("Invalid Token: AccessorID is already in use")
	case tx.Token(token.SecretID) != nil || tx.TokenBySecret(token.SecretID) != nil:
		return nil, model.ErrInvalid.Errorf("Invalid Token: SecretID is already in use")
	}
	token.CreateTime = tx.now
	tx.putToken(token)
	return tx.ShowToken(tx.Token(token.AccessorID)), nil
}

// putToken replaces any token with the same accessor ID or secret.
func (tx *Mutation) putToken(token model.Token) {
	token.AccessorID, token.Indexes = fold(token.AccessorID), model.Indexes{}
	token.Policies, token.Roles = bareLinks(token.Policies), bareLinks(token.Roles)
	token.CreateTime, token.ExpirationTime = token.CreateTime.UTC(), token.ExpirationTime.UTC()
	token.Hash = token.ContentHash()
	if old := tx.Token(token.AccessorID); old != nil {
		if sameToken(old, &token) {
			return
		}
		token.Indexes = old.Indexes
		tx.dropToken(old.AccessorID)
	}
	if other := tx.TokenBySecret(token.SecretID); other != nil {
		tx.dropToken(other.AccessorID)
	}
	token.Indexes = tx.stamp(token.Indexes)
	tokens.put(tx, token.AccessorID, &token)
	tokenSecrets.put(tx, secretKey(token.SecretID), token.AccessorID)
	if !token.ExpirationTime.IsZero() {
		tokenExpiries.put(tx, expiryKey(&token), token.AccessorID)
	}
	deletedTokens.delete(tx, token.AccessorID)
	// However a cluster came by its first token, nobody may bootstrap it afterwards.
	if token.AccessorID != model.AnonymousAccessor && tx.BootstrapIndex() == 0 {
		tx.closeBootstrap()
	}
	tx.touch(TokensTopic())
	tx.wake(SecretTopic(token.SecretID))
}

func sameToken(a, b *model.Token) bool {
	return bytes.Equal(a.Hash, b.Hash) && a.SecretID == b.SecretID
}

func (tx *Mutation) dropToken(accessor string) bool {
	old := tx.Token(accessor)
	if old != nil {
		tokens.delete(tx, old.AccessorID)
		tokenSecrets.delete(tx, secretKey(old.SecretID))
		tokenExpiries.delete(tx, expiryKey(old))
		tx.refundLogin(old.AccessorID)
		deletedTokens.bury(tx, old.AccessorID)
		tx.touch(TokensTopic())
		tx.wake(SecretTopic(old.SecretID))
	}
	return old != nil
}

// clampTokenTimes mends imported tokens whose times no snapshot could hold.
func (tx *Mutation) clampTokenTimes() {
	for _, old := range tx.Tokens() {
		token := *old
		token.CreateTime, token.ExpirationTime = storableTime(old.CreateTime), storableTime(old.ExpirationTime)
		if !token.CreateTime.Equal(old.CreateTime) || !token.ExpirationTime.Equal(old.ExpirationTime) {
			tx.putToken(token)
		}
	}
}
