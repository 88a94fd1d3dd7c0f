package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/doctor/diagnose"
	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// quickToJudge has gossip notice a failure in about a second.
var quickToJudge = harness.Config{"gossip_lan": harness.Config{"probe_interval": "200ms", "probe_timeout": "150ms", "suspicion_mult": 3}}

// awaitDiagnosis waits until the doctor finds exactly these, each written as
// "code node,node", and exits with a code. It returns the findings.
func awaitDiagnosis(t *testing.T, a *harness.Agent, code int, want ...string) []diagnose.Finding {
	t.Helper()
	var report diagnose.Report
	testutil.Eventually(t, func() error {
		// Polling over HTTP spares the machine a process each time.
		if _, err := a.Client().Raw().Query("/v1/operator/doctor", &report, nil); err != nil {
			return err
		}
		if err := expectFindings(report, want); err != nil {
			return err
		}
		result := a.Run("doctor", "-format=json")
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != code {
			return fmt.Errorf("want exit code %d: %+v", code, result)
		}
		return expectFindings(report, want)
	})
	return report.Findings
}

// awaitFleetFinding waits until the doctor has a finding about the fleet, and exits with a code without -fleet.
func awaitFleetFinding(t *testing.T, a *harness.Agent, code int, want string) (found diagnose.Finding) {
	t.Helper()
	testutil.Eventually(t, func() error {
		var report diagnose.Report
		result := a.Run("doctor", "-format=json")
		if err := json.Unmarshal([]byte(result.Stdout), &report); err == nil && result.Code == code {
			for _, found = range report.Fleet {
				if fmt.Sprintf("%s %s", found.Code, strings.Join(found.Nodes, ",")) == want {
					return nil
				}
			}
		}
		return fmt.Errorf("want %q and exit code %d: %+v", want, code, result)
	})
	require.NotZero(t, a.Run("doctor", "-fleet").Code)
	return found
}

func expectFindings(report diagnose.Report, want []string) error {
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprintf("%s %s", f.Code, strings.Join(f.Nodes, ",")))
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("the doctor finds %q, want %q: %+v", got, want, report.Findings)
	}
	return nil
}

// followAdvice runs a finding's command in a shell, and says yes if it asks.
func followAdvice(t *testing.T, a *harness.Agent, command string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Env = append(append(os.Environ(), a.Env()...), "PATH="+filepath.Dir(harness.Binary())+":"+os.Getenv("PATH"))
	cmd.Stdin = strings.NewReader("yes\n")
	result := harness.Run(t, cmd)
	require.Zero(t, result.Code, "%s: %+v", command, result)
	return result.Stdout
}

func TestDoctorFromFirstStartToLostQuorumAndBack(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, 3, 1, quickToJudge, harness.Config{
		"autopilot": harness.Config{"min_quorum": 3}, "performance": harness.Config{"rpc_hold_timeout": "1s"},
	})
	first, second, third, client := c.Servers[0], c.Servers[1], c.Servers[2], c.Clients[0]

	awaitDiagnosis(t, client.Start(), 2, "no-servers client1")
	first.Start()
	second.Start()
	waiting := awaitDiagnosis(t, client, 2, "not-bootstrapped server1,server2")[0]
	require.Contains(t, waiting.Detail, third.LANAddr())
	c.Start()
	awaitDiagnosis(t, client, 0)

	// A frozen server holds a connection open and says nothing.
	third.Pause()
	awaitDiagnosis(t, client, 1, "quorum-at-risk server3")
	third.Kill()
	second.Kill()
	lost := awaitDiagnosis(t, client, 2, "quorum-lost server2,server3")[0]
	expectRun(t, client, 2, `server2 .* no answer(?s:.*)CRITICAL: The quorum is lost(?s:.*)\n    muster operator raft recover`, "doctor")
	testutil.Eventually(t, func() error {
		const want = "No cluster leader: 2 of the 3 voters are needed, and server2 and server3 are down"
		if _, err := client.Client().KV().Put(&api.KVPair{Key: "k"}, nil); err == nil || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("a write gave %w, want %q", err, want)
		}
		return nil
	})

	followAdvice(t, client, lost.Command)
	awaitDiagnosis(t, client, 0)
	client.Kill()
	expectRun(t, client, 2, "Is an agent running there", "doctor")
}

