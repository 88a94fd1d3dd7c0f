package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/internal/security/audit"
	"muster/test/harness"
)

func TestAuditLog(t *testing.T) {
	t.Parallel()
	const management, anonymous = "5e7a9c1e-0000-4000-8000-00000000c0de", "00000000-0000-0000-0000-000000000002"
	cluster := harness.NewCluster(t, 1, 1, harness.Config{"acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": management, "agent": management},
	}})
	server, client := cluster.Servers[0], cluster.Clients[0]
	path := func(a *harness.Agent) string { return filepath.Join(a.DataDir, "audit.json") }
	for _, a := range cluster.Agents() {
		a.Token = management
		a.Configure(harness.Config{"audit": harness.Config{"enabled": true, "sink": harness.Config{"main": harness.Config{"path": path(a)}}}})
	}
	cluster.Start()
	token, _, err := server.Client().ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLLink{{Name: "global-management"}}}, nil)
	must(t, err)

	for _, line := range []string{
		"PUT /v1/kv/a%22b?cas=0&Token=SECRET&token=SECRET",
		"GET /v1/kv/a?token=SECRET",
		"GET /v1/kv/a",
		"PUT /v1/kv/a",
		"DELETE /v1/acl/token/SECRET",
		"DELETE /v1/kv/?recurse&token=SECRET",
		"PUT /v1/txn?token=SECRET",
		"PUT /v1/txn",
	} {
		method, target, _ := strings.Cut(strings.ReplaceAll(line, "SECRET", token.SecretID), " ")
		body := "a-private-value"
		if strings.HasPrefix(target, "/v1/txn") {
			body = `[{"KV": {"Verb": "set", "Key": "t"}}, {"KV": {"Verb": "get", "Key": "t"}}, {"KV": {"Verb": "delete-tree", "Key": "u/"}}]`
		}
		request, err := http.NewRequest(method, client.URL()+target, strings.NewReader(body))
		must(t, err)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		response.Body.Close()
	}

	client.WaitLog(`request failed: method=GET url=/v1/kv/a from=127\.0\.0\.1:\d+ status=403`)
	if strings.Contains(client.Log(), token.SecretID) {
		t.Error("the agent's log holds a secret")
	}

	names := map[string]string{token.AccessorID: "token", anonymous: "anonymous"}
	for a, want := range map[*harness.Agent][]string{
		client: {
			`HTTPEvent token PUT /v1/kv/a"b map[cas:0] 200`,
			`HTTPEvent anonymous GET /v1/kv/a map[] 403`,
			`HTTPEvent anonymous PUT /v1/kv/a map[] 403`,
			`HTTPEvent anonymous DELETE /v1/acl/token/ map[] 403`,
			`HTTPEvent token DELETE /v1/kv/ map[recurse:true] 200`,
			`HTTPEvent token PUT /v1/txn map[] 200 set:t delete-tree:u/`,
			`HTTPEvent anonymous PUT /v1/txn map[] 409 set:t delete-tree:u/`,
		},
		server: {
			`RPCEvent token KV.Set  map[] ok cas:a"b`,
			`RPCEvent anonymous KV.Get  map[] Permission denied`,
			`RPCEvent anonymous KV.Set  map[] Permission denied set:a`,
			`RPCEvent token KV.Delete  map[] ok delete-tree:`,
			`RPCEvent token Txn.Write  map[] ok set:t delete-tree:u/`,
			`RPCEvent anonymous Txn.Write  map[] rolled back set:t delete-tree:u/`,
		},
	} {
		testutil.Eventually(t, func() error {
			text, err := os.ReadFile(path(a))
			must(t, err)
			var got []string
			for line := range strings.Lines(string(text)) {
				var record struct{ Payload audit.Event }
				must(t, json.Unmarshal([]byte(line), &record))
				e := record.Payload
				if !strings.HasPrefix(e.Request.RemoteAddr, "127.0.0.1:") {
					t.Fatalf("no source in %s", line)
				}
				if who := names[e.Auth.AccessorID]; who != "" && (a == client || strings.HasPrefix(e.Request.Operation, "KV.") || e.Request.Operation == "Txn.Write") {
					got = append(got, fmt.Sprintf("%s %s %s %s %v %s", e.Type, who, e.Request.Operation, e.Request.Endpoint, e.Request.Params, e.Response.Status))
					for _, write := range e.Request.Writes {
						got[len(got)-1] += fmt.Sprintf(" %s:%s", write.Verb, write.Key)
					}
				}
			}
			for _, secret := range []string{management, token.SecretID, "a-private-value"} {
				if strings.Contains(string(text), secret) {
					t.Fatalf("the audit log of %s holds %q:\n%s", a.Name(), secret, text)
				}
			}
			if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
				return fmt.Errorf("the audit log of %s:\n%s", a.Name(), diff)
			}
			return nil
		})
		if info, err := os.Stat(path(a)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the audit log of %s: %v, %v", a.Name(), info, err)
		}
	}
}
