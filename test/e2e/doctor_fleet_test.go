package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestADeniedClientIsNamedFromAnotherAgentEvenWithNoLeader(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 2, quickToJudge, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken}),
		harness.Config{"telemetry": harness.Config{"prometheus_retention_time": "1m"}}).Start()
	desk, denied, survivor := c.Clients[0], c.Clients[1], c.Servers[0]
	awaitMetric := func(line string) {
		t.Helper()
		testutil.Eventually(t, func() error {
			if !strings.Contains(askAs(survivor, rootToken, "GET /v1/agent/metrics?format=prometheus", ""), "\n"+line+"\n") {
				return fmt.Errorf("the scrape lacks %s", line)
			}
			return nil
		})
	}

	token := grant(t, desk, `service "web" { policy = "write" }`)
	must(t, denied.Client().Agent().ServiceRegisterOpts(&api.AgentServiceRegistration{Name: "web"}, api.ServiceRegisterOpts{Token: token.SecretID}))
	denied.Stop()
	must(t, errorOf(desk.Client().ACL().PolicyDelete(token.Policies[0].ID, nil)))
	denied.Start()
	require.Contains(t, awaitFleetFinding(t, desk, 0, "registration-denied "+denied.Name()).Summary, "registration of web")

	c.Servers[1].Kill()
	c.Servers[2].Kill()
	awaitDiagnosis(t, desk, 2, "quorum-lost server2,server3")
	awaitFleetFinding(t, desk, 2, "registration-denied "+denied.Name())
	awaitMetric(`consul_doctor_reported{code="registration-denied"} 1`)
	awaitMetric(`consul_doctor_cluster{code="quorum-lost"} 2`)
}
