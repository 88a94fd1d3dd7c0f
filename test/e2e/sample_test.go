package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// The sample is a record of each kind that must outlive a restore, an upgrade or a
// move from Consul. Committed fixtures hold it, so only ever add to wantSample what
// they all have.
const (
	sampleRoot   = "8d1e0c5a-0000-4000-8000-00000000000a"
	sampleSecret = "8d1e0c5a-0000-4000-8000-00000000000b"
)

// sampleACLs has the older names, which Consul 1.7 knows too.
var sampleACLs = harness.Config{"primary_datacenter": "dc1", "acl": harness.Config{
	"enabled": true, "default_policy": "deny", "tokens": harness.Config{"master": sampleRoot, "agent": sampleRoot},
}}

func newSampleCluster(t *testing.T, servers, clients int) *harness.Cluster {
	cluster := harness.NewCluster(t, servers, clients, sampleACLs)
	for _, a := range cluster.Agents() {
		a.Token = sampleRoot
	}
	return cluster
}

// putJSON sends only the fields given, since old Consuls refuse those they do not know.
func putJSON(t *testing.T, client *api.Client, path string, body harness.Config) {
	t.Helper()
	_, err := client.Raw().Write(path, body, nil, nil)
	must(t, err)
}

func putValue(t *testing.T, client *api.Client, key, value string) {
	t.Helper()
	_, err := client.KV().Put(&api.KVPair{Key: key, Value: []byte(value), Flags: 1 << 63}, nil)
	must(t, err)
}

func putSampleNode(t *testing.T, client *api.Client, status string) {
	t.Helper()
	putJSON(t, client, "/v1/catalog/register", harness.Config{
		"Node": "db1", "Address": "192.0.2.1", "NodeMeta": harness.Config{"rack": "r7"},
		"Service": harness.Config{"Service": "db", "Port": 5432, "Tags": []string{"primary"}},
		"Check": harness.Config{
			"Name": "ping", "ServiceID": "db", "Status": status,
			"Definition": harness.Config{"TCP": "192.0.2.1:5432", "Interval": "10s"},
		},
	})
}

func putSample(t *testing.T, a *harness.Agent) {
	t.Helper()
	client := a.Client()
	putValue(t, client, "app/config", "hello\x00\xff")
	putValue(t, client, "other/config", "hidden")
	putSampleNode(t, client, api.HealthWarning)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, a.URL()+"/v1/query", strings.NewReader(
		`{"Name": "db-primary", "Token": "`+sampleRoot+`", "Service": {"Service": "db", "Tags": ["primary"]}}`))
	must(t, err)
	request.Header.Set("X-Consul-Token", sampleRoot)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	putJSON(t, client, "/v1/acl/policy", harness.Config{"Name": "app", "Rules": `key_prefix "app/" { policy = "read" }`})
	putJSON(t, client, "/v1/acl/policy", harness.Config{"Name": "lookup", "Rules": `node_prefix "" { policy = "read" }`})
	putJSON(t, client, "/v1/acl/role", harness.Config{"Name": "reader", "Policies": []harness.Config{{"Name": "app"}}})
	putJSON(t, client, "/v1/acl/token", harness.Config{"SecretID": sampleSecret, "Roles": []harness.Config{{"Name": "reader"}}})
	putJSON(t, client, "/v1/acl/token/00000000-0000-0000-0000-000000000002", harness.Config{"Policies": []harness.Config{{"Name": "lookup"}}})
}

// hasValue returns an error unless a key has the value, or for "" is missing.
func hasValue(client *api.Client, key, want string) error {
	pair, _, err := client.KV().Get(key, nil)
	if err == nil && (pair == nil) != (want == "") || pair != nil && string(pair.Value) != want {
		return fmt.Errorf("%s is %+v, want %q", key, pair, want)
	}
	return err
}

func wantSample(t *testing.T, a *harness.Agent) {
	t.Helper()
	root, app, anonymous := a.ClientAs(sampleRoot), a.ClientAs(sampleSecret), a.ClientAs("")
	testutil.Eventually(t, func() error { return hasValue(app, "app/config", "hello\x00\xff") })
	if err := hasValue(app, "other/config", "hidden"); err == nil {
		t.Error("the token has gained rights")
	}
	if pair, _, err := root.KV().Get("other/config", nil); err != nil || pair == nil || pair.Flags != 1<<63 {
		t.Errorf("got %+v, %v", pair, err)
	}
	testutil.Eventually(t, func() error {
		node, _, err := anonymous.Catalog().Node("db1", nil)
		if err == nil && (node == nil || node.Node.Meta["rack"] != "r7") {
			return fmt.Errorf("the anonymous token sees %+v", node)
		}
		return err
	})
	// Anonymous callers cannot read services, so this also shows that the query kept its token.
	result, _, err := anonymous.PreparedQuery().Execute("db-primary", nil)
	must(t, err)
	if len(result.Nodes) != 1 || len(result.Nodes[0].Checks) != 1 {
		t.Fatalf("the query finds %+v", result.Nodes)
	}
	found, check := result.Nodes[0], result.Nodes[0].Checks[0]
	got := fmt.Sprintln(found.Node.Address, found.Service.Port, check.Status, check.Definition.TCP, check.Definition.IntervalDuration)
	if want := "192.0.2.1 5432 warning 192.0.2.1:5432 10s\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