func TestDoctorOnAgentsThatCannotJoin(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, quickToJudge)
	join := harness.Config{"retry_join": []string{server.LANAddr()}}

	loner := harness.New(t, "loner", quickToJudge)
	loner.Configure(harness.Config{"retry_join": []string{loner.LANAddr()}})
	advice := awaitDiagnosis(t, loner.Start(), 2, "joins-only-self loner")[0].Command
	followAdvice(t, loner, strings.Replace(advice, "ADDRESS", server.LANAddr(), 1))
	server.WaitHealthy("loner")
	awaitDiagnosis(t, loner, 0)

	namesake := harness.New(t, "loner", quickToJudge, join).Start()
	require.Contains(t, awaitDiagnosis(t, namesake, 1, "name-conflict loner")[0].Detail, loner.LANAddr())
	awaitFleetFinding(t, server, 0, "name-conflict loner")
	namesake.Stop()

	id, err := os.ReadFile(filepath.Join(loner.DataDir, "node-id"))
	must(t, err)
	clone := harness.New(t, "clone", join, harness.Config{"node_id": strings.TrimSpace(string(id))}).Start()
	awaitDiagnosis(t, clone, 2, "id-conflict clone")
	clone.Kill()

	stranger := harness.StartServer(t, harness.Config{"node_name": "stranger"})
	stranger.Run("join", server.LANAddr())
	awaitDiagnosis(t, stranger, 1, "foreign-cluster stranger")
	awaitDiagnosis(t, server, 1, "id-conflict server1", "foreign-cluster server1")
}

func TestDoctorOnFailedMembersAndMixedVersions(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 5, quickToJudge)
	server := c.Servers[0]
	for _, client := range c.Clients {
		client.Kill()
	}
	pile := awaitFleetFinding(t, server, 0, "failed-members client1,client2,client3,client4,client5")
	followAdvice(t, server, pile.Command)
	awaitDiagnosis(t, server, 0)

	other := filepath.Join(t.TempDir(), "muster")
	output, err := exec.Command("go", "build", "-o", other, "-buildvcs=false",
		"-ldflags=-s -w -X muster/internal/lib/version.Muster=0.0.1", "muster/cmd/muster").CombinedOutput()
	require.NoError(t, err, "%s", output)
	runThrough(t, harness.New(t, "old", c.Join()), other)
	testutil.Eventually(t, func() error {
		if result := server.Run("doctor"); result.Code != 0 || !strings.Contains(result.Stdout, "0.0.1 on old") {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
}

// runThrough starts an agent under a command line that ends in the program to run.
func runThrough(t *testing.T, a *harness.Agent, words ...string) {
	cmd := harness.Command(t)
	path, err := exec.LookPath(words[0])
	must(t, err)
	cmd.Path, cmd.Args, cmd.Stdout = path, slices.Concat(words, []string{"agent", "-config-dir", a.ConfigDir}), t.Output()
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
}

func TestDoctorOnTokensAndCertificates(t *testing.T) {
	t.Parallel()
	const root = "0c9b1e52-3f7a-4d68-9a41-6e2d8b5c7f30"
	c := harness.NewCluster(t, 1, 1, harness.Config{"acl": harness.Config{"enabled": true, "default_policy": "deny"}})
	server, client := c.Servers[0], c.Clients[0]
	server.Configure(harness.Config{"acl": harness.Config{"tokens": harness.Config{"initial_management": root, "agent": root}}})
	client.Configure(harness.Config{"acl": harness.Config{"tokens": harness.Config{"agent_recovery": "in-case-of-fire"}}})

	// With no server to check a token, only the recovery token gets an answer.
	client.Token = "in-case-of-fire"
	awaitDiagnosis(t, client.Start(), 2, "no-servers client1")
	expectRun(t, client, 2, "agent_recovery", "doctor", "-token="+root)
	server.Token, client.Token = root, root
	c.Start()

	mend := func(slot string) {
		denied := awaitDiagnosis(t, client, 1, "registration-denied client1")[0]
		require.Contains(t, denied.Detail, "set-agent-token "+slot)
		var token api.ACLToken
		must(t, json.Unmarshal([]byte(followAdvice(t, client, denied.Command+" -format=json")), &token))
		client.MustRun("acl", "set-agent-token", slot, token.SecretID)
		awaitDiagnosis(t, client, 0)
	}
	mend("agent")
	client.Configure(harness.Config{"service": harness.Config{"name": "web"}})
	client.MustRun("reload")
	mend("config_file_service_registration")
	expectRun(t, client, 2, "operator:read", "doctor", "-token=anonymous")

	expiring := expiringCertificate(t)
	server.Configure(harness.Config{"tls": harness.Config{"https": harness.Config{"cert_file": expiring, "key_file": expiring}}})
	server.MustRun("reload")
	require.Contains(t, awaitDiagnosis(t, client, 1, "certificate-expiry server1")[0].Summary, "expires in 9 days")
}

// expiringCertificate returns a file with a key, and its certificate in the last days of a year.
func expiringCertificate(t *testing.T) string {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotBefore: time.Now().AddDate(0, 0, -355), NotAfter: time.Now().Add(230 * time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	path := filepath.Join(t.TempDir(), "expiring.pem")
	must(t, os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return path
}
