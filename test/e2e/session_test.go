package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestSessionsAndTransactions(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, 0, quickToJudge, harness.Config{"autopilot": harness.Config{"server_stabilization_time": "1h"}})
	leader := cluster.Leader()
	client := leader.Client()

	t.Run("a stale cas in a transaction gives 409 and applies nothing", func(t *testing.T) {
		_, err := client.Catalog().Register(&api.CatalogRegistration{
			Node: "far", Address: "127.0.0.9", Service: &api.AgentService{Service: "web"}, Check: &api.AgentCheck{CheckID: "up", Name: "up"},
		}, nil)
		must(t, err)
		for _, stale := range []string{
			`{"Node": {"Verb": "cas", "Node": {"Node": "far", "Address": "127.0.0.8", "ModifyIndex": 1}}}`,
			`{"Service": {"Verb": "cas", "Node": "far", "Service": {"ID": "web", "Service": "web", "Port": 1, "ModifyIndex": 1}}}`,
			`{"Check": {"Verb": "cas", "Check": {"Node": "far", "CheckID": "up", "Name": "up", "Status": "passing", "ModifyIndex": 1}}}`,
		} {
			body := `[{"KV": {"Verb": "set", "Key": "written"}}, ` + stale + `]`
			request, err := http.NewRequest(http.MethodPut, leader.URL()+"/v1/txn", strings.NewReader(body))
			must(t, err)
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			response.Body.Close()
			pair, _, err := client.KV().Get("written", nil)
			must(t, err)
			if response.StatusCode != http.StatusConflict || pair != nil {
				t.Errorf("%s gave %s and left %+v", stale, response.Status, pair)
			}
		}
	})

	t.Run("an empty list of checks outlives its server's silence, and an absent one does not", func(t *testing.T) {
		silent := cluster.Servers[slices.IndexFunc(cluster.Servers, func(a *harness.Agent) bool { return a != leader })]
		create := func(body harness.Config) string {
			var created struct{ ID string }
			testutil.Eventually(t, func() error {
				_, err := silent.Client().Raw().Write("/v1/session/create", body, &created, nil)
				return err
			})
			return created.ID
		}
		unchecked, checked := create(harness.Config{"TTL": "1h", "NodeChecks": []string{}}), create(harness.Config{"TTL": "1h"})
		silent.Pause()
		defer silent.Resume()
		testutil.Eventually(t, func() error {
			session, _, err := client.Session().Info(checked, nil)
			if session != nil {
				return errors.New("the session with serfHealth is still there")
			}
			return err
		})
		testutil.Eventually(t, func() error {
			session, _, err := client.Session().Renew(unchecked, nil)
			if session == nil {
				return fmt.Errorf("the session with no checks was not renewed: %w", err)
			}
			return nil
		})
	})
}
