// Package auth gets from a token to its rights, on servers and on clients, and
// keeps the tokens that the agent itself uses.
//
// A Resolver asks the servers, and caches their answers. A StateResolver runs on a server
// and reads its own state. In a secondary datacenter it asks the primary about tokens
// that it does not have, and about all global tokens while its Replica is not trusted.
package auth

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	maxCachedPolicies = 1024
	// primaryTimeout bounds the wait for a token that only the primary datacenter knows.
	primaryTimeout = 5 * time.Second
)

var errNotBootstrapped = model.ErrDenied.Errorf(
	"ACL system must be bootstrapped before making any requests that require authorization: %w", model.ErrUnknownToken)

// StateResolver resolves tokens on a server, against its own state.
type StateResolver struct {
	*Resolver
	leading  func() bool
	replica  atomic.Pointer[Replica] // nil unless this datacenter copies tokens
	cache    atomic.Pointer[rightsCache]
	policies *lru.Cache[*model.Policy, []acl.Rule]
}

// NewStateResolver returns the StateResolver of the server that has this Resolver.
func NewStateResolver(resolver *Resolver, leading func() bool) *StateResolver {
	a := &StateResolver{Resolver: resolver, leading: leading}
	a.policies, _ = lru.New[*model.Policy, []acl.Rule](maxCachedPolicies) // fails only for a size below 1
	return a
}

// RightsIn resolves a token as of a state. It fails with model.ErrDenied, or for a
// moment with model.ErrNoLeader. Without a token it does not fail.
func (a *StateResolver) RightsIn(s *state.Snapshot, secret string) (*acl.Rights, error) {
	if a.isRecovery(secret) {
		return a.recovery, nil
	}
	rights, err := a.storedRights(s, secret)
	if rights != nil {
		rights, err = a.confirm(secret, rights)
	} else if err == nil {
		rights, err = a.missingTokenRights(s, secret)
	}
	if err == nil || secret != "" {
		return rights, err
	}
	// The caller has no token, and the anonymous token could not be resolved.
	if !a.IsPrimary() {
		return acl.Unverified().In(a.Datacenter, a.Defaults), nil
	}
	return (&acl.Grant{Accessor: model.AnonymousAccessor}).In(a.Datacenter, a.Defaults), nil
}

// Rights resolves a token for what this server's agent answers by itself. It uses the
// state if the token is there, and otherwise asks as a client would.
func (a *StateResolver) Rights(ctx context.Context, s *state.Snapshot, secret string) (*acl.Rights, error) {
	if secret == "" || s.TokenBySecret(secret) != nil {
		return a.RightsIn(s, secret)
	}
	return a.Resolver.Rights(ctx, secret) // the leader may know it already
}

// storedRights resolves a token from this server's state. It returns nil and no error
// if the token is not there.
func (a *StateResolver) storedRights(s *state.Snapshot, secret string) (*acl.Rights, error) {
	if !a.HoldsTokens() {
		return nil, nil
	}
	rights, err := a.cacheFor(s).rights(s, secret, a.compile)
	if rights != nil && model.Expired(rights.Expires(), time.Now()) {
		return nil, model.ErrUnknownToken
	}
	return rights, err
}

// cacheFor returns a cache that fits a state's policies and roles.
func (a *StateResolver) cacheFor(s *state.Snapshot) *rightsCache {
	cache := a.cache.Load()
	if cache != nil && cache.fits(s) {
		return cache
	}
	fresh := newRightsCache(s)
	if cache == nil || !cache.isAhead(s) {
		a.cache.CompareAndSwap(cache, fresh)
	}
	return fresh
}

// compile works out a token's rights from its policies.
func (a *StateResolver) compile(s *state.Snapshot, token *model.Token) (*acl.Rights, error) {
	grant, err := a.grant(s, token)
	if err != nil {
		// Leaving the policy out could leave out a deny.
		return nil, model.ErrDenied.Errorf("Permission denied: token with AccessorID '%s' has rules that cannot be read: %w", token.AccessorID, err)
	}
	return grant.In(a.Datacenter, a.Defaults), nil
}

// missingTokenRights resolves a token that is not in this server's state.
func (a *StateResolver) missingTokenRights(s *state.Snapshot, secret string) (*acl.Rights, error) {
	switch {
	case !a.IsPrimary():
		return a.askPrimary(s, secret)
	case !s.HasBuiltinACLs() && a.leading():
		return nil, model.ErrNoLeader.Errorf("%w: the leader is still setting up ACLs", model.ErrNoLeader)
	case s.BootstrapIndex() == 0:
		return nil, errNotBootstrapped
	}
	return nil, model.ErrUnknownToken
}

// askPrimary asks the primary datacenter for a token that is not replicated, or not yet.
func (a *StateResolver) askPrimary(s *state.Snapshot, secret string) (*acl.Rights, error) {
	ctx, cancel := context.WithTimeout(context.Background(), primaryTimeout)
	defer cancel()
	// Where tokens are replicated, do not cache the answer. A cached one could keep a
	// token working after replication has deleted it here.
	replicated := a.HoldsTokens() && s.HasBuiltinACLs()
	rights, err := a.ask(ctx, a.Primary, secret, !replicated)
	switch {
	case err == nil && rights.Grant().Local:
		return nil, model.ErrUnknownToken // a local token of the primary is not valid here
	case err == nil || errors.Is(err, model.ErrDenied):
		return rights, err
	case replicated:
		return nil, model.ErrUnknownToken // the replica lacks it, so down_policy does not apply
	}
	return a.applyDownPolicy(err)
}

// grant gathers the rules of a token's policies, roles and templated policies.
func (a *StateResolver) grant(s *state.Snapshot, token *model.Token) (*acl.Grant, error) {
	grant := &acl.Grant{Accessor: token.AccessorID, Local: token.Local, Expires: token.ExpirationTime}
	roles, policies := s.Linked(token)
	for _, policy := range policies {
		rules, ok := a.policies.Get(policy)
		if !ok {
			parsed, err := acl.Parse(policy.Rules)
			if err != nil {
				return nil, err
			}
			rules = parsed.Rules
			a.policies.Add(policy, rules)
		}
		grant.Sets = append(grant.Sets, acl.RuleSet{Datacenters: policy.Datacenters, Rules: rules})
	}
	templated := acl.Templated(token.Privileges)
	for _, role := range roles {
		templated = append(templated, acl.Templated(role.Privileges)...)
	}
	for _, policy := range templated {
		rules, err := acl.RulesOf(policy)
		if err != nil {
			return nil, err
		}
		grant.Sets = append(grant.Sets, acl.RuleSet{Datacenters: policy.Datacenters, Rules: rules})
	}
	return grant, nil
}
