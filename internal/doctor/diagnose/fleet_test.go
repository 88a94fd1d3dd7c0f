package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

// newFleet has two servers' views, with a healthy catalog and no clients.
func newFleet() *world {
	w := newWorld(3)
	w.Views = []ServerView{{Catalog: &Catalog{}}, {}}
	return w
}

// addClient adds a live client that has reported to the first server.
func (w *world) addClient(name string, troubles *Agent) *model.Member {
	m := w.addMember(name, model.MemberAlive)
	w.Views[0].Reports = append(w.Views[0].Reports, ClientReport{Boot: m.Boot, Serial: 1, Agent: troubles})
	return m
}

func brief(findings []Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Nodes))
	}
	return strings.Join(lines, "; ")
}

func TestTheFleetCountsOnlyInItsOwnSeverity(t *testing.T) {
	for name, test := range map[string]struct {
		change     func(*world)
		want, says string
	}{
		"all is well": {func(w *world) { w.addClient("a", nil); w.addMember("gone", model.MemberLeft) }, "", ""},
		"no report":   {func(w *world) { w.addMember("a", model.MemberAlive) }, "warning not-reported [a]", ""},
		"a report from before its restart": {func(w *world) { w.addClient("a", nil); w.Views[0].Reports[0].Boot = model.Boot{NodeID: "earlier"} },
			"warning not-reported [a]", ""},
		"no server shows its view": {func(w *world) { w.addClient("a", nil); w.Views = nil }, "warning not-examined []; warning not-reported [a]", ""},
		"part of the catalog":      {func(w *world) { w.Views[0].Catalog.Partial = true }, "warning not-examined []", "some services"},
		"a newer report on another server": {func(w *world) {
			w.Views[1].Reports = []ClientReport{{Boot: w.addClient("a", &Agent{NodeDenied: true}).Boot, Serial: 2}}
		}, "", ""},
		"a report under another's name": {func(w *world) { w.addClient("a", &Agent{Name: "s1", NodeDenied: true}) },
			"warning registration-denied [a]", "-node-identity=a:dc1"},
		"a clock that is near enough": {func(w *world) { w.addClient("a", &Agent{ClockOffset: MaxClockOffset}) }, "", ""},
		"a slow clock":                {func(w *world) { w.addClient("a", &Agent{ClockOffset: -time.Minute}) }, "warning wrong-clock [a]", "1m0s behind"},
		"like findings": {func(w *world) {
			w.addClient("b", &Agent{NodeDenied: true, DeniedServices: []string{"web"}})
			w.addClient("a", &Agent{NodeDenied: true})
			w.addClient("c", &Agent{Disk: Disk{"/", 1, 1 << 40}})
		}, "critical low-disk [c]; warning registration-denied [a b]", "2 agents: ACLs deny a registration"},
		"out of the leader's reach": {func(w *world) { w.addClient("a", &Agent{Claim: model.Verdict{Outcome: model.ClaimUnreachable}}) },
			"warning agent-unreachable [a]", ""},
		"a client waits for a name": {func(w *world) {
			w.addClient("web", nil)
			w.addClient("WEB", &Agent{Claim: model.Verdict{Outcome: model.ClaimNameHeld}}).Waiting = true
		}, "warning name-conflict [WEB]", "Node id4 at 10.0.0.4:8301 has it. Node id5 waits"},
		"four failed":         {func(w *world) { w.addFailed(4) }, "warning failed-nodes [c0 c1 c2 c3]", ""},
		"five failed":         {func(w *world) { w.addFailed(5) }, "warning failed-members [c0 c1 c2 c3 c4]", "advertise_reconnect_timeout"},
		"amid an upgrade":     {func(w *world) { w.Members[0].Version = "1.1" }, "warning mixed-versions [s1]", "1.0 on s2 and s3; 1.1 on s1"},
		"no healthy instance": {func(w *world) { w.Views[0].Catalog.Unhealthy = []string{"web"} }, "warning no-healthy-instance []", "-service=web"},
		"a denied upstream":   {func(w *world) { w.DeniedUpstreams = []DeniedUpstream{{Source: "web", Destination: "db"}} }, "warning upstream-denied []", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFleet()
			test.change(w)
			report := Diagnose(w.Facts)
			require.Equal(t, test.want, brief(report.Fleet))
			require.Contains(t, fmt.Sprint(report.Fleet), test.says)
			require.Equal(t, Healthy, report.Severity)
			require.Equal(t, worst(report.Fleet), report.FleetSeverity)
		})
	}
}

func TestAServersClockIsJudgedByTheOthers(t *testing.T) {
	findings := func(offsets ...time.Duration) string {
		w := newWorld(3)
		for i, offset := range offsets {
			w.Agents[i].Clock = w.Now.Add(offset)
		}
		return brief(Diagnose(w.Facts).Findings)
	}
	require.Empty(t, findings(0, time.Second, -time.Second))
	require.Equal(t, "warning wrong-clock [s1]", findings(time.Hour, 0, 0))
	require.Equal(t, "warning wrong-clock [s3]", findings(0, 0, -time.Hour))
	require.Equal(t, "warning wrong-clock [s1]; warning wrong-clock [s2]", findings(0, time.Hour), "either may be the wrong one")
}

func TestSharedFindingsLeaveOutTheAgentsOwn(t *testing.T) {
	w := newWorld(3)
	w.Agents[0].NodeDenied = true
	w.addMember("silent", model.MemberAlive)
	w.addFailed(1)
	w.depose()
	w.stop("s2", "s3")
	require.Equal(t, "critical quorum-lost [s2 s3]; warning failed-nodes [c0]", brief(Shared(w.Facts)))
}
