package e2e

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReadsByNodeIDKeepARisingIndex(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	const id, name = "11111111-2222-3333-4444-555555555555", "aaaaaaaa-2222-3333-4444-555555555555"
	held := map[string]uint64{}
	rises := func(node, want string) {
		t.Helper()
		for _, route := range []string{"catalog/node/", "catalog/node-services/", "health/node/", "session/node/"} {
			status, header, reply := c.send("GET /v1/"+route+node, "")
			index, err := strconv.ParseUint(header.Get("X-Consul-Index"), 10, 64)
			must(t, err)
			require.Equal(t, 200, status, reply)
			require.Greater(t, index, held[route+node], route)
			held[route+node] = index
			if want == "" {
				require.NotContains(t, reply, `"Node":"`, route)
			} else {
				require.Contains(t, reply, `"Node":"`+want+`"`, route)
			}
		}
	}
	register := func(id, node string) {
		c.expect("PUT /v1/catalog/register", `{"ID": "`+id+`", "Node": "`+node+`", "Address": "192.0.2.1", "Service": {"Service": "web"},
			"Check": {"Name": "c", "Status": "passing", "ServiceID": "web"}}`, 200, "true")
	}
	register(id, "first")
	register("", name)
	for _, node := range []string{"first", name} {
		c.expect("PUT /v1/session/create", `{"Node": "`+node+`", "Checks": []}`, 200, "")
	}
	rises(id, "first")
	rises(name, name)
	c.expect("GET /v1/health/node/"+id, "", 200, `"ServiceName":"web"`)
	register(id, "second")
	rises(id, "second")
	for _, node := range []string{"second", name} {
		c.expect("PUT /v1/catalog/deregister", `{"Node": "`+node+`"}`, 200, "true")
	}
	rises(id, "")
	rises(name, "")
}
