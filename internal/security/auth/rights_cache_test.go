package auth

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

func storeACLs(t testing.TB, log *state.Direct, set model.ACLSet) {
	_, err := state.CopyACLs.Submit(t.Context(), log, set)
	require.NoError(t, err)
}

// resolverWithLogins stores tokens that take turns among some services' identities.
func resolverWithLogins(t testing.TB, count, services int) (*StateResolver, *state.Direct, []*model.Token) {
	var set model.ACLSet
	for n := range count {
		token := &model.Token{AccessorID: uuid.NewString(), SecretID: uuid.NewString(), Local: true, AuthMethod: "jobs"}
		token.ServiceIdentities = []model.ServiceIdentity{{ServiceName: fmt.Sprint("service-", n%services)}}
		set.Tokens = append(set.Tokens, token)
	}
	log := &state.Direct{Store: state.NewStore()}
	storeACLs(t, log, set)
	tokens, err := OpenTokens(Secrets{}, "")
	require.NoError(t, err)
	return NewStateResolver(NewResolver(Options{Datacenter: "dc1", Primary: "dc1", Tokens: tokens}), func() bool { return false }), log, set.Tokens
}

func TestTokensShareRulesAndNothingElse(t *testing.T) {
	resolver, log, tokens := resolverWithLogins(t, 20, 2)
	tokens[2].Local, tokens[2].ExpirationTime = false, time.Now().Add(time.Hour)
	tokens[4].ExpirationTime = time.Now().Add(-time.Hour)
	storeACLs(t, log, model.ACLSet{Tokens: tokens})
	s := log.Store.Snapshot()
	for n, token := range tokens {
		rights, err := resolver.RightsIn(s, token.SecretID)
		if n == 4 {
			require.ErrorIs(t, err, model.ErrUnknownToken)
			continue
		}
		require.NoError(t, err)
		alone, err := resolver.compile(s, s.Token(token.AccessorID))
		require.NoError(t, err)
		require.Equal(t, alone, rights)
	}
	require.Len(t, resolver.cache.Load().sets, 2)
}

func TestCachedRightsFollowEveryChange(t *testing.T) {
	resolver, log, tokens := resolverWithLogins(t, 2, 1)
	mayWrite := func(s *state.Snapshot, token *model.Token) bool {
		rights, err := resolver.RightsIn(s, token.SecretID)
		return err == nil && rights.Allows(acl.Service, "service-0", acl.Write)
	}
	require.True(t, mayWrite(log.Store.Snapshot(), tokens[0]))

	storeACLs(t, log, model.ACLSet{Policies: []*model.Policy{{ID: "p", Name: "p", Rules: `service "service-0" { policy = "deny" }`}}})
	require.True(t, mayWrite(log.Store.Snapshot(), tokens[0]))
	tokens[0].Policies = []model.Link{{ID: "p"}}
	storeACLs(t, log, model.ACLSet{Tokens: tokens})
	denied := log.Store.Snapshot()
	require.False(t, mayWrite(denied, tokens[0]))
	require.True(t, mayWrite(denied, tokens[1]))

	storeACLs(t, log, model.ACLSet{Policies: []*model.Policy{{ID: "p", Name: "p"}}})
	require.True(t, mayWrite(log.Store.Snapshot(), tokens[0]))
	require.False(t, mayWrite(denied, tokens[0]), "an older state keeps its own rights")
	require.True(t, mayWrite(log.Store.Snapshot(), tokens[0]))

	storeACLs(t, log, model.ACLSet{DeletedTokens: []string{tokens[0].AccessorID}})
	require.False(t, mayWrite(log.Store.Snapshot(), tokens[0]))
}

func TestDeletedTokensLeaveTheCache(t *testing.T) {
	resolver, log, tokens := resolverWithLogins(t, 2*spareTokens, 1)
	var deletion model.ACLSet
	for _, token := range tokens[1:] {
		_, err := resolver.RightsIn(log.Store.Snapshot(), token.SecretID)
		require.NoError(t, err)
		deletion.DeletedTokens = append(deletion.DeletedTokens, token.AccessorID)
	}
	storeACLs(t, log, deletion)
	for range 2 {
		_, err := resolver.RightsIn(log.Store.Snapshot(), tokens[0].SecretID)
		require.NoError(t, err)
	}
	require.Len(t, resolver.cache.Load().tokens, 1)
}
