package diagnose

import (
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"muster/internal/model"
)

// A world starts as healthy voters s1, s2... of which s1 leads and looks.
type world struct{ Facts }

func newWorld(servers int) *world {
	w := &world{Facts{Now: time.Unix(1e9, 0), Datacenter: "dc1"}}
	var peers []model.Peer
	for i := range servers {
		m := w.addMember(fmt.Sprint("s", i+1), model.MemberAlive)
		m.Server = &model.ServerInfo{RPCPort: 8300, DiskID: "disk"}
		peers = append(peers, model.Peer{NodeID: m.NodeID, DiskID: "disk", Name: m.Name, Address: m.RPCAddr().String(), Voter: true, Leader: i == 0})
	}
	for _, peer := range peers {
		status := &model.ServerStatus{
			NodeID: peer.NodeID, DiskID: "disk", Name: peer.Name, ClusterID: "c", State: "Follower",
			Log: model.LogPosition{Term: 2, Index: 1000}, CommitIndex: 1000, Peers: slices.Clone(peers),
		}
		if peer.Leader {
			status.State = "Leader"
		}
		w.Agents = append(w.Agents, Agent{Name: peer.Name, NodeID: peer.NodeID, Raft: status})
	}
	return w
}

func (w *world) addMember(name string, status model.MemberStatus) *model.Member {
	w.Members = append(w.Members, model.Member{
		Boot: model.Boot{NodeID: fmt.Sprint("id", len(w.Members)+1)}, Name: name, Status: status, Version: "1.0",
		Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(len(w.Members) + 1)}), 8301),
	})
	return &w.Members[len(w.Members)-1]
}

func (w *world) addFailed(n int) {
	for i := range n {
		w.addMember(fmt.Sprint("c", i), model.MemberFailed)
	}
}

func (w *world) silence(how Silence, names ...string) {
	for _, m := range w.Members {
		if slices.Contains(names, m.Name) {
			how.Member, how.Reason = m, "connection refused"
			w.Silent = append(w.Silent, how)
		}
	}
	w.Agents = slices.DeleteFunc(w.Agents, func(a Agent) bool { return slices.Contains(names, a.Name) })
}

func (w *world) stop(names ...string) { w.silence(Silence{}, names...) }

func (w *world) depose() {
	for _, agent := range w.Agents {
		agent.Raft.State, agent.Raft.Peers[0].Leader = "Candidate", false
	}
}

func (w *world) unbootstrap() {
	for _, agent := range w.Agents {
		*agent.Raft = model.ServerStatus{NodeID: agent.NodeID, DiskID: "disk", Name: agent.Name, Expect: 3, WaitingFor: "it has found too few"}
	}
}

func (w *world) fromClient() {
	w.Agents = slices.Insert(w.Agents, 0, Agent{Name: "client", NodeID: "client"})
}

func (w *world) certificate(life, left time.Duration) {
	w.Agents[0].Certificates = []Certificate{{Source: "s1.pem", NotBefore: w.Now.Add(left - life), NotAfter: w.Now.Add(left)}}
}

