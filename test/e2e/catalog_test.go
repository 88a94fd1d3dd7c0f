package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"muster/test/harness"
)

func TestCatalogOverHTTP(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	put := func(path, body string) {
		if reply := askAs(server, "", "PUT "+path, body); !strings.HasPrefix(reply, "200 ") {
			t.Errorf("PUT %s: %s", path, reply)
		}
	}
	t.Run("nodes are registered", func(t *testing.T) {
		for _, n := range []struct {
			name, rack, tags, status string
			place                    float64
		}{
			{"x-c", "one", `"v1"`, "passing", 0.1},
			{"x-a", "one", `"v1", "Blue"`, "critical", 0.9},
			{"x-b", "two", `"blue"`, "passing", 0.3},
		} {
			t.Run(n.name, func(t *testing.T) {
				t.Parallel() // each coordinate waits for its batch
				put("/v1/catalog/register", fmt.Sprintf(`{"node": %q, "address": "127.0.0.9", "nodemeta": {"rack": %q},
					"service": {"service": "web", "tags": [%s]}, "check": {"name": "up", "serviceid": "web", "status": %q}}`,
					n.name, n.rack, n.tags, n.status))
				put("/v1/coordinate/update", fmt.Sprintf(`{"Node": %q, "Coord": {"Vec": [%v,0,0,0,0,0,0,0]}}`, n.name, n.place))
			})
		}
	})

	t.Run("parameters choose and order", func(t *testing.T) {
		lists := []string{"catalog/nodes", "catalog/service/web", "health/service/web", "health/checks/web", "health/state/any"}
		cases := map[string]string{
			"catalog/service/WEB?tag=blue":                                         "a b",
			"health/service/web?tag=blue&tag=v1":                                   "a",
			"health/service/web?passing":                                           "b c",
			"health/service/web?passing=false":                                     "a b c",
			"health/state/critical":                                                "a",
			"coordinate/nodes?node-meta=rack:two":                                  "b",
			"health/service/web?passing&near=x-c&filter=Node.Meta.rack+!%3D+three": "c b",
		}
		for _, list := range lists {
			cases[list], cases[list+"?near=x-c"], cases[list+"?near=nobody"] = "a b c", "c b a", "a b c"
			cases[list+"?node-meta=rack:one"] = "a c"
		}
		for path, want := range cases {
			reply := askAs(server, "", "GET /v1/"+path, "")
			var nodes []string
			for _, match := range regexp.MustCompile(`"Node":"x-(.)"`).FindAllStringSubmatch(reply, -1) {
				nodes = append(nodes, match[1])
			}
			if got := strings.Join(slices.Compact(nodes), " "); got != want {
				t.Errorf("%s: nodes %q, want %q, in %.200s", path, got, want, reply)
			}
		}
	})

	t.Run("limits hold to the byte, and refusals name the cause", func(t *testing.T) {
		withMeta := func(pairs int) string {
			meta := make([]string, pairs)
			for i := range meta {
				meta[i] = fmt.Sprintf(`"k%d": "v"`, i)
			}
			return `{"Node": "m", "Address": "127.0.0.9", "NodeMeta": {` + strings.Join(meta, ",") + `}}`
		}
		for _, c := range []struct {
			request, body string
			status        int
			mentions      string
		}{
			{"PUT /v1/kv/big", strings.Repeat("x", 512<<10), 200, "true"},
			{"PUT /v1/kv/big", strings.Repeat("x", 512<<10+1), 413, "too large"},
			{"PUT /v1/kv/big", strings.Repeat("x", 8<<20), 413, "too large"}, // heard, though the body outlasts the socket's buffers
			{"PUT /v1/kv/a%2F%2Fb", "escaped", 200, "true"},
			{"GET /v1/kv/a%2F%2Fb?raw", "", 200, "escaped"},
			{"GET /v1/kv/%2Fbig?raw", "", 200, "xxx"},
			{"GET /v1/kv//big?raw", "", 200, "xxx"},
			{"PUT /v1/catalog/register", withMeta(64), 200, "true"},
			{"PUT /v1/catalog/register", withMeta(65), 400, "64"},
			{"PUT /v1/catalog/register", `{"Node": "m", "Address": "a", "Service": {"Service": "s", "Port": "http"}}`, 400, "Port"},
			{"PUT /v1/kv/a?cas=soon", "", 400, "cas"},
			{"PUT /v1/kv/a?cas=%zz", "", 400, "query string"},
			{"GET /v1/kv/a?stale&consistent", "", 400, "conflicting"},
			{"GET /v1/kv/a?index=1&wait=long", "", 400, "wait"},
			{"GET /v1/catalog/nodes?filter=Shade+%3D%3D+a", "", 400, "Shade"},
			{"GET /v1/catalog/nodes?ns=team", "", 400, "not supported"},
			{"GET /v1/namespaces", "", 400, "not supported"},
			{"POST /v1/kv/a", "", 405, "POST"},
		} {
			if reply := askAs(server, "", c.request, c.body); !strings.HasPrefix(reply, fmt.Sprint(c.status, " ")) || !strings.Contains(reply, c.mentions) {
				t.Errorf("%s: %.200s; want %d and %q", c.request, reply, c.status, c.mentions)
			}
		}
	})
}
