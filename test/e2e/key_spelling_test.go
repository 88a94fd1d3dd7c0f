package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestAKeyHasOneSpelling(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t, harness.Config{"http_config": harness.Config{"block_endpoints": []string{"/v1/kv/secret"}}})
	keys := func(want string) {
		t.Helper()
		require.JSONEq(t, want, c.expect("GET /v1/kv/?keys", "", 200, ""))
	}
	c.expect("PUT /v1/kv//lead", "1", 200, "true")
	c.expect("PUT /v1/kv/app%2F%2Fport", "2", 200, "true")
	c.expect("PUT /v1/txn", `[{"KV": {"Verb": "set", "Key": "/app/./host"}}]`, 200, `"Key":"app/host"`)
	c.agent.MustRun("kv", "put", "/app//name", "3")
	keys(`["app/host", "app/name", "app/port", "lead"]`)
	c.expect("GET /v1/kv//lead?raw", "", 200, "1")
	c.expect("GET /v1/kv//app//?keys", "", 200, "app/port")
	c.expect("PUT /v1/txn", `[{"KV": {"Verb": "get-tree", "Key": "/app/"}}]`, 200, "app/port")
	require.Equal(t, "2\n", c.agent.MustRun("kv", "get", "/app/port"))

	// No spelling reaches further than it seems to.
	c.expect("PUT /v1/kv/app/../lead", "4", 400, `".."`)
	c.expect("PUT /v1/kv//secret", "4", 403, "blocked")
	for _, prefix := range []string{"/", "app//", "app/./", "app/../"} {
		c.expect("DELETE /v1/kv/"+prefix+"?recurse", "", 400, "")
		c.expect("PUT /v1/txn", fmt.Sprintf(`[{"KV": {"Verb": "delete-tree", "Key": %q}}]`, prefix), 400, "")
	}
	_, header, _ := c.send("DELETE //v1/kv/app//?recurse", "")
	require.Equal(t, "/v1/kv/app//?recurse", header.Get("Location"))
	require.Equal(t, 1, c.agent.Run("kv", "delete", "-recurse", "//").Code)
	require.Contains(t, c.agent.Run("kv", "import", `[{"key": "/x"}, {"key": "x"}]`).Stderr, "Nothing was imported")

	c.expect("DELETE /v1/kv//app/?recurse", "", 200, "true")
	keys(`["lead"]`)

	// Keys that are stored untidily, as an import leaves them, stay within reach.
	for _, key := range []string{"/lead", "/svc/port", "a/../b"} {
		c.expect("PUT /v1/operator/import", fmt.Sprintf(`{"Put": [{"Digest": "1", "Key": {"Key": %q, "Value": "b2xk"}}]}`, key), 200, "[]")
		c.expect("GET /v1/kv/"+key+"?raw", "", 200, "old")
		require.Equal(t, "old\n", c.agent.MustRun("kv", "get", key))
		c.agent.MustRun("kv", "put", key, "new")
		c.expect("GET /v1/kv/"+key+"?raw", "", 200, "new")
	}
	c.expect("PUT /v1/kv//svc/host", "5", 200, "true")
	c.expect("PUT /v1/kv//other", "6", 200, "true")
	keys(`["/lead", "/svc/host", "/svc/port", "a/../b", "lead", "other"]`)
	require.Contains(t, c.agent.MustRun("kv", "export", "/"), `"other"`)
	c.agent.MustRun("kv", "delete", "/lead")
	c.agent.MustRun("kv", "delete", "-recurse", "/svc/")
	c.expect("DELETE /v1/kv/a/../b", "", 200, "true")
	keys(`["lead", "other"]`)
}
