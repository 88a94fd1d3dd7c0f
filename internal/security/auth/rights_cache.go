package auth

import (
	"crypto/sha256"
	"encoding/json"
	"sync"
	"sync/atomic"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	// A cache is full once it has both this many distinct sets of rights and this many rules in them.
	maxCachedSets  = 8192
	maxCachedRules = 1 << 19
	// spareTokens keeps a small cluster from starting its cache again every few logouts.
	spareTokens = 1024
)

// A rightsCache holds tokens' rights under one version of the policies and roles. Tokens
// that were given the same share their rules, so each costs little and all can stay.
// Nothing is evicted: a cache that is full, or mostly of deleted tokens, is replaced.
type rightsCache struct {
	history    string
	rulesIndex uint64
	full       atomic.Bool

	mu     sync.RWMutex
	tokens map[secretHash]*cachedToken
	sets   map[[sha256.Size]byte]*acl.Rights // by privilegesHash
	rules  int                               // in all the sets
}

// A secretHash hides from a lookup's timing how much of a guess was right.
type secretHash = [sha256.Size]byte

type cachedToken struct {
	// An update replaces a stored record, so the pointer stands for one version of the token.
	token  *model.Token
	rights *acl.Rights
	// checked is an index of the tokens' topic at which the token was stored. While that is
	// the state's, the token need not be looked up.
	checked atomic.Uint64
}

func newRightsCache(s *state.Snapshot) *rightsCache {
	return &rightsCache{
		history: s.History(), rulesIndex: s.Index(state.RightsTopic),
		tokens: map[secretHash]*cachedToken{}, sets: map[[sha256.Size]byte]*acl.Rights{},
	}
}

func (c *rightsCache) fits(s *state.Snapshot) bool {
	return c.rulesIndex == s.Index(state.RightsTopic) && c.history == s.History() && !c.full.Load()
}

// isAhead reports whether the cache is for newer policies and roles than a state's.
func (c *rightsCache) isAhead(s *state.Snapshot) bool {
	return c.history == s.History() && c.rulesIndex > s.Index(state.RightsTopic)
}

type compileFunc func(*state.Snapshot, *model.Token) (*acl.Rights, error)

// rights returns nil and no error if the state has no token with the secret.
func (c *rightsCache) rights(s *state.Snapshot, secret string, compile compileFunc) (*acl.Rights, error) {
	key, index := sha256.Sum256([]byte(secret)), s.Index(state.TokensTopic())
	c.mu.RLock()
	cached, count := c.tokens[key], len(c.tokens)
	c.mu.RUnlock()
	if count > 2*s.TokenCount()+spareTokens {
		c.full.Store(true)
	}
	if cached != nil && cached.checked.Load() == index {
		return cached.rights, nil
	}
	token := s.TokenBySecret(secret)
	if token == nil {
		return nil, nil
	}
	if cached != nil && cached.token == token {
		cached.checked.Store(index)
		return cached.rights, nil
	}
	rights, err := c.shared(s, token, compile)
	if err != nil {
		return nil, err
	}
	cached = &cachedToken{token: token, rights: rights}
	cached.checked.Store(index)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tokens[key] = cached
	return rights, nil
}

// shared compiles a token's rights only if no other has the same privileges.
func (c *rightsCache) shared(s *state.Snapshot, token *model.Token, compile compileFunc) (*acl.Rights, error) {
	key := privilegesHash(token)
	c.mu.RLock()
	rights := c.sets[key]
	c.mu.RUnlock()
	if rights != nil {
		return rights.For(token), nil
	}
	rights, err := compile(s, token)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sets[key] = rights
	for _, set := range rights.Grant().Sets {
		c.rules += len(set.Rules)
	}
	if len(c.sets) >= maxCachedSets && c.rules >= maxCachedRules {
		c.full.Store(true)
	}
	return rights, nil
}

func privilegesHash(token *model.Token) [sha256.Size]byte {
	text, _ := json.Marshal([]any{token.Privileges, token.Roles}) // only strings
	return sha256.Sum256(text)
}