func TestFindings(t *testing.T) {
	const day, gibibyte = 24 * time.Hour, 1 << 30
	foreign := Refusal{Cause: model.RefusedForeign, Reason: "never merged"}
	for name, test := range map[string]struct {
		servers int
		change  func(*world)
		want    string // each finding's severity, code and nodes
		says    string // in the first one's detail or command
	}{
		"one server":                          {1, func(*world) {}, "", ""},
		"three servers":                       {3, func(*world) {}, "", ""},
		"two servers":                         {2, func(*world) {}, "warning quorum-at-risk [s1 s2]", "-retry-join=10.0.0.1:8301"},
		"one of five":                         {5, func(w *world) { w.stop("s5") }, "warning server-down [s5]", "force-leave -prune s5"},
		"two of five":                         {5, func(w *world) { w.stop("s4", "s5") }, "warning quorum-at-risk [s4 s5]", "3 of the 5"},
		"one of two":                          {2, func(w *world) { w.depose(); w.stop("s2") }, "critical quorum-lost [s2]", "raft recover\n"},
		"two of three":                        {3, func(w *world) { w.depose(); w.stop("s2", "s3") }, "critical quorum-lost [s2 s3]", "recover -accept-data-loss"},
		"a leader is never a lost quorum":     {3, func(w *world) { w.fromClient(); w.stop("s2", "s3") }, "warning partitioned [s2 s3]", ""},
		"a follower that has not yet noticed": {3, func(w *world) { w.stop("s1", "s2") }, "critical quorum-lost [s1 s2]", ""},
		"a wiped voter is not the voter": {2, func(w *world) {
			w.depose()
			w.Members[1].Server.DiskID, w.Agents[1].Raft = "new", &model.ServerStatus{NodeID: "id2", DiskID: "new"}
		}, "critical quorum-lost [s2]", ""},
		"a recovered log outranks the old leader's": {3, func(w *world) {
			w.stop("s2")
			recovered := w.Agents[1].Raft
			recovered.Epoch, recovered.State, recovered.Peers = 1, "Leader", recovered.Peers[2:]
			w.Members[1].Status = model.MemberFailed
		}, "critical two-leaders [s1 s3]", ""},
		"lost quorum hides failed clients": {2, func(w *world) { w.depose(); w.stop("s2"); w.addFailed(9) }, "critical quorum-lost [s2]", ""},
		"an election":                      {3, (*world).depose, "critical no-leader [s1 s2 s3]", ""},
		"closed ports are never a lost quorum": {3, func(w *world) { w.depose(); w.silence(Silence{Running: true}, "s2", "s3") },
			"critical server-unreachable [s2]; critical server-unreachable [s3]", "nc -vz 10.0.0.2 8300"},
		"a client cut off from the leader": {3, func(w *world) { w.fromClient(); w.silence(Silence{Running: true}, "s1") },
			"warning server-unreachable [s1]", "client found: connection refused"},
		"a server that others cannot reach": {3, func(w *world) { w.Agents[0].Raft.Unreached = map[string]string{"s3": "timeout"} },
			"warning server-unreachable [s3]", "s1 found: timeout"},
		"a refused token": {3, func(w *world) { w.silence(Silence{Denied: true}, "s2", "s3") }, "warning not-examined [s2 s3]", ""},
		"250 behind":      {3, func(w *world) { w.Agents[1].Raft.Log.Index = 750 }, "", ""},
		"251 behind":      {3, func(w *world) { w.Agents[1].Raft.Log.Index = 749 }, "warning server-lagging [s2]", "251 entries"},
		"out of touch":    {3, func(w *world) { w.Agents[1].Raft.LastContact = time.Minute }, "warning server-lagging [s2]", "1m0s ago"},
		"a full disk hides its lag": {3, func(w *world) {
			w.Agents[1].Raft.Log.Index, w.Agents[1].Raft.DiskFault, w.Agents[1].Disk = 1, "no space", Disk{"/my data", 0, gibibyte}
		}, "critical disk-fault [s2]", "df -h '/my data'"},
		"a slow disk": {3, func(w *world) {
			w.Agents[1].Raft.SlowDisk, w.Agents[1].Raft.WriteTime = true, 2*time.Second
		}, "warning disk-fault [s2]", "took 2s"},
		"waiting for the third": {2, func(w *world) {
			w.unbootstrap()
			w.Agents[0].Joins = []Join{{Target: "s1", Self: true}, {Target: "s2", Addr: w.Members[1].Addr, Failure: "not yet"}, {Target: "s3", Failure: "no route"}}
		}, "critical not-bootstrapped [s1 s2]", "muster join s3\n"},
		"waiting, with a token for one server": {2, func(w *world) { w.unbootstrap(); w.silence(Silence{Denied: true}, "s2") },
			"critical not-bootstrapped [s1 s2]; warning not-examined [s2]", ""},
		"a client whose token no server takes": {1, func(w *world) { w.fromClient(); w.silence(Silence{Denied: true}, "s1") }, "warning not-examined [s1]", ""},
		"recovered apart": {2, func(w *world) {
			for i, agent := range w.Agents {
				agent.Raft.Epoch, agent.Raft.State, agent.Raft.Peers = 1, "Leader", agent.Raft.Peers[i:i+1]
			}
		}, "critical two-leaders [s2 s1]", ""},
		"only itself": {1, func(w *world) {
			w.unbootstrap()
			w.Agents[0].Alone, w.Agents[0].Joins = true, []Join{{Target: "s1", Self: true}}
		}, "critical joins-only-self [s1]", ""},
		"only itself, and leading": {1, func(w *world) { w.Agents[0].Alone, w.Agents[0].Joins = true, []Join{{Target: "s1", Self: true}} }, "", ""},
		"a client with no server":  {0, (*world).fromClient, "critical no-servers [client]", ""},
		"a client that is refused": {0, func(w *world) { w.fromClient(); w.Agents[0].Refusals = []Refusal{foreign} }, "critical foreign-cluster [client]", ""},
		"a stranger at two doors": {3, func(w *world) { w.Agents[0].Refusals, w.Agents[2].Refusals = []Refusal{foreign}, []Refusal{foreign} },
			"warning foreign-cluster [s1 s3]", "never merged"},
		"an old refusal":        {1, func(w *world) { w.Agents[0].Refusals = []Refusal{{Age: time.Hour}} }, "", ""},
		"a wrong key":           {1, func(w *world) { w.Agents[0].Refusals = []Refusal{{Reason: "different keys"}} }, "warning join-refused [s1]", ""},
		"a clone":               {1, func(w *world) { w.Agents[0].Refusals = []Refusal{{Cause: model.RefusedClone}} }, "warning id-conflict [s1]", ""},
		"an unreachable client": {1, func(w *world) { w.fromClient(); w.Agents[0].Claim.Outcome = model.ClaimUnreachable }, "warning agent-unreachable [client]", ""},
		"a name that is a command": {1, func(w *world) { w.Agents[0].DeniedServices = []string{"web", "$(reboot)"} },
			"warning registration-denied [s1]", "-service-identity=web '-service-identity=$(reboot)'"},
		"a month and a day left":  {1, func(w *world) { w.certificate(365*day, 31*day) }, "", ""},
		"a month left":            {1, func(w *world) { w.certificate(365*day, 30*day) }, "warning certificate-expiry [s1]", "cert create -server -dc=dc1"},
		"short-lived and in time": {1, func(w *world) { w.certificate(3*day, day) }, "", ""},
		"expired":                 {1, func(w *world) { w.certificate(3*day, -day) }, "critical certificate-expiry [s1]", ""},
		"a gibibyte free":         {1, func(w *world) { w.Agents[0].Disk = Disk{"/", gibibyte, 500 * gibibyte} }, "", ""},
		"the worst comes first": {1, func(w *world) { w.Agents[0].NodeDenied, w.Agents[0].Disk = true, Disk{"/", 1 << 20, 500 * gibibyte} },
			"critical low-disk [s1]; warning registration-denied [s1]", ""},
		"open APIs": {3, func(w *world) {
			w.Agents[0].OpenAPI, w.Agents[1].OpenAPI = []string{"0.0.0.0:8500"}, []string{"0.0.0.0:8500"}
		},
			"warning open-api [s1 s2]", "reaches 0.0.0.0:8500 can"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(test.servers)
			test.change(w)
			report := Diagnose(w.Facts)
			var got []string
			for _, f := range report.Findings {
				got = append(got, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Nodes))
				if f.Summary == "" || f.Detail == "" || f.Command == "" {
					t.Errorf("incomplete: %+v", f)
				}
			}
			if got := strings.Join(got, "; "); got != test.want {
				t.Fatalf("got %q, want %q", got, test.want)
			}
			if !strings.HasPrefix(test.want, string(report.Severity)) && (test.want != "" || report.Severity != Healthy) {
				t.Errorf("the report is %s", report.Severity)
			}
			if f := report.Findings; len(f) > 0 && !strings.Contains(f[0].Detail+f[0].Command+"\n", test.says) {
				t.Errorf("%+v does not say %q", f[0], test.says)
			}
		})
	}
}

func TestWhyNoLeader(t *testing.T) {
	w := newWorld(3)
	w.depose()
	says := func(want string) {
		t.Helper()
		if got := WhyNoLeader(*w.Agents[0].Raft, w.Members); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	says("an election")
	w.Members[1].Status, w.Members[2].Status = model.MemberFailed, model.MemberFailed
	says("2 of the 3 voters are needed, and s2 and s3 are down")
	w.unbootstrap()
	says("because it has found too few")
}

func TestEveryCodeIsInTheManual(t *testing.T) {
	source, err := os.ReadFile("diagnose.go")
	manual, manualErr := os.ReadFile("../../../docs/operating.md")
	if err != nil || manualErr != nil {
		t.Fatal(err, manualErr)
	}
	for _, match := range regexp.MustCompile(`Code = "(.+)"`).FindAllSubmatch(source, -1) {
		if !strings.Contains(string(manual), "| `"+string(match[1])+"` |") {
			t.Errorf("docs/operating.md lacks %s", match[1])
		}
	}
}
