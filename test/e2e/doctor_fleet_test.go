package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func TestADeniedClientIsNamedFromAnotherAgentEvenWithNoLeader(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 3, 2, quickToJudge, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken}),
		harness.Config{"telemetry": harness.Config{"prometheus_retention_time": "1m", "disable_hostname": true}}).Start()
	desk, denied, survivor := c.Clients[0], c.Clients[1], c.Servers[0]
	awaitMetric := func(line string) {
		t.Helper()
		testutil.Eventually(t, func() error {
			scrape := askAs(survivor, rootToken, "GET /v1/agent/metrics?format=prometheus", "")
			if !strings.Contains(scrape, "\n"+line+"\n") {
				return fmt.Errorf("the scrape lacks %s: %.100q, with %q", line, scrape, regexp.MustCompile(`\nconsul_doctor.*`).FindAllString(scrape, -1))
			}
			return nil
		})
	}

	denied.Stop()
	denied.Configure(withTokens(harness.Config{"agent": grant(t, desk, `node_prefix "" { policy = "write" }`).SecretID}),
		harness.Config{"services": []harness.Config{{"name": "web"}}})
	denied.Start()
	require.Contains(t, awaitFleetFinding(t, desk, 0, "registration-denied "+denied.Name()).Summary, "registration of web")

	c.Servers[1].Kill()
	c.Servers[2].Kill()
	awaitDiagnosis(t, desk, 2, "quorum-lost server2,server3")
	awaitFleetFinding(t, desk, 2, "registration-denied "+denied.Name())
	awaitMetric(`consul_doctor_reported{code="registration-denied"} 1`)
	awaitMetric(`consul_doctor_cluster{code="quorum-lost"} 2`)
}
