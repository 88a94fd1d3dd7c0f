package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"muster/test/harness"
)

func TestUnreadLogHoldsUpNothing(t *testing.T) {
	t.Parallel()
	// Each line about this check is long, so a few hundred fill a pipe.
	id := strings.Repeat("c", 250)
	a := harness.New(t, "unread", harness.Config{"check": harness.Config{"id": id, "name": "ttl", "ttl": "1h"}})
	unread, output, err := os.Pipe()
	must(t, err)
	defer unread.Close()
	defer output.Close()
	agent := harness.Command(t, "agent", "-config-dir", a.ConfigDir)
	agent.Stdout, agent.Stderr = output, output
	must(t, agent.Start())
	awaitAs(t, a, "", "PUT /v1/agent/check/pass/"+id, "200")

	for range 300 {
		must(t, answersAs(a, "", "PUT /v1/agent/check/pass/"+id, "200"))
		must(t, answersAs(a, "", "PUT /v1/agent/check/fail/"+id, "200"))
	}
	expectAs(t, a, "", "GET /v1/agent/checks", `200 .*"Status":"critical"`)
	must(t, agent.Process.Signal(syscall.SIGTERM))
	must(t, agent.Wait())
}
