package e2e

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// A plainCaller sends requests as they are written, and follows no redirects.
type plainCaller struct {
	t     *testing.T
	agent *harness.Agent
	token string
}

// startForPlainCalls starts a server with ACLs on, and calls it with every right.
func startForPlainCalls(t *testing.T, changes ...harness.Config) plainCaller {
	const token = "root"
	a := harness.NewCluster(t, 1, 0, harness.Config{
		"acl": harness.Config{"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": token, "agent": token}},
	})
	a.Servers[0].Token = token
	a.Servers[0].Configure(changes...)
	return plainCaller{t, a.Start().Servers[0], token}
}

// send makes a request such as "GET /v1/kv/a". Headers are names and values in turn.
func (c plainCaller) send(request, body string, headers ...string) (status int, header http.Header, reply string) {
	c.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.agent.URL()+target, strings.NewReader(body))
	must(c.t, err)
	r.Header.Set("X-Consul-Token", c.token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host, r.Close = cmp.Or(r.Header.Get("Host"), r.Host), true
	response, err := (&http.Transport{DisableCompression: true}).RoundTrip(r)
	must(c.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response.StatusCode, response.Header, string(data)
}

// expect checks a request's status and that its reply holds some text, and returns the reply.
func (c plainCaller) expect(request, body string, status int, text string, headers ...string) string {
	c.t.Helper()
	got, _, reply := c.send(request, body, headers...)
	if got != status || !strings.Contains(reply, text) {
		c.t.Errorf("%s %.200s %q: got %d %.300s; want %d with %q", request, body, headers, got, reply, status, text)
	}
	return reply
}

func (c plainCaller) field(reply, name string) string {
	c.t.Helper()
	var fields map[string]any
	must(c.t, json.Unmarshal([]byte(reply), &fields))
	text, _ := fields[name].(string)
	return text
}

func TestUnknownFieldsAreRefused(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	c.expect("PUT /v1/catalog/register", `{"Node": "n", "Address": "192.0.2.1", "Service": {"Service": "a"}}`, 200, "true")
	clone := "PUT /v1/acl/token/" + c.field(c.expect("PUT /v1/acl/token", `{}`, 200, ""), "AccessorID") + "/clone"
	for _, tc := range []struct{ request, body, want string }{
		{"PUT /v1/catalog/deregister", `{"Node": "n", "Service": "a"}`, `unknown field "Service"; did you mean "ServiceID"?`},
		{"PUT /v1/catalog/deregister", `[{"Node": "n", "ServiceID": "a"}, {"ServiceID": ""}]`, "one object"},
		{"PUT /v1/catalog/register", `{"Node": "n", "Address": "192.0.2.1", "Check": {"Name": "c", "Stats": "passing"}}`, `"Status"`},
		{"PUT /v1/acl/token", `{"TTL": "1h"}`, `did you mean "ExpirationTTL"?`},
		{"PUT /v1/acl/token", `{"ID": "mine"}`, "no field ID"},
		{"PUT /v1/acl/token", `{"ServiceIdentities": [{"ServiceName": "a", "Datacenter": "dc2"}]}`, `did you mean "Datacenters"?`},
		{clone, `{"ExpirationTTL": "1h"}`, "only a Description"},
		{"PUT /v1/acl/policy", `{"Name": "p", "Datacenter": "dc2"}`, `did you mean "Datacenters"?`},
		{"PUT /v1/acl/policy", `{"Name": "p", "Namespace": "team"}`, "Namespace"},
		{"PUT /v1/acl/role", `{"Name": "r", "Partition": "team"}`, "Partition"},
		{"PUT /v1/agent/service/register", `{"Name": "s", "HealthCheck": {"TTL": "5s"}}`, `did you mean "Check"?`},
		{"PUT /v1/agent/service/register", `{"Name": "s", "Check": [{"TTL": "5s"}, {"TTL": "9s"}]}`, "one object"},
		{"PUT /v1/agent/service/register", `{"Name": "s", "Datacenter": "dc2"}`, "in its own"},
		{"PUT /v1/agent/service/register", `{"Name": "s", "Checks": [` + strings.Repeat("{},", 330_000) + `{}]}`, "too many entries"},
		{"PUT /v1/agent/check/register", `{"Name": "c", "TTL": "5s", "Service": "a"}`, `"ServiceID"`},
		{"PUT /v1/session/create", `{"Datacenter": "dc2"}`, `set ?dc`},
		{"PUT /v1/session/create", `{"TLL": "10s"}`, `did you mean "TTL"?`},
		{"PUT /v1/txn", `[{"KV": {"Verb": "cas", "Key": "a", "ModifyIndex": 4}}]`, `did you mean "Index"?`},
		{"POST /v1/query", `{"Name": "q", "Service": {"Service": "a", "Tag": ["x"]}}`, `did you mean "Tags"?`},
		{"PUT /v1/operator/autopilot/configuration", `{"MinimumQuorum": 3}`, `did you mean "MinQuorum"?`},
	} {
		c.expect(tc.request, tc.body, 400, tc.want)
	}
	c.expect("GET /v1/catalog/service/a", "", 200, `"Node":"n"`)

	// What older clients send, and what Consul lets through.
	c.expect("PUT /v1/catalog/deregister", `{"node": "m", "Address": "", "WriteRequest": {"Token": "root"}}`, 200, "true")
	c.expect("PUT /v1/catalog/register", `{"Node": "n", "SkipNodeUpdate": true, "Check": {"Name": "c", "Definition": {"Owner": "x"}}}`, 200, "true")
	c.expect("PUT /v1/agent/service/register", `{"name": "s", "ProxyDestination": "", "check": {"ttl": 1.5e10, "Script": null}}`, 200, "")
	for body, want := range map[string]string{`{"LockDelay": 15.0, "Token": ""}`: `"LockDelay":15000000000,`, `{"lockdelay": 0.5}`: `"LockDelay":500000000,`} {
		c.expect("GET /v1/session/info/"+c.field(c.expect("PUT /v1/session/create", body, 200, ""), "ID"), "", 200, want)
	}
}

func TestARecordThatWasReadCanBeSentBack(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	read := func(path string) string { return c.expect("GET "+path, "", 200, "") }
	first := func(path string) string {
		var items []json.RawMessage
		must(t, json.Unmarshal([]byte(read(path)), &items))
		require.NotEmpty(t, items, path)
		return string(items[0])
	}
	create := func(request, body, id string) string { return c.field(c.expect(request, body, 200, ""), id) }

	policy := "/v1/acl/policy/" + create("PUT /v1/acl/policy", `{"Name": "p", "Datacenters": ["dc1"]}`, "ID")
	role := "/v1/acl/role/" + create("PUT /v1/acl/role", `{"Name": "r", "Policies": [{"Name": "p"}]}`, "ID")
	token := "/v1/acl/token/" + create("PUT /v1/acl/token", `{"Roles": [{"Name": "r"}], "ExpirationTTL": "1h"}`, "AccessorID")
	for _, path := range []string{policy, role, token, "/v1/operator/autopilot/configuration"} {
		c.expect("PUT "+path, read(path), 200, "")
	}
	c.expect("PUT "+token, read(token+"?expanded"), 200, "")
	c.expect("PUT "+token+"/clone", read(token), 200, "")
	query := "/v1/query/" + create("POST /v1/query", `{"Name": "q", "Service": {"Service": "a"}}`, "ID")
	c.expect("PUT "+query, first(query), 200, "")
	c.expect("PUT /v1/session/create", first("/v1/session/info/"+create("PUT /v1/session/create", `{"TTL": "1h"}`, "ID")), 200, "")
	c.expect("PUT /v1/agent/service/register", `{"Name": "local", "Port": 80}`, 200, "")
	c.expect("PUT /v1/agent/service/register", read("/v1/agent/service/local"), 200, "")

	_, err := c.agent.Client().Catalog().Register(&api.CatalogRegistration{
		Node: "aa", Address: "192.0.2.1", NodeMeta: map[string]string{"rack": "1"}, Service: &api.AgentService{Service: "a"},
		Check: &api.AgentCheck{Name: "c", ServiceID: "a", Definition: api.HealthCheckDefinition{TCP: "192.0.2.1:80"}},
	}, nil)
	must(t, err)
	var entry struct {
		Node, Service json.RawMessage
		Checks        []json.RawMessage
	}
	must(t, json.Unmarshal([]byte(first("/v1/health/service/a")), &entry))
	node, service, check := string(entry.Node), string(entry.Service), string(entry.Checks[0])
	c.expect("PUT /v1/catalog/register", node, 200, "true")
	c.expect("GET /v1/catalog/node/aa", "", 200, `"rack":"1"`)
	c.expect("PUT /v1/catalog/register", `{"Node": "aa", "SkipNodeUpdate": true, "Service": `+service+`, "Check": `+check+`}`, 200, "true")
	c.expect("PUT /v1/txn", `[{"Node": {"Verb": "set", "Node": `+node+`}}, {"Service": {"Verb": "set", "Node": "aa", "Service": `+service+
		`}}, {"Check": {"Verb": "set", "Check": `+check+`}}]`, 200, `"Errors":null`)
}

func TestSessionsTakeTheParametersThatClientsRepeat(t *testing.T) {
	t.Parallel()
	startForPlainCalls(t).expect("PUT /v1/session/create?dc=dc1", `{"dc": "dc1", "token": "x", "checks": []}`, 200, "ID")
}

func TestSwitches(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	c.expect("PUT /v1/kv/team/owner", "ana", 200, "true")
	for _, off := range []string{"false", "0", "False", "no"} {
		c.expect("DELETE /v1/kv/team?recurse="+off, "", 200, "true")
	}
	for _, unclear := range []string{"flase", "None", "false&recurse=true"} {
		c.expect("DELETE /v1/kv/team?recurse="+unclear, "", 400, "?recurse")
	}
	c.expect("GET /v1/kv/team/owner?raw=false&keys=0&pretty=off", "", 200, `"Key":"team/owner"`)
	for _, on := range []string{"", "=", "=1", "=True", "=None"} {
		c.expect("GET /v1/kv/team/owner?raw"+on, "", 200, "ana")
	}
	_, header, _ := c.send("GET /v1/kv/team/owner?stale=0", "")
	require.Equal(t, "leader", header.Get("X-Consul-Effective-Consistency"))
	c.expect("GET /v1/kv/team/owner?stale=false&consistent", "", 200, "")
	c.expect("GET /v1/health/service/a?sg=east", "", 400, "not supported")
	c.expect("GET /v1/kv/team?recurse=recurse", "", 200, "team/owner")
	c.expect("DELETE /v1/kv/team?recurse=", "", 200, "true")
	c.expect("GET /v1/kv/team/owner", "", 404, "")
}

func TestFilteredServiceNames(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	for name, path := range map[string]string{"web": "/metrics", "db": "metrics"} {
		c.expect("PUT /v1/catalog/register", `{"Node": "n", "Address": "192.0.2.1", "NodeMeta": {"rack": "1"},
			"Service": {"Service": "`+name+`", "Meta": {"path": "`+path+`"}}}`, 200, "true")
	}
	filter := func(expression string) string { return "?filter=" + url.QueryEscape(expression) }
	services := func(params string) string { return c.expect("GET /v1/catalog/services"+params, "", 200, "") }
	require.JSONEq(t, `{"web": []}`, services(filter(`ServiceMeta.path == "/metrics"`)))
	c.expect("GET /v1/health/service/none"+filter(`Service.Prot == 1`), "", 400, `did you mean "Port"?`)

	c.expect("PUT /v1/acl/policy", `{"Name": "web", "Rules": "service \"web\" { policy = \"read\" }"}`, 200, "")
	c.token = c.field(c.expect("PUT /v1/acl/token", `{"Policies": [{"Name": "web"}]}`, 200, ""), "SecretID")
	for _, params := range []string{"?node-meta=rack:1", "?node-meta=", filter(`NodeMeta.rack == 1`), filter(`ServiceName != ""`)} {
		require.JSONEq(t, `{"web": []}`, services(params), params)
	}
	require.JSONEq(t, `{}`, services("?node-meta=rack:2"))
}

func TestDeletingATokenTwice(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	printed := c.agent.MustRun("acl", "token", "create", "-name", "deploy", "-service-identity", "web", "-format", "json")
	accessor := c.field(printed, "AccessorID")
	require.Regexp(t, `Name: +deploy`, c.agent.MustRun("acl", "token", "read", "-accessor-id", accessor))
	c.expect("DELETE /v1/acl/token/"+c.field(printed, "SecretID"), "", 400, "accessor ID")
	c.expect("DELETE /v1/acl/token/"+accessor[:8], "", 404, "Cannot find")
	c.expect("DELETE /v1/acl/token/"+accessor, "", 200, "true")
	c.expect("GET /v1/acl/token/"+accessor, "", 404, "")
	c.expect("DELETE /v1/acl/token/"+accessor, "", 200, "true")
	require.Equal(t, 1, c.agent.Run("acl", "token", "delete", "-accessor-id", accessor).Code)
}
