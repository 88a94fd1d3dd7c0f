package op

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
	"muster/internal/state"
)

func entryWrite(t *testing.T, text string) state.EntryWrite {
	e, err := entry.Parse(text)
	require.NoError(t, err)
	record, err := entry.NewRecord(e)
	require.NoError(t, err)
	return state.EntryWrite{Record: *record}
}

func storeWithEntries(t *testing.T, texts ...string) *state.Snapshot {
	direct := &state.Direct{Store: state.NewStore()}
	_, err := state.RaiseLevel.Submit(t.Context(), direct, 2)
	require.NoError(t, err)
	for _, text := range texts {
		_, err := state.SetEntry.Submit(t.Context(), direct, entryWrite(t, text))
		require.NoError(t, err)
	}
	return direct.Store.Snapshot()
}

func TestRightsOnAnotherSpellingCreateNoEntry(t *testing.T) {
	empty := storeWithEntries(t)
	for _, name := range []string{"KV", "kV", "\u212Av"} { // the Kelvin sign's lower case is k
		write := entryWrite(t, `Kind = "service-resolver", Name = "`+name+`"`)
		err := SetEntry.Allow(granting("service:"+name+":write"), empty, write)
		require.ErrorIs(t, err, model.ErrDenied, name)
		require.ErrorContains(t, err, `on "kv"`)
		require.NoError(t, SetEntry.Allow(granting("service:kv:write service:"+name+":write"), empty, write))
	}
	const own = `Kind = "service-resolver", Name = "KV"`
	require.NoError(t, SetEntry.Allow(granting("service:KV:write"), storeWithEntries(t, own), entryWrite(t, own)))
}

func TestRightsOnAnotherSpellingReadNoEntry(t *testing.T) {
	s := storeWithEntries(t, `Kind = "service-defaults", Name = "db"`,
		`Kind = "service-intentions", Name = "db", Sources { Name = "web", Action = "allow" }`)
	for _, c := range []struct {
		read    AnyRead
		request any
	}{
		{IntentionMatch.Untyped, IntentionMatchRequest{Names: []string{"DB"}}},
		{IntentionRules.Untyped, "DB"},
		{CheckIntention.Untyped, state.IntentionRef{Source: intention.Source{Name: "web"}, Destination: "DB"}},
		{ProxyDefaults.Untyped, "DB"},
		{DiscoveryChain.Untyped, chain.Request{Service: "DB", Datacenter: "dc1"}},
		{GetProxySettings.Untyped, ProxyRequest{Kind: model.KindConnectProxy, Service: "DB"}},
	} {
		_, err := c.read.Answer(s, granting("service:DB:write"), c.request, 0)
		require.ErrorIs(t, err, model.ErrDenied, c.read.Info().Name)
		_, err = c.read.Answer(s, granting("service:DB:write service:*:read"), c.request, 0)
		require.NoError(t, err, c.read.Info().Name)
	}
}
