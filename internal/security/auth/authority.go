// Package auth gets from a token to its rights, on servers and on clients, and
// keeps the tokens that the agent itself uses.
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
	maxCachedTokens   = 8192
	maxCachedPolicies = 1024
	// primaryTimeout bounds the wait for a token that only the primary datacenter knows.
	primaryTimeout = 5 * time.Second
)

var errNotBootstrapped = model.ErrDenied.Errorf(
	"ACL system must be bootstrapped before making any requests that require authorization: %w", model.ErrUnknownToken)

// Authority resolves tokens on a server, against its own state.
type Authority struct {
	*Resolver
	leading  func() bool
	replica  atomic.Pointer[Replica] // nil unless this datacenter copies tokens
	rights   *lru.Cache[rightsKey, *acl.Rights]
	policies *lru.Cache[*model.Policy, []acl.Rule]
}

// Stored records never change, so a pointer names one version of one.
type rightsKey struct {
	token      *model.Token
	rulesIndex uint64
}

// NewAuthority returns the authority of the server that has this resolver.
func NewAuthority(resolver *Resolver, leading func() bool) *Authority {
	a := &Authority{Resolver: resolver, leading: leading}
	a.rights, _ = lru.New[rightsKey, *acl.Rights](maxCachedTokens) // fails only for a size below 1
	a.policies, _ = lru.New[*model.Policy, []acl.Rule](maxCachedPolicies)
	return a
}

// RightsIn resolves a token as of a state. It fails with model.ErrDenied, or for a
// moment with model.ErrNoLeader. Without a token it does not fail.
func (a *Authority) RightsIn(s *state.Snapshot, secret string) (*acl.Rights, error) {
	if a.isRecovery(secret) {
		return a.recovery, nil
	}
	rights, err := a.held(s, secret)
	if rights != nil {
		rights, err = a.confirm(secret, rights)
	} else if err == nil {
		rights, err = a.elsewhere(s, secret)
	}
	switch {
	case err == nil || secret != "":
		return rights, err
	case !a.IsPrimary():
		return acl.Unverified().In(a.Datacenter, a.Defaults), nil
	}
	return (&acl.Grant{Accessor: model.AnonymousAccessor}).In(a.Datacenter, a.Defaults), nil
}

// Rights is Resolver.Rights, straight from the state for a token that is there.
func (a *Authority) Rights(ctx context.Context, s *state.Snapshot, secret string) (*acl.Rights, error) {
	if secret == "" || s.TokenBySecret(secret) != nil {
		return a.RightsIn(s, secret)
	}
	return a.Resolver.Rights(ctx, secret) // the leader may know it already
}

// held returns nil and no error for a token that this datacenter does not hold.
func (a *Authority) held(s *state.Snapshot, secret string) (*acl.Rights, error) {
	token := s.TokenBySecret(secret)
	if token == nil || !a.HoldsTokens() {
		return nil, nil
	}
	if model.Expired(token.ExpirationTime, time.Now()) {
		return nil, model.ErrUnknownToken
	}
	key := rightsKey{token, s.Index(state.RightsTopic)}
	if rights, ok := a.rights.Get(key); ok {
		return rights, nil
	}
	grant, err := a.grant(s, token)
	if err != nil {
		// Leaving the policy out could leave out a deny.
		return nil, model.ErrDenied.Errorf("Permission denied: token with AccessorID '%s' has rules that cannot be read: %w", token.AccessorID, err)
	}
	rights := grant.In(a.Datacenter, a.Defaults)
	a.rights.Add(key, rights)
	return rights, nil
}

func (a *Authority) elsewhere(s *state.Snapshot, secret string) (*acl.Rights, error) {
	switch {
	case !a.IsPrimary():
		return a.borrow(s, secret)
	case !s.HasBuiltinACLs() && a.leading():
		return nil, model.ErrNoLeader.Errorf("%w: the leader is still setting up ACLs", model.ErrNoLeader)
	case s.BootstrapIndex() == 0:
		return nil, errNotBootstrapped
	}
	return nil, model.ErrUnknownToken
}

// borrow asks the primary datacenter for a token that is not replicated, or not yet.
func (a *Authority) borrow(s *state.Snapshot, secret string) (*acl.Rights, error) {
	ctx, cancel := context.WithTimeout(context.Background(), primaryTimeout)
	defer cancel()
	// Where tokens are replicated, a borrowed one must not outlive its deletion from the state.
	replicated := a.HoldsTokens() && s.HasBuiltinACLs()
	rights, err := a.ask(ctx, a.Primary, secret, !replicated)
	switch {
	case err == nil && rights.Grant().Local:
		return nil, model.ErrUnknownToken
	case err == nil || errors.Is(err, model.ErrDenied):
		return rights, err
	case replicated:
		return nil, model.ErrUnknownToken // the copy has the last word, not down_policy
	}
	return a.whileDown(err)
}

func (a *Authority) grant(s *state.Snapshot, token *model.Token) (*acl.Grant, error) {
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
		text, err := acl.Render(policy)
		if err != nil {
			return nil, err
		}
		parsed, err := acl.Parse(text)
		if err != nil {
			return nil, err
		}
		grant.Sets = append(grant.Sets, acl.RuleSet{Datacenters: policy.Datacenters, Rules: parsed.Rules})
	}
	return grant, nil
}
