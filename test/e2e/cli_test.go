package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// TestCLI runs each script in testdata/cli against a server of its own, named
// server1. A script's agent.hcl, if it has one, is added to that server's
// configuration. Scripts get $CONFIG_DIR and $LAN_ADDR, and one more command:
//
//	await PATTERN PROGRAM ARG...   runs the program until its output matches
func TestCLI(t *testing.T) {
	t.Parallel()
	links := t.TempDir()
	for _, name := range []string{"muster", "consul"} {
		must(t, os.Symlink(harness.Binary(), filepath.Join(links, name)))
	}
	type testKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/cli",
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			env.Values[testKey{}] = t
			cluster := harness.NewCluster(t, 1, 0)
			server := cluster.Servers[0]
			if extra, err := os.ReadFile(filepath.Join(env.WorkDir, "agent.hcl")); err == nil {
				must(t, os.WriteFile(filepath.Join(server.ConfigDir, "script.hcl"), extra, 0o600))
			}
			cluster.Start()
			env.Vars = append(env.Vars, server.Env()...)
			env.Setenv("PATH", links+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("CONFIG_DIR", server.ConfigDir)
			env.Setenv("LAN_ADDR", server.LANAddr())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": func(script *testscript.TestScript, _ bool, args []string) {
				wanted := regexp.MustCompile("(?m)" + args[0])
				testutil.Eventually(script.Value(testKey{}).(testing.TB), func() error {
					err := script.Exec(args[1], args[2:]...)
					if output := script.ReadFile("stdout"); !wanted.MatchString(output) {
						return fmt.Errorf("%q printed %q and %q (%w)", args[1:], output, script.ReadFile("stderr"), err)
					}
					return nil
				})
			},
		},
	})
}

func TestCLIMembership(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t)
	leaver, victim := harness.New(t, "a-leaver").Start(), harness.New(t, "a-victim").Start()

	expectRun(t, leaver, 1, `this agent itself`, "join", leaver.LANAddr())
	expectRun(t, leaver, 0, `contacting 1 nodes`, "join", leaver.LANAddr(), server.LANAddr())
	expectRun(t, victim, 0, `contacting 1 nodes`, "join", server.LANAddr())
	awaitRun(t, server, `\nserver1 .* alive +server .*\na-leaver .* alive +client .*<default>\na-victim .* alive `, "members")
	expectRun(t, server, 0, `\ANode .*\na-victim .*\n\z`, "members", "-filter", `Name == "a-victim"`)

	expectRun(t, server, 1, `'a-victim' is alive`, "force-leave", "-prune", "a-victim")
	expectRun(t, server, 1, `No node found .*'nobody'`, "force-leave", "nobody")

	victim.Kill()
	expectRun(t, leaver, 0, `^Graceful leave complete$`, "leave")
	if code := leaver.WaitExit(); code != 0 {
		t.Errorf("the agent left with exit code %d", code)
	}
	awaitRun(t, server, `^a-leaver `, "members", "-status", "left")
	expectRun(t, leaver, 1, `Is an agent running there`, "members")

	awaitRun(t, server, `^a-victim `, "members", "-status", "failed")
	server.MustRun("force-leave", "a-victim")
	awaitRun(t, server, `^a-victim `, "members", "-status", "left")
	server.MustRun("force-leave", "-prune", "a-victim")
	awaitRun(t, server, `\nserver1 .*\na-leaver .*\n\z`, "members")
}

func TestCLIAcrossDatacenters(t *testing.T) {
	t.Parallel()
	one, two := harness.StartServer(t), harness.StartServer(t, harness.Config{"datacenter": "dc2"})

	expectRun(t, one, 1, `this agent itself`, "join", "-wan", one.WANAddr())
	expectRun(t, one, 0, `contacting 1 nodes`, "join", "-wan", two.WANAddr())
	awaitRun(t, one, `^server1\.dc1 .*\nserver1\.dc2 .* alive `, "members", "-wan")
	awaitRun(t, one, `\Adc1\ndc2\n\z`, "catalog", "datacenters")
	one.MustRun("kv", "put", "-datacenter", "dc2", "where", "there")
	expectRun(t, two, 0, `^there$`, "kv", "get", "where")
	expectRun(t, one, 1, `No key exists`, "kv", "get", "where")
	awaitRun(t, one, `^Estimated server1\.dc2 <-> server1\.dc1 rtt: [\d.]+ ms \(using WAN coordinates\)$`, "rtt", "-wan", "server1.dc2")
	expectRun(t, one, 1, `is alive`, "force-leave", "-wan", "server1.dc2")
}

func TestCLIMonitor(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.Config{"log_level": "error"})
	expectRun(t, server, 1, `loud`, "monitor", "-log-level", "loud")

	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer output.Close()
	monitor := server.Command("monitor", "-log-level", "debug", "-log-json")
	monitor.Stdout = output
	must(t, monitor.Start())
	testutil.Eventually(t, func() error {
		server.MustRun("reload")
		if text, _ := os.ReadFile(output.Name()); !strings.HasPrefix(string(text), "{") {
			return fmt.Errorf("monitor printed %q", text)
		}
		return nil
	})
	must(t, monitor.Process.Signal(os.Interrupt))
	must(t, monitor.Wait())
}
