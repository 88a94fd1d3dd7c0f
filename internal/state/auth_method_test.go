package state

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func putMethod(t *testing.T, log *Direct, name string) *model.AuthMethod {
	method, err := AuthMethods.Set.Submit(t.Context(), log, RecordWrite[model.AuthMethod]{Record: model.AuthMethod{ID: name, Name: name}, Create: true})
	require.NoError(t, err)
	_, err = BindingRules.Set.Submit(t.Context(), log, RecordWrite[model.BindingRule]{Record: model.BindingRule{ID: "rule-" + name, AuthMethod: name}, Create: true})
	require.NoError(t, err)
	return method
}

func loginOf(method *model.AuthMethod, id string, local bool) LoginToken {
	return LoginToken{Token: model.Token{AccessorID: id, SecretID: "secret-" + id, AuthMethod: method.Name, Local: local}, MethodIndex: method.ModifyIndex}
}

func mustSubmit[A, R any](t *testing.T, log *Direct, command Command[A, R], arg A) {
	t.Helper()
	_, err := command.Submit(t.Context(), log, arg)
	require.NoError(t, err)
}

func TestDeletingAMethodEndsItsLoginsAndNoOthers(t *testing.T) {
	log := storeAt(t, 2)
	doomed, kept := putMethod(t, log, "A"), putMethod(t, log, "ab")
	mustSubmit(t, log, Login, loginOf(doomed, "1", true))
	mustSubmit(t, log, Login, loginOf(kept, "2", true))
	mustSubmit(t, log, AuthMethods.Delete, "a")
	s := log.Store.Snapshot()
	require.Equal(t, []*model.Token{s.Token("2")}, s.Tokens())
	require.Equal(t, s.RulesOf("ab"), BindingRules.All(s))

	putMethod(t, log, "A")
	_, err := Login.Submit(t.Context(), log, loginOf(doomed, "3", true))
	require.ErrorIs(t, err, model.ErrConflict, "the provider answered after its method was replaced")
}

func TestExpiredLoginsLeaveNothingBehind(t *testing.T) {
	log := storeAt(t, 2)
	method := putMethod(t, log, "m")
	mustSubmit(t, log, Login, loginOf(method, "lasting", true))
	before := log.Store.Snapshot().Counts()
	for n := range 2 * maxExpiredPerEntry {
		login := loginOf(method, fmt.Sprint(n), true)
		login.TTL = time.Minute
		mustSubmit(t, log, Login, login)
	}
	log.Now = log.Now.Add(time.Minute)
	for len(log.Store.Snapshot().ExpiredTokens(log.Now)) > 0 {
		mustSubmit(t, log, ExpireTokens, struct{}{})
	}
	mustSubmit(t, log, Collect, log.Store.Snapshot().LastIndex())
	require.True(t, maps.Equal(before, log.Store.Snapshot().Counts()), log.Store.Snapshot().Counts())
}

func TestOneIdentityCannotFillTheState(t *testing.T) {
	log := storeAt(t, 2)
	method, other := putMethod(t, log, "m"), putMethod(t, log, "other")
	logIn := func(method *model.AuthMethod, identity, id string) error {
		login := loginOf(method, id, true)
		login.Identity, login.Token.Description = identity, strings.Repeat("x", maxIdentityBytes/16-tokenBytes)
		_, err := Login.Submit(t.Context(), log, login)
		return err
	}
	for n := range 16 {
		require.NoError(t, logIn(method, "greedy", fmt.Sprint(n)))
	}
	require.ErrorIs(t, logIn(method, "greedy", "a"), model.ErrRateLimited)
	require.NoError(t, logIn(method, "modest", "b"))
	require.NoError(t, logIn(other, "greedy", "c"))

	mustSubmit(t, log, DeleteToken, "0")
	require.NoError(t, logIn(method, "greedy", "d"))
	require.ErrorIs(t, logIn(method, "greedy", "e"), model.ErrRateLimited)

	mustSubmit(t, log, AuthMethods.Delete, "m")
	require.Equal(t, 1, loginTotals.len(log.Store.Snapshot()))
}

func copyACLsOf(t *testing.T, primary, secondary *Direct) *Snapshot {
	require.NoError(t, StoreCopiedACLs(t.Context(), secondary, secondary.Store.Snapshot(), primary.Store.Snapshot().GlobalACLs(true), true))
	return secondary.Store.Snapshot()
}

func TestASecondaryNoticesAMethodThatWasReplacedWhileItWasAway(t *testing.T) {
	primary, secondary := storeAt(t, 2), storeAt(t, 2)
	putMethod(t, primary, "m")
	mustSubmit(t, secondary, Login, loginOf(AuthMethods.Get(copyACLsOf(t, primary, secondary), "m"), "local", true))
	mustSubmit(t, primary, AuthMethods.Set, RecordWrite[model.AuthMethod]{Record: model.AuthMethod{ID: "m", Description: "edited"}})
	require.NotNil(t, copyACLsOf(t, primary, secondary).Token("local"))

	mustSubmit(t, primary, AuthMethods.Delete, "m")
	putMethod(t, primary, "m")
	s := copyACLsOf(t, primary, secondary)
	require.Nil(t, s.Token("local"))
	require.Len(t, s.RulesOf("m"), 1)
}

func TestASecondaryOfTheFirstLevelStillCopiesTokens(t *testing.T) {
	primary, secondary := storeAt(t, 2), storeAt(t, 1)
	mustSubmit(t, primary, Login, loginOf(putMethod(t, primary, "m"), "global", false))
	s := copyACLsOf(t, primary, secondary)
	require.Equal(t, 1, s.Level())
	require.Empty(t, s.Token("global").AuthMethod)

	mustSubmit(t, secondary, RaiseLevel, 2)
	s = copyACLsOf(t, primary, secondary)
	require.Equal(t, "m", s.Token("global").AuthMethod)
	require.Len(t, s.RulesOf("m"), 1)
}
