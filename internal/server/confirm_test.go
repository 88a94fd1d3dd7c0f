package server_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/lib/codec"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

// hold makes a read, and returns what an agent would later ask to have confirmed.
func hold(t *testing.T, s *server.Server, operation, token string, request any) op.HeldRead {
	t.Helper()
	reply, err := s.Serve(t.Context(), rpc.Request{Op: operation, Token: token, Body: request})
	require.NoError(t, err)
	encoded, err := codec.Marshal(request)
	require.NoError(t, err)
	v := reply.Version
	return op.HeldRead{Op: operation, Token: token, Request: encoded, History: v.History, Rights: v.Rights, Index: v.Index}
}

func askToConfirm(t *testing.T, s *server.Server, reads ...op.HeldRead) ([]op.Confirmation, error) {
	encoded, err := codec.Marshal(reads)
	require.NoError(t, err)
	reply, err := s.Serve(t.Context(), rpc.Request{Op: op.ConfirmReads.Name, Body: codec.Raw(encoded)})
	confirmations, _ := reply.Body.([]op.Confirmation)
	return confirmations, err
}

func confirmed(t *testing.T, s *server.Server, reads ...op.HeldRead) (unchanged []bool) {
	t.Helper()
	confirmations, err := askToConfirm(t, s, reads...)
	require.NoError(t, err)
	for _, confirmation := range confirmations {
		unchanged = append(unchanged, confirmation.Unchanged)
	}
	return unchanged
}

func TestOnlyResultsThatHaveNotChangedAreConfirmed(t *testing.T) {
	s := servertest.New(t, "dc1", nil)
	for _, key := range []string{"same", "tree/changed", "deleted"} {
		servertest.Apply(t, s, state.SetKey, state.KVSet{Key: key})
	}
	var reads []op.HeldRead
	for _, key := range []string{"same", "tree/changed", "deleted", "created"} {
		reads = append(reads, hold(t, s, op.GetKey.Name, "", key))
	}
	reads = append(reads, hold(t, s, op.ListKeys.Name, "", "tree/"), hold(t, s, op.ServiceHealth.Name, "", "web"))
	require.NotContains(t, confirmed(t, s, reads...), false)

	servertest.Apply(t, s, state.SetKey, state.KVSet{Key: "tree/changed", Value: []byte("new")})
	servertest.Apply(t, s, state.SetKey, state.KVSet{Key: "created"})
	servertest.Apply(t, s, state.DeleteKey, state.KVDelete{Key: "deleted"})
	require.Equal(t, []bool{true, false, false, false, false, true}, confirmed(t, s, reads...))

	servertest.Apply(t, s, state.StartHistory, state.HistoryStart{ID: "restored"})
	require.NotContains(t, confirmed(t, s, reads...), true)
}

func TestEachReadIsConfirmedUnderItsOwnToken(t *testing.T) {
	rights := func(text string) *acl.Rights {
		policy, err := acl.Parse(text)
		require.NoError(t, err)
		return acl.NewRights("accessor", policy.Rules, acl.Defaults{})
	}
	all, expires := rights(`key_prefix "" { policy = "read" }`), time.Now().Add(time.Hour)
	tokens := map[string]*acl.Rights{
		"": rights(""), "kept": all, "revoked": all, "narrowed": all, "expiring": all.For(&model.Token{ExpirationTime: expires}),
	}
	s := servertest.New(t, "dc1", tokens)
	servertest.Apply(t, s, state.SetKey, state.KVSet{Key: "key"})
	var reads []op.HeldRead
	for _, token := range []string{"kept", "revoked", "narrowed", "expiring"} {
		reads = append(reads, hold(t, s, op.ListKeys.Name, token, ""))
	}
	// A caller who may not read the key must not learn its index by guessing.
	guess := hold(t, s, op.GetKey.Name, "kept", "key")
	guess.Token, guess.Rights = "", tokens[""].Digest()

	delete(tokens, "revoked")
	tokens["narrowed"] = rights(`key_prefix "other" { policy = "read" }`)
	confirmations, err := askToConfirm(t, s, append(reads, guess)...)
	require.NoError(t, err)
	require.Equal(t, []op.Confirmation{{Unchanged: true}, {}, {}, {Unchanged: true, Expires: expires}, {}}, confirmations)
}

func TestOnlyTheLeaderConfirms(t *testing.T) {
	s := servertest.New(t, "dc1", nil)
	servertest.Apply(t, s, state.SetKey, state.KVSet{Key: "key"})
	held := hold(t, s, op.GetKey.Name, "", "key")
	for _, log := range []server.Log{leaderless{s.Log}, deposed{s.Log}} {
		s.Log = log
		_, err := askToConfirm(t, s, held)
		require.ErrorIs(t, err, model.ErrNoLeader)
	}
}

func TestEachConfirmedReadCountsOnceAgainstTheRateLimit(t *testing.T) {
	s := servertest.New(t, "dc1", nil)
	held, left := hold(t, s, op.GetKey.Name, "", "key"), 3
	s.Admit = func(info op.Info) error {
		require.True(t, info.ReadOnly)
		if left--; left < 0 {
			return model.ErrRateLimited
		}
		return nil
	}
	require.Equal(t, []bool{true, true, true, false}, confirmed(t, s, held, held, held, held))
}

func TestWhatIsMalformedOrCostlyIsNotConfirmed(t *testing.T) {
	s := servertest.New(t, "dc1", nil)
	for i := 0; !s.Store.Snapshot().Wide(state.KeyPrefixTopic("wide/")); {
		for range 500 {
			i++
			servertest.Apply(t, s, state.SetKey, state.KVSet{Key: fmt.Sprint("wide/", i)})
		}
	}
	good := hold(t, s, op.GetKey.Name, "", "key")
	unknown, write, number := good, good, good
	unknown.Op, write.Op, number.Request = "No.Such", op.SetKey.Name, codec.Raw{1}
	wide := hold(t, s, op.ListKeys.Name, "", "wide/")
	require.Equal(t, []bool{false, false, false, false, true}, confirmed(t, s, unknown, write, number, wide, good))

	most := slices.Repeat([]op.HeldRead{good}, op.MaxHeldReads)
	require.NotContains(t, confirmed(t, s, most...), false)
	_, err := askToConfirm(t, s, append(most, good)...)
	require.ErrorIs(t, err, model.ErrTooLarge)
}

func TestASecondaryDatacenterDoesNotConfirmWhatThePrimaryDecides(t *testing.T) {
	s := servertest.New(t, "dc2", nil)
	held := hold(t, s, op.GetKey.Name, "a token that is not stored here", "key")
	s.SetPrimary("dc1")
	require.Equal(t, []bool{true}, confirmed(t, s, held))
	s.ServeACLs(server.ACLOptions{})
	require.Equal(t, []bool{false}, confirmed(t, s, held))
}
