package consul

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEntriesAreCarriedOverOrAccountedFor(t *testing.T) {
	var d Data
	d.addEntries(parse[[]map[string]any](t, `[
		{"Kind":"service-defaults","Name":"Web","Protocol":"http","Expose":{"Paths":null},"Hash":7,"ModifyIndex":9},
		{"Kind":"service-defaults","Name":"lua","EnvoyExtensions":[{"Name":"builtin/lua"}]},
		{"Kind":"service-defaults","Name":"other","Namespace":"team"},
		{"Kind":"bound-api-gateway","Name":"gw"}]`))
	wantData(t, d, "[service-defaults/web]", "[service-defaults/lua]",
		`map[configuration entries of the kind "bound-api-gateway":1 `+foreignRecords+":1]")
	require.JSONEq(t, `{"Kind":"service-defaults","Name":"Web","Protocol":"http","TransparentProxy":{},"MeshGateway":{},"Expose":{}}`, d.Records[0].Entry.JSON)
}

func TestOlderIntentionsBecomeOneEntryForEachDestination(t *testing.T) {
	var d Data
	d.addIntentions(parse[[]intention](t, `[
		{"ID":"00000000-0000-4000-8000-000000000001","SourceName":"web","DestinationName":"db","Action":"allow"},
		{"ID":"00000000-0000-4000-8000-000000000002","SourceName":"*","DestinationName":"db","Action":"deny"},
		{"ID":"00000000-0000-4000-8000-000000000003","SourceName":"*","DestinationName":"*","Action":"deny"},
		{"ID":"00000000-0000-4000-8000-000000000004","SourceNS":"team","SourceName":"web","DestinationName":"db","Action":"allow"}]`))
	wantData(t, d, "[service-intentions/* service-intentions/db]", "[]", "map["+foreignRecords+":1]")
	require.Regexp(t, `"Name":"\*","Action":"deny","LegacyID":"[-0-9]*2".*"Name":"web","Action":"allow"`, d.Records[1].Entry.JSON)
}

func TestAProxyKeepsItsSettingsButNotItsVirtualIP(t *testing.T) {
	record, err := parse[service](t, `{"Kind":"connect-proxy","ID":"p","Service":"p","Port":21000,
		"TaggedAddresses":{"consul-virtual":{"Address":"240.0.0.1"}},
		"Proxy":{"DestinationServiceName":"web","Upstreams":[{"DestinationName":"db","LocalBindPort":9191}]}}`).record()
	require.NoError(t, err)
	require.Equal(t, "web", record.MeshName())
	require.Equal(t, 9191, record.ProxyConfig().Upstreams[0].LocalBindPort)
	require.Empty(t, record.TaggedAddresses)
}
