package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestPreparedQueriesThroughAClient(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 1, 1)
	agent := cluster.Clients[0]
	client := agent.Client()
	queries := client.PreparedQuery()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	placeWeb(t, client, 1, api.HealthPassing)
	check(client.Agent().ServiceRegister(&api.AgentServiceRegistration{Name: "web", Address: "10.1.0.2", Tags: []string{"blue"}}))

	session, _, err := client.Session().Create(nil, nil)
	check(err)
	template := &api.PreparedQueryDefinition{
		Name: "near/", Session: session, Template: api.QueryTemplate{Type: "name_prefix_match"},
		Service: api.ServiceQuery{Service: "${name.suffix}", Near: "_agent"},
	}
	template.ID, _, err = queries.Create(template, nil)
	check(err)
	testutil.Eventually(t, func() error {
		result, _, err := queries.Execute("near/web", nil)
		if err == nil && (len(result.Nodes) != 2 || result.Nodes[0].Node.Node != agent.Name()) {
			return fmt.Errorf("want two instances, the agent's own first: %+v", result)
		}
		return err
	})
	var explained struct{ Query api.PreparedQueryDefinition }
	_, err = client.Raw().Query("/v1/query/near/web/explain", &explained, nil)
	if check(err); explained.Query.ID != template.ID || explained.Query.Service.Service != "web" {
		t.Errorf("explain gave %+v", explained)
	}

	_, _, err = queries.Create(&api.PreparedQueryDefinition{Name: "not-blue", Service: api.ServiceQuery{Service: "web", Tags: []string{"!blue"}}}, nil)
	check(err)
	for want, query := range map[string]api.PreparedQueryDefinition{
		`409 (name "NOT-blue" aliases`:  {Name: "NOT-blue", Service: template.Service},
		"400 (Invalid prepared query: ": {Name: "no-service"},
		`400 (invalid session "nope"`:   {Session: "nope", Service: template.Service},
		"400 (ID must be empty":         *template,
	} {
		waitRefusal(t, want, func() error {
			_, _, err := queries.Create(&query, nil)
			return err
		})
	}

	for _, wantHit := range []bool{false, true} {
		_, meta, err := queries.Execute("not-blue", &api.QueryOptions{UseCache: true, MaxAge: time.Hour})
		if check(err); meta.CacheHit != wantHit {
			t.Errorf("cache hit is %v, want %v", meta.CacheHit, wantHit)
		}
	}

	_, err = client.Session().Destroy(session, nil)
	check(err)
	waitRefusal(t, "404 (Query not found)", func() error {
		_, _, err := queries.Get(template.ID, nil)
		return err
	})

	// The agent goes on answering for what it has been asked before.
	waitFirstAddress(t, agent, "not-blue.query.consul", "10.1.0.1")
	waitFirstAddress(t, agent, "blue.web.service.consul", "10.1.0.2")
	cluster.Servers[0].Kill()
	waitFirstAddress(t, agent, "not-blue.query.consul", "10.1.0.1")
	waitFirstAddress(t, agent, "blue.web.service.consul", "10.1.0.2")
}
