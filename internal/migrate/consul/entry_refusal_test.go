package consul

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatARefusedEntryWouldBreakIsRefusedAndStaysClosed(t *testing.T) {
	var d Data
	d.addEntries(parse[[]map[string]any](t, `[
		{"Kind":"service-defaults","Name":"api","Protocol":"http"},
		{"Kind":"service-defaults","Name":"lua","Protocol":"http","EnvoyExtensions":[{"Name":"builtin/lua"}]},
		{"Kind":"service-router","Name":"api","Routes":[{"Destination":{"Service":"lua"}}]},
		{"Kind":"service-resolver","Name":"db","ConnectTimeout":"1s"},
		{"Kind":"tcp-route","Name":"waits","Parents":[{"Kind":"api-gateway","Name":"gw"}],"Services":[{"Name":"db"}]},
		{"Kind":"service-intentions","Name":"db","Sources":[{"Name":"web","SamenessGroup":"all","Action":"deny"}]},
		{"Kind":"service-intentions","Name":"lua","Sources":[{"Name":"web","Permissions":[{"Action":"deny","HTTP":{"PathPrefix":"/a"}}]}]}]`))
	d.refuseBrokenEntries()

	kept, refused := map[string]string{}, map[string]string{}
	for _, record := range d.Records {
		kept[record.Entry.ID] = record.Entry.JSON
	}
	for _, refusal := range d.Omitted.Refused {
		refused[refusal.Name] = refusal.Reason
	}
	require.Len(t, d.Records, 5)
	require.Len(t, d.Omitted.Refused, 4)
	require.Subset(t, kept, []string{"service-defaults/api", "service-resolver/db", "tcp-route/waits"})
	require.Contains(t, refused["service-router/api"], "inconsistent protocols")
	for _, id := range []string{"service-intentions/db", "service-intentions/lua"} {
		require.Contains(t, kept[id], `"Sources":[{"Name":"*","Action":"deny"`)
		require.Contains(t, refused[id], "denies every caller")
	}
}
